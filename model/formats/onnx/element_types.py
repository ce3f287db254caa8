"""The numbers by which ONNX names element types."""

from onnx import TensorProto

DTYPES: dict[int, str] = {
    TensorProto.DOUBLE: "f64",
    TensorProto.FLOAT: "f32",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.FLOAT8E4M3FN: "f8e4m3",
    TensorProto.FLOAT8E5M2: "f8e5m2",
    TensorProto.FLOAT8E8M0: "f8e8m0",
    TensorProto.FLOAT4E2M1: "f4e2m1",
    **{TensorProto.DataType.Value(f"INT{bits}"): f"i{bits}" for bits in (4, 8, 16, 32, 64)},
    **{TensorProto.DataType.Value(f"UINT{bits}"): f"u{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    TensorProto.BOOL: "boolean",
    TensorProto.STRING: "string",
}
CODES = {dtype: code for code, dtype in DTYPES.items()}

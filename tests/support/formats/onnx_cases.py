"""ONNX's own operator tests, and their conversion to IR by OpenVINO."""

import io
import warnings
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, numpy_helper

# ONNX asks for 1e-7, which is less than float32 resolves in a sum of numbers near 1.
_MIN_ATOL = 1e-6
_RAW_TYPES = {
    "f8e4m3": TensorProto.FLOAT8E4M3FN,
    "f8e5m2": TensorProto.FLOAT8E5M2,
    "f8e8m0": TensorProto.FLOAT8E8M0,
    "i4": TensorProto.INT4,
    "u4": TensorProto.UINT4,
}


class Case(NamedTuple):
    name: str
    model: bytes
    inputs: dict[str, np.ndarray]
    expected: list[np.ndarray]
    rtol: float
    atol: float


def collect_cases():
    """The cases whose inputs and outputs are tensors: IR has no sequences or optional values."""
    from onnx.backend.test.case.node import collect_testcases

    def as_array(value):
        return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)

    with warnings.catch_warnings(action="ignore"):
        collected = collect_testcases(None)
    cases = []
    for case in collected:
        graph = case.model.graph
        if all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output)):
            inputs, outputs = case.data_sets[0]
            named = {value.name: as_array(data) for value, data in zip(graph.input, inputs)}
            expected = [as_array(data) for data in outputs]
            model = case.model.SerializeToString()
            cases.append(Case(case.name, model, named, expected, case.rtol, case.atol))
    return cases


def convert(model, path):
    import openvino as ov

    from ..oracles.openvino import CORE

    ov.save_model(CORE.read_model(io.BytesIO(model)), path, compress_to_fp16=False)


def run_on_openvino(path, inputs):
    from ..oracles.openvino import CORE, run_openvino

    model = CORE.read_model(path)
    arrays = select_inputs(inputs, [port.names for port in model.inputs])
    outputs = run_openvino(model, list(map(_as_tensor, arrays, model.inputs)))
    return list(map(_as_array, outputs, model.outputs))


def _as_tensor(array, port):
    """OpenVINO takes the types that numpy lacks as raw bytes."""
    import openvino as ov

    if port.element_type.to_string() not in _RAW_TYPES:
        return array
    tensor = ov.Tensor(port.element_type, array.shape)
    raw = np.frombuffer(numpy_helper.from_array(array).raw_data, np.uint8)
    if raw.size:
        tensor.data.reshape(-1).view(np.uint8)[:] = raw
    return tensor


def _as_array(raw, port):
    if (kind := _RAW_TYPES.get(port.element_type.to_string())) is None:
        return raw
    tensor = TensorProto(data_type=kind, dims=list(port.shape), raw_data=raw.tobytes())
    return numpy_helper.to_array(tensor)


def select_inputs(inputs, names):
    """An array for each input of the IR, given its names. Conversion drops or renames some."""
    if len(names) == len(inputs):
        return list(inputs.values())
    return [next(inputs[name] for name in aliases if name in inputs) for aliases in names]


def mismatch(case, outputs):
    """How `outputs` differ from what ONNX expects, or None."""
    if len(outputs) != len(case.expected):
        return f"{len(outputs)} outputs for {len(case.expected)}"
    for index, (actual, expected) in enumerate(zip(outputs, case.expected)):
        if actual.shape != expected.shape:
            return f"output {index} has the shape {actual.shape}, not {expected.shape}"
        if not _is_close(actual, expected, case):
            return f"output {index} has other values"
    return None


def _is_close(actual, expected, case):
    if expected.dtype.kind in "OSU":
        return actual.tolist() == expected.tolist()
    if expected.dtype.kind in "biu":
        return np.array_equal(actual, expected)
    # Any two implementations differ in the last place of a 16-bit float.
    rtol = max(case.rtol, {"float16": 2**-9, "bfloat16": 2**-6}.get(expected.dtype.name, 0))
    a, b = actual.astype(np.float64), expected.astype(np.float64)
    return np.allclose(a, b, rtol, max(case.atol, _MIN_ATOL), equal_nan=True)

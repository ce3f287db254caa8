"""Uses that OpenVINO cannot convert, of operators for which it has a rule.

`tests/model/formats/onnx/engines/test_openvino.py` holds each against the real converter.
"""

from __future__ import annotations

from onnx import SparseTensorProto, TensorProto

from ....core.dims import format_shape
from ....core.dtypes import is_float
from ....core.graph import Layer
from ..element_types import DTYPES
from ..natives import GraphInput, GraphOutput, Operator, stored_tensor
from ..tensors import Stored

_SCATTER = {"reduction": ("mean",)}
_MODES = {
    "Pad": {"mode": ("wrap",)},
    "Resize": {"coordinate_transformation_mode": ("tf_crop_and_resize", "half_pixel_symmetric")},
    "ScatterElements": _SCATTER,
    "ScatterND": _SCATTER,
}
_MAX_RANKS = dict.fromkeys(("Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool"), 5) | {
    "GridSample": 4
}
_SEQUENCE_MAKERS = (
    "SequenceConstruct",
    "SequenceEmpty",
    "SequenceErase",
    "SequenceInsert",
    "SplitToSequence",
)
_SEQUENCE_READERS = ("SequenceAt", "SequenceLength", "SequenceErase", "ConcatFromSequence")
_READ_TYPES = DTYPES.keys() - {TensorProto.UINT2}
_WITHOUT = "Export the model without it."


def find_unconvertible_use(layer: Layer) -> str | None:
    """What follows "cannot convert", and then advice."""
    native = layer.source.native
    if isinstance(native, Stored) and isinstance(native.tensor, SparseTensorProto):
        return "a sparse initializer. Store it as a dense one, or in a Constant node."
    if name := _foreign_type(layer):
        return f"the element type {name}. Export the model with another."
    if not isinstance(native, Operator):
        return None
    if native.domain:
        return _microsoft(layer) if native.domain == "com.microsoft" else None
    return _sequence(layer) or _standard(layer, native)


def _foreign_type(layer: Layer) -> str | None:
    native, code = layer.source.native, 0
    if stored := stored_tensor(native):
        code = stored.code
    elif isinstance(native, GraphInput):
        code = native.code
    elif isinstance(native, Operator) and layer.source.type == "Cast":
        code = next((each.i for each in native.node.attribute if each.name == "to"), 0)
    is_foreign = code and code not in _READ_TYPES and code in TensorProto.DataType.values()
    return TensorProto.DataType.Name(code).lower() if is_foreign else None


def _sequence(layer: Layer) -> str | None:
    """OpenVINO has no sequences: it resolves those that a model both builds and takes apart."""
    if layer.view.owner:
        return None
    kind = layer.source.type
    if kind in _SEQUENCE_READERS:
        source = next(iter(layer.producers), None)
        if source and isinstance(source.source.native, GraphInput):
            return (
                f"a sequence that is an input of the model, as '{source.name}' is. "
                "Export the model with an input for each tensor."
            )
    if kind in _SEQUENCE_MAKERS and any(
        isinstance(user.source.native, GraphOutput) for user, _ in layer.consumers()
    ):
        return (
            "a sequence that is an output of the model. Export it with an output for each tensor."
        )
    return None


def _standard(layer: Layer, operator: Operator) -> str | None:
    kind, inputs = layer.source.type, layer.lowered.inputs
    given = layer.source.attributes
    for name, refused in _MODES.get(kind, {}).items():
        if given.get(name) in refused:
            return f"it with {name}={given[name]}. Export the model with another {name}."
    if not inputs:
        return None
    shape, dtype = inputs[0].shape, inputs[0].dtype
    if shape and len(shape) > _MAX_RANKS.get(kind, len(shape)):
        return (
            f"it above rank {_MAX_RANKS[kind]}, and its input is {format_shape(shape)}. {_WITHOUT}"
        )
    match kind:
        case "Mod" if is_float(dtype) and given.get("fmod", "0") == "0":
            return f"it for {dtype} without fmod=1. Export it as x - Floor(x / y) * y."
        case "Celu" if dtype in ("f16", "bf16"):
            return f"it for {dtype}. Cast to f32 around it."
        case "Col2Im" if len(inputs) > 1 and inputs[1].static_shape not in (None, (2,)):
            return f"it for other than two spatial axes. {_WITHOUT}"
        case "BatchNormalization" if len(inputs) > 1 and len(inputs[1].shape or ()) > 1:
            return "it with statistics for each position. Export it as Mul and Add."
        case "QuantizeLinear" if any(info.dtype == "f4e2m1" for info in layer.lowered.outputs):
            return "it with f4e2m1 as the result. Quantize the model to another type."
        case "Dropout" if _may_train(layer, operator):
            return "it unless 'training_mode' is a constant false. Export the model in eval mode."
    return None


def _may_train(layer: Layer, operator: Operator) -> bool:
    if len(operator.node.input) < 3 or not operator.node.input[2]:
        return False
    mode, source = layer.lowered.inputs[-1], layer.producers[-1]
    if mode.is_constant:
        return any(mode.numbers())
    return not layer.view.owner and bool(source) and isinstance(source.source.native, GraphInput)


def _microsoft(layer: Layer) -> str | None:
    weights = layer.producers[1] if len(layer.producers) > 1 else None
    is_fed = weights and isinstance(weights.source.native, GraphInput) and not layer.view.owner
    if layer.source.type == "MatMulNBits" and is_fed:
        return "it with weights that are an input of the model. Store them as an initializer."
    return None

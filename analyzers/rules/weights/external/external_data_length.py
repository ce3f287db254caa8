from collections.abc import Iterator

from .....model.core.weights import Weights
from .....model.edit.edits import SetField
from .....model.formats.onnx.format import ONNX
from ....engine.context import Context
from ....engine.finding import Fix
from ....engine.report import Report
from ....engine.rule import rule


@rule("external-data-length", "weights", "error", formats=[ONNX])
def check(context: Context) -> Iterator[Report]:
    """The `length` of an ONNX tensor in a data file does not fit its shape and element type.

    ONNX Runtime and OpenVINO both refuse the model. The fix writes the length that the shape
    takes, if the file has those bytes and no other tensor starts in them. It is unsafe, because
    the shape or the type may be the wrong one.
    """
    from .....model.formats.onnx.natives import stored_tensor

    tensors = ((layer, stored_tensor(layer.source.native)) for layer in context.model.layers())
    outside = [(layer, t.info, t.external) for layer, t in tensors if t and t.external]
    for layer, info, (location, path, offset, size, length) in outside:
        if length in (0, size) or size < 0:
            continue
        message = (
            f"expected a length of {size:,} bytes for {info} in '{location}', found {length:,}. "
            "ONNX Runtime and OpenVINO refuse the model. Correct the length, or the shape or type."
        )
        starts = (other.offset for _, _, other in outside if other.path == path)
        is_free = not any(offset < start < offset + size for start in starts)
        edits = [SetField(layer, "length", str(size))]
        fix = Fix(f"Set the length to {size:,}", edits.copy, "unsafe")
        is_there = is_free and Weights.open(path).holds(offset, size)
        yield Report(layer, message, fix=fix if is_there else None)

from collections.abc import Iterator

from ....model.core.dtypes import is_integer
from ....model.core.graph import Layer
from ....model.edit.edits import Apply, Feed
from ....model.edit.rewiring import source_of
from ....model.formats.onnx.format import ONNX
from ....model.problems import Problem
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report, report_problem
from ...engine.rule import rule


@rule("invalid-type", "type", "error", formats=[ONNX])
def check(context: Context) -> Iterator[Report]:
    """An ONNX node has an element type that its operator does not take in the model's opset.

    Examples are a `Reshape` with an i32 shape, and a `Sqrt` of integers. ONNX Runtime refuses the
    file, while OpenVINO takes many such nodes. Nodes that only pass the type on are not reported.

    Where the operator takes i64 alone and gets narrower integers, the fix widens them.
    """
    from ....model.formats.onnx.validation.types import find_type_fault

    faults = {
        layer: fault
        for layer in context.model.layers()
        if (fault := find_type_fault(layer.lowered))
    }
    for layer, (message, (_, found, index), expected) in faults.items():
        if index is not None and layer.producers[index] in faults:
            continue
        advice = "Give it another type" if index is None else "Put a Cast before it"
        report = report_problem(
            layer, Problem(message, input=index), f"ONNX Runtime refuses the model. {advice}."
        )
        is_exact = expected == ("i64",) and is_integer(found) and found != "u64"
        yield report._replace(fix=_widen(context, layer, index) if is_exact else None)


def _widen(context: Context, layer: Layer, index: int | None) -> Fix | None:
    shared = context.model.document.dialect.shared_bodies
    if index is None or not layer.producers[index] or any(b in shared for _, b in layer.view.path):
        return None
    cast = Apply("Convert", [source_of(layer, index)], {"destination_type": "i64"})
    return Fix(f"Cast input {index} to i64", lambda: [Feed(layer, index, cast)])

from collections.abc import Iterator

from .....model.core.graph import Layer
from .....model.edit.edits import SetField
from .....model.formats.onnx.format import ONNX
from ....engine.context import Context
from ....engine.finding import Fix
from ....engine.report import Note, Report
from ....engine.rule import rule


@rule("duplicate-node-name", "structure", "error", formats=[ONNX])
def check(context: Context) -> Iterator[Report]:
    """Two nodes of one ONNX graph have the same name.

    This often follows the merging of two models. ONNX Runtime refuses the file, and OpenVINO
    takes it. Nodes without a name are no fault. The fix numbers the later names; tensors keep
    theirs.
    """
    from .....model.formats.onnx.natives import FUNCTION_BODY, Operator

    for view in context.model.views:
        named: dict[str, list[Layer]] = {}
        is_in_function = any(body == FUNCTION_BODY for _, body in view.path)
        for layer in () if is_in_function else view.layers():
            operator = layer.source.native
            # ONNX Runtime turns a Constant into an initializer before it looks at the names.
            if (
                isinstance(operator, Operator)
                and operator.node.name
                and layer.source.type != "Constant"
            ):
                named.setdefault(layer.name, []).append(layer)
        yield from (_report(*layers) for layers in named.values() if len(layers) > 1)


def _report(first: Layer, *later: Layer) -> Report:
    message = (
        f"an earlier {first.source.type} has this name too, so ONNX Runtime refuses the model. "
        "Give each node a name of its own."
    )
    edits = [SetField(layer, "name", layer.name) for layer in later]
    notes = [Note(layer, "has the same name") for layer in (first, *later[1:])]
    return Report(
        later[0], message, related=notes, fix=Fix("Number the repeated name", lambda: edits)
    )

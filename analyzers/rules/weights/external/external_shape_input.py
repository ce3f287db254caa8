from collections.abc import Iterator

from .....model.edit.edits import SetBlob
from .....model.formats.onnx.format import ONNX
from ....engine.context import Context
from ....engine.finding import Fix
from ....engine.report import Report, summarized
from ....engine.rule import rule


@rule("external-shape-input", "weights", "error", formats=[ONNX])
def check(context: Context) -> Iterator[Report]:
    """A constant that decides a shape, such as the target of a `Reshape`, is in a data file.

    This comes of saving an ONNX model with `size_threshold=0`. ONNX Runtime infers shapes before
    it reads the data files, and refuses the model. The fix stores those constants in the `.onnx`
    file.
    """
    from .....model.formats.onnx.lowering.opaque import needs_contents
    from .....model.formats.onnx.natives import stored_tensor

    found = []
    for layer in context.model.layers():
        stored = stored_tensor(layer.source.native)
        if stored and stored.external and layer.is_constant and layer.lowered.outputs[0].values:
            users = (
                user for user, index in layer.consumers() if needs_contents(user.lowered, index)
            )
            if user := next(users, None):
                found.append((layer, user))
    if found:
        layers = [layer for layer, _ in found]
        message = (
            f"it decides the shape of {found[0][1].label}, but lies in a data file, so ONNX "
            "Runtime refuses the model. Save the model with the default `size_threshold`."
        )
        edits = [SetBlob(layer, "data", layer.lowered.outputs[0].array()) for layer in layers]
        fix = Fix("Store the constants in the model's own file", edits.copy)
        yield summarized(Report(layers[0], message, fix=fix), layers[1:])

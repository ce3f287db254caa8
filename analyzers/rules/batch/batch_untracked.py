from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report, summarized
from ...engine.rule import rule


@rule("batch-untracked", "batch", "info")
def check(context: Context) -> Iterator[Report]:
    """irlens cannot follow the batch past a layer, so it has not checked the later ones.

    The layer may be fine. It is typically an `If`, a custom layer, or one whose indices or sizes
    are computed. But the other batch rules say nothing about what follows it, and their silence
    does not mean that another batch works. `irlens fix --batch N --diff` runs one to find out.

    A model with a fixed batch gets a note, and with `--batch N` a warning. One that was exported
    with an open batch gets a note only with `--batch N`.
    """
    flow, model = context.batch_flow, context.model
    is_asked = context.settings.batch not in (None, flow.present)
    is_fixed = isinstance(flow.declared, int)
    if not is_asked:
        # Missing weights and faulty layers stop the analysis too, and have findings of their own.
        lacks_weights = bool(context.blobs.wanted) and model.weights.state != "present"
        if lacks_weights or not (is_fixed and flow.is_surely_batch) or context.blame.guilty:
            return
    layers = [layer for layer in flow.unfollowed if not context.is_dead(layer)]
    layers = [layer for layer in layers if is_asked or layer.lowered.results is not None]
    if layers:
        message = (
            "irlens cannot follow the batch past this layer, so a later one may still fail at "
            "another batch, or give wrong rows. Try one with `irlens fix --batch 2 --diff`."
        )
        severity = "warning" if is_asked and is_fixed else None
        yield summarized(Report(layers[0], message, severity=severity), layers[1:])

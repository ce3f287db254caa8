from collections.abc import Iterator

from ....runtime.formatting import format_error, format_ms
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .costs import MIN_SHARE_TOGETHER, profile_of

# Open dims cost a tiny model some microseconds, which is a large share of nothing.
_MIN_MS = 0.1


@rule("open-dims-cost", "performance", "info", needs="timings")
def check(context: Context) -> Iterator[Report]:
    """The model is clearly faster with the dims of its inputs fixed.

    With open dims an engine works out shapes at every inference, cannot fold them into constants,
    and may choose other kernels. A profile compiles the model a second time, for the shapes of its
    input, and lets the two take turns. Models with state, and those that take more than a second,
    are not tried.
    """
    model, profile = context.model, profile_of(context)
    change = profile.fixed_dims
    if not (change and change.is_real and context.timings and context.timings.is_current(model)):
        return
    layers = [each for each in model.inputs if each.lowered.outputs[0].static_shape is None]
    saved = change.before.median - change.after.median
    if layers and change.gain >= MIN_SHARE_TOGETHER and saved >= _MIN_MS:
        names = {layer.name for layer in layers}
        flags = (
            f"--shape {n}={','.join(map(str, dims))}" for n, dims in profile.shapes if n in names
        )
        message = (
            f"its open dims cost {format_error(change.gain)} of the time: {profile.engine} takes "
            f"{format_ms(change.before.median)} ms, and {format_ms(change.after.median)} ms with "
            f"them fixed. If the sizes never change, run `irlens fix {' '.join(flags)}`."
        )
        yield Report(layers[0], message)

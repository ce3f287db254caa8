from collections.abc import Iterator

import numpy as np

from ....model.core.model import Model
from ....model.quantization.constants import stored_input
from ....model.quantization.levels import INT32_MAX
from ....model.quantization.neighbours import value_uses
from ....model.text import plural
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule
from ..values.lookup import condensed, framework_layers
from .faults import report_faults

_BIAS_INPUTS = {"DequantizeLinear": "0", "QLinearConv": "8", "QGemm": "6"}
# Tools clip the bias as f32, whose values are this far apart at the end of int32.
_MARGIN = 256


@rule("bias-overflow", "quantization", "warning", uses="comparison")
def check(context: Context) -> Iterator[Report]:
    """A bias does not fit in int32 at the scale that an integer kernel needs.

    That scale is the input's times the weights'. It is tiny for a channel whose weights are nearly
    0, and then the bias is cut off. `check` reports a stored bias that lies at the end of int32. A
    comparison also finds one that has wrapped around, and makes it an error.
    `irlens fix --source` gives those weights a larger scale.
    """
    return report_faults(context, "bias-overflow", condensed(list(_at_the_limit(context.model))))


def _at_the_limit(model: Model) -> Iterator[Report]:
    for layer in framework_layers(model, _BIAS_INPUTS):
        ids = [port.id for port in layer.source.inputs]
        if (wanted := _BIAS_INPUTS[layer.source.type]) not in ids:
            continue
        index = ids.index(wanted)
        is_bias = layer.lowered.inputs[index].dtype == "i32"
        if not is_bias or (codes := stored_input(layer, index, model.weights)) is None:
            continue
        if count := np.count_nonzero(np.abs(codes.astype(np.int64)) >= INT32_MAX - _MARGIN):
            users = [layer] if index else [user for user, _ in value_uses(layer)] or [layer]
            message = (
                f"the bias of {plural(int(count), 'channel')} lies at the end of int32, so it was "
                "cut off: the input's scale times the weights' is too small for it. Give those "
                "weights a larger scale."
            )
            yield Report(
                users[0], message, related=[Note(layer.producers[index], "holds the bias")]
            )

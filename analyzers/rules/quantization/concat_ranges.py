from collections.abc import Iterator
from typing import NamedTuple

from ....model.core.graph import Layer
from ....model.core.weights import Weights
from ....model.formats.format import Format
from ....model.ops.movement.joining import Concat
from ....runtime.formatting import format_number
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule
from ..values.lookup import examined, framework_layers
from .faults import report_faults

_MIN_STEPS = 4


@rule("concat-ranges", "quantization", "warning", uses="comparison")
def check(context: Context) -> Iterator[Report]:
    """A Concat joins tensors of very different ranges, and they then share one quantizer.

    A detector that joins boxes in pixels with scores below 1 loses all its scores that way, while
    the output as a whole seems close. `check` reports it where an input's own range spans fewer
    than 4 steps of the joined one. A comparison goes by the real values, and makes it an error.
    """
    model = context.model
    examine = _Joined(model.format, model.weights)
    fused = map(examine, framework_layers(model, ["QLinearConcat"]))
    static = [*examined(context, Concat, examine), *filter(None, fused)]
    return report_faults(context, "concat-ranges", static)


class _Joined(NamedTuple):
    format: Format
    file: Weights

    def __call__(self, concat: Layer) -> Report | None:
        scheme = self.format.quantization()
        if (after := scheme.grid_after(concat, self.file)) is None or after[1].low.size > 1:
            return None
        layer, step = after[0], after[1].step.item()
        for index, producer in enumerate(concat.producers):
            grid = scheme.grid_before((concat, index), self.file)
            if grid and 0 < grid.ends[1] - grid.ends[0] < _MIN_STEPS * step:
                low, high = map(format_number, grid.ends)
                joined = "its inputs" if layer == concat else f"all that {concat.label} joins"
                message = (
                    f"has one step of {format_number(step)} for {joined}, although one input runs "
                    f"only from {low} to {high}, so little is left of that. Leave the Concat and "
                    "what follows it in float, or bring its inputs to one range first."
                )
                return Report(layer, message, related=[Note(producer, "gives the small values")])
        return None

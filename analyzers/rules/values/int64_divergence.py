from collections.abc import Iterator

from ....model.formats.registry import formats_that
from ....runtime.numerics.int64 import WIDE_TYPES, is_too_wide
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule(
    "int64-divergence",
    "values",
    "warning",
    needs="comparison",
    formats=formats_that(lambda each: not each.is_source),
)
def check(context: Context) -> Iterator[Report]:
    """In a comparison, this layer of an IR is the first whose int64 values do not fit 32 bits.

    The simulator computes them in 64 bits, and so may agree with the reference. OpenVINO's CPU
    plugin lets them wrap around. `irlens run` tells whether that changes an output.
    """
    assert context.comparison is not None
    for pair in context.comparison.result.pairs:
        key, seen = pair.candidate.key, pair.candidate.statistics
        peak = int(max(seen.min or 0, seen.max or 0, key=abs)) if seen.dtype in WIDE_TYPES else 0
        layer = context.comparison.current_layer(context.model, key) if key else None
        if layer and is_too_wide(peak):
            yield Report(
                layer,
                f"its values reach {peak:,}. They are compared in 64 bits, but OpenVINO's CPU "
                "plugin lets them wrap at 32. See what that does with --backend openvino.",
            )
            return

"""The part of a hover that shows a quantizer's range against its values, and its impact."""

from __future__ import annotations

from collections.abc import Iterator

from ...model.core.graph import Layer
from ...runtime.formatting import format_bars, format_error, format_number
from ...runtime.quantization.messages import IMPACT, Histogram, QuantizationResult, QuantizerResult
from ..buffer import Buffer
from ..markdown import code_block, outdated


def describe_quantizers(buffer: Buffer, layer: Layer) -> Iterator[str]:
    evidence = buffer.last_comparison
    if evidence is None or (result := evidence.result.quantization) is None:
        return
    for each in result.by_key.get(layer.key, ()):
        heading = f"**Quantized {each.kind}** (in the comparison with {evidence.description})"
        if not evidence.is_current(buffer.require_model()):
            heading += outdated(evidence, "compare")
        drawing = [code_block(_draw(each, each.values))] if each.values else []
        yield "\n\n".join([heading, *drawing, _figures(result, each)])


def _draw(quantizer: QuantizerResult, values: Histogram) -> list[str]:
    """The histogram, and below it a line that marks the range with `─` and the tails with `x`."""
    low, high = map(format_number, (values.low, values.high))
    marks = "".join("x" if clipped else "─" for clipped in values.clipped_bins(quantizer.range))
    ends = " to ".join(map(format_number, quantizer.range or ()))
    legend = (ends or "taken from each run's values") + (", x is clipped" if "x" in marks else "")
    return [f"values {format_bars(values.counts)} {low} to {high}", f"range  {marks} {legend}"]


def _figures(result: QuantizationResult, quantizer: QuantizerResult) -> str:
    place = result.quantizers.index(quantizer) + 1
    impact = ("" if quantizer.is_measured else "about ") + IMPACT.format(quantizer.impact)
    return (
        f"Clips {format_error(quantizer.clipped)} of the values, and uses "
        f"{quantizer.levels_used:,} of its {quantizer.levels:,} levels. Its impact is {impact}: "
        f"{format_error(result.share(quantizer))} of the harm, and number {place:,} of "
        f"{len(result.quantizers):,}."
    )

"""The ranking of quantizers, and the error that is left as the worst are restored to float."""

from __future__ import annotations

from collections.abc import Collection

from ....runtime.formatting import format_error, format_number
from ....runtime.quantization.messages import IMPACT, QuantizationResult, QuantizerResult
from .markup import Markup, tag
from .plot import Plot

_HEADINGS = ("", "layer", "rounds", "values", "range", "impact", "share", "clipped", "levels used")
_OPEN_ROWS = 20
_WIDTH, _HEIGHT = 128, 26


def restoring_curve(result: QuantizationResult) -> Markup:
    errors = [error for _, error in result.curve]
    plot = Plot(len(result.quantizers) + 1, [0.01, result.tolerance, *errors])
    points = [(plot.x(count), plot.y(error)) for count, error in result.curve]
    marks = [tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))]
    for (count, error), (x, y) in zip(result.curve, points):
        hint = tag("title", f"{count:,} in float: {format_error(error)} off")
        kind = "good" if error <= result.tolerance else "error"
        marks.append(tag("circle", hint, cx=x, cy=y, r=4.5, class_=kind))
    marks.append(plot.limit(result.tolerance, "tolerance", "muted"))
    legend = {"error": "past the tolerance", "good": "within it"}
    across = "quantizers restored to float, the most harmful first"
    return plot.figure(marks, across=across, first=0, legend=legend)


def ranking_table(result: QuantizationResult, marked: Collection[str]) -> Markup:
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in _HEADINGS)))
    rows = [
        tag(
            "tr",
            *(tag("td", cell) for cell in (str(number), *_cells(result, each))),
            class_=each.key in marked and "marked",
        )
        for number, each in enumerate(result.quantizers, 1)
    ]
    first, rest = (
        tag("div", tag("table", head, tag("tbody", *part)), class_="rows")
        for part in (rows[:_OPEN_ROWS], rows[_OPEN_ROWS:])
    )
    more = tag("details", tag("summary", f"{len(rows) - _OPEN_ROWS:,} more"), rest)
    return tag("div", first, more if len(rows) > _OPEN_ROWS else "")


def _cells(result: QuantizationResult, quantizer: QuantizerResult) -> list[str]:
    return [
        quantizer.layer,
        quantizer.kind,
        _histogram(quantizer),
        " to ".join(map(format_number, quantizer.range)) if quantizer.range else "-",
        ("" if quantizer.is_measured else "~") + IMPACT.format(quantizer.impact),
        format_error(result.share(quantizer)),
        format_error(quantizer.clipped),
        f"{quantizer.levels_used:,} of {quantizer.levels:,}",
    ]


def _histogram(quantizer: QuantizerResult) -> str:
    if (values := quantizer.values) is None:
        return ""
    width, tallest, bars = _WIDTH / len(values.counts), max(values.counts), []
    for at, (count, is_clipped) in enumerate(
        zip(values.counts, values.clipped_bins(quantizer.range))
    ):
        if count:
            height = max(_HEIGHT * (count / tallest) ** 0.5, 1.0)
            box = {"x": at * width, "y": _HEIGHT - height, "width": width, "height": height}
            bars.append(tag("rect", **box, class_="error" if is_clipped else "plain"))
    return tag("svg", *bars, viewBox=f"0 0 {_WIDTH} {_HEIGHT}")

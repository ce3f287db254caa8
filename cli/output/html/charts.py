"""Error by depth, ranges against the FP16 limit, and histograms, as inline SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ....model.core.dtypes import is_float
from ....runtime.compare.messages import Pair, PairStatus
from ....runtime.formatting import format_number
from ....runtime.numerics.precision import LARGEST, SMALLEST_NORMAL
from ....runtime.run.statistics import Statistics
from .markup import Markup, tag
from .plot import ZERO_LANE, Plot

_FP16_MAX = LARGEST["f16"]
_FP16_MIN_NORMAL = SMALLEST_NORMAL["f16"]
_MAX_BARS = 250
_DOT_GRID = 3
_HISTOGRAM_WIDTH, _HISTOGRAM_HEIGHT = 128, 26

# From harmless to guilty, which is also the order of drawing.
STATUSES: dict[PairStatus, tuple[str, str]] = {
    "agrees": ("good", "agrees"),
    "rounding": ("plain", "differs by rounding"),
    "undone": ("muted", "undone by later layers"),
    "inherited": ("warning", "inherits an error"),
    "differs": ("other", "differs, not traced"),
    "diverges": ("error", "makes an error itself"),
}


class Series(NamedTuple):
    """A tensor in a chart. Its number is that of its row in the table."""

    number: int
    name: str
    statistics: Statistics


def error_chart(pairs: Sequence[Pair]) -> Markup:
    errors = [pair.error for pair in pairs]
    first = min(pair.depth for pair in pairs)
    plot = Plot(max(pair.depth for pair in pairs) - first + 1, [1e-7, 0.5, *errors])
    radius = 4.5 if len(pairs) < 300 else 2.5
    # Dots that would lie on each other are drawn once.
    dots: dict[tuple[int, float, float], Markup] = {}
    for number, (pair, error) in enumerate(zip(pairs, errors), 1):
        x, y = plot.x(pair.depth - first), plot.y(error)
        hint = tag("title", f"{pair.candidate.name}: {_describe_error(pair)}")
        dot = tag("circle", hint, cx=x, cy=y, r=radius, class_=STATUSES[pair.status][0])
        place = list(STATUSES).index(pair.status), x // _DOT_GRID, y // _DOT_GRID
        dots.setdefault(place, tag("a", dot, href=f"#row-{number}"))
    marks = [dots[place] for place in sorted(dots)]
    if guilty := next((pair for pair in pairs if pair.status == "diverges"), None):
        marks.append(plot.callout(guilty.depth - first, guilty.error, guilty.candidate.name))
    present = {pair.status for pair in pairs}
    legend = dict(STATUSES[status] for status in STATUSES if status in present)
    return plot.figure(marks, across="depth, in layers from an input", first=first, legend=legend)


def range_chart(tensors: Sequence[Series]) -> Markup:
    """The largest magnitude in each float tensor. A bar that stands for several is the worst."""
    floats = [each for each in tensors if is_float(each.statistics.dtype)]
    if not floats:
        return tag("p", "No layer gives floating-point values.")
    size = math.ceil(len(tensors) / _MAX_BARS)
    groups: dict[int, list[Series]] = {}
    for each in floats:
        groups.setdefault((each.number - 1) // size, []).append(each)
    peaks = [_peak(each.statistics) for each in floats]
    plot = Plot(math.ceil(len(tensors) / size) * size, [_FP16_MIN_NORMAL, _FP16_MAX * 2, *peaks])
    width = min(plot.column_width * size * 0.75, 28.0)
    marks = []
    for index, group in groups.items():
        x = plot.x(index * size + (size - 1) / 2) - width / 2
        top = max(group, key=lambda each: (bool(each.statistics.inf), _peak(each.statistics)))
        # What is left finite after an overflow lies below the limit.
        peak = math.inf if top.statistics.inf else _peak(top.statistics)
        y, kind = plot.y(peak), "warning" if peak > _FP16_MAX else "plain"
        value = "Inf" if peak == math.inf else format_number(peak)
        marks.append(_bar(top, value, kind, x, y - 1, width, ZERO_LANE - y + 1))
        if bad := next((e for e in group if e.statistics.nan or e.statistics.inf), None):
            counts = f"{bad.statistics.nan:,} NaN, {bad.statistics.inf:,} Inf"
            marks.append(_bar(bad, counts, "error", x, plot.y(math.inf) - 5, width, 10))
    marks.append(plot.limit(_FP16_MAX, "FP16 limit", "error"))
    marks.append(plot.limit(_FP16_MIN_NORMAL, "subnormal", "muted"))
    legend = {"plain": "largest magnitude", "warning": "above 65504"}
    across = "row of the table" + (f"; each bar is the largest of {size}" if size > 1 else "")
    return plot.figure(marks, across=across, first=1, legend=legend | {"error": "holds NaN or Inf"})


def histogram(*sides: Statistics) -> Markup:
    """One tensor filled; or, on one axis, a reference in outline over its candidate."""
    ends = [end for side in sides for end in (side.min, side.max) if end is not None]
    shapes = [
        tag("path", d=_outline(side, min(ends), max(ends)), class_=kind)
        for side, kind in zip(sides, ("", "reference"))
        if side.histogram
    ]
    return tag("svg", *shapes, viewBox=f"-1 -1 {_HISTOGRAM_WIDTH + 2} {_HISTOGRAM_HEIGHT + 1}")


def _outline(side: Statistics, low: float, high: float) -> str:
    def across(value: float | None) -> float:
        # Halves, since the distance between two f64 values may overflow.
        span = high / 2 - low / 2
        return _HISTOGRAM_WIDTH * (((value or 0) / 2 - low / 2) / span if span else 0.5)

    width = max(across(side.max) - across(side.min), 3)
    start, tallest = min(across(side.min), _HISTOGRAM_WIDTH - width), max(side.histogram)
    steps = (
        f"V{math.floor(_HISTOGRAM_HEIGHT * (1 - math.sqrt(count / tallest)))}"
        f"h{width / len(side.histogram):.3g}"
        for count in side.histogram
    )
    return f"M{start:.0f} {_HISTOGRAM_HEIGHT}{''.join(steps)}V{_HISTOGRAM_HEIGHT}"


def _bar(
    tensor: Series, value: str, kind: str, x: float, y: float, width: float, height: float
) -> Markup:
    hint = tag("title", f"{tensor.name}: {value}")
    bar = tag("rect", hint, x=x, y=y, width=width, height=height, class_=kind)
    return tag("a", bar, href=f"#row-{tensor.number}")


def _peak(statistics: Statistics) -> float:
    return max(abs(statistics.min or 0.0), abs(statistics.max or 0.0))


def _describe_error(pair: Pair) -> str:
    if pair.metrics is None:
        return "the shapes differ"
    if pair.metrics.mismatched:
        return f"NaN, Inf or text differs in {pair.metrics.mismatched:,} places"
    return format_number(pair.error)

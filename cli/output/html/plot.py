"""The frame that the charts share: layers along the bottom, magnitudes on a logarithmic axis."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from .markup import Markup, tag

WIDTH, HEIGHT = 1100, 310
LEFT, RIGHT, TOP, BOTTOM = 76, 1010, 44, 246
# Values that have no logarithm lie in a lane of their own, above or below the axis.
NOT_FINITE_LANE, ZERO_LANE = 20, 264
_MAX_TICKS = 8
_MAX_LABEL_LENGTH = 48


class Plot:
    def __init__(self, columns: int, magnitudes: Iterable[float]) -> None:
        """The axis covers the `magnitudes` that are finite and above zero; one must be."""
        powers = [math.log10(value) for value in magnitudes if 0 < value < math.inf]
        self._low, self._high = math.floor(min(powers)), math.floor(max(powers)) + 1
        self._columns = columns
        self.column_width = (RIGHT - LEFT) / columns

    def x(self, column: float) -> float:
        return LEFT + (column + 0.5) * self.column_width

    def y(self, magnitude: float) -> float:
        if not 0 < magnitude < math.inf:
            return NOT_FINITE_LANE if magnitude else ZERO_LANE
        share = (math.log10(magnitude) - self._low) / (self._high - self._low)
        return BOTTOM - share * (BOTTOM - TOP)

    def limit(self, magnitude: float, label: str, kind: str) -> Markup:
        y = self.y(magnitude)
        line = tag("line", x1=LEFT, x2=RIGHT, y1=y, y2=y)
        return tag("g", line, tag("text", label, x=RIGHT + 8, y=y + 4), class_=f"limit {kind}")

    def callout(self, column: float, magnitude: float, label: str) -> Markup:
        x, y = self.x(column), self.y(magnitude)
        is_left = x > WIDTH / 2
        label = label if len(label) <= _MAX_LABEL_LENGTH else f"…{label[-_MAX_LABEL_LENGTH:]}"
        anchor, start = ("end", x - 14) if is_left else ("start", x + 14)
        text = tag("text", label, x=start, y=max(y - 10, 12), text_anchor=anchor)
        return tag("g", tag("circle", cx=x, cy=y, r=9), text, class_="callout")

    def figure(
        self, marks: Iterable[Markup], *, across: str, first: int, legend: Mapping[str, str]
    ) -> Markup:
        """`first` is the number of the first column. `legend` has a label for each class."""
        axes = [*self._magnitude_axis(), *self._column_axis(first)]
        caption = tag("text", across, x=(LEFT + RIGHT) / 2, y=HEIGHT - 4, class_="across")
        chart = tag("svg", *axes, caption, *marks, viewBox=f"0 0 {WIDTH} {HEIGHT}")
        keys = (tag("span", tag("i", class_=kind), label) for kind, label in legend.items())
        return tag("figure", chart, tag("figcaption", *keys))

    def _magnitude_axis(self) -> Iterable[Markup]:
        step = math.ceil((self._high - self._low) / _MAX_TICKS)
        powers = (p for p in range(self._low, self._high + 1) if p % step == 0 and abs(p) < 308)
        ticks = [(self.y(10.0**p), f"{10.0**p:g}" if abs(p) < 4 else f"1e{p}") for p in powers]
        for y, label in (*ticks, (NOT_FINITE_LANE, "NaN, Inf"), (ZERO_LANE, "0")):
            yield tag("line", x1=LEFT, x2=RIGHT, y1=y, y2=y, class_="grid")
            yield tag("text", label, x=LEFT - 8, y=y + 4, class_="tick")

    def _column_axis(self, first: int) -> Iterable[Markup]:
        steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
        step = next(step for step in steps if self._columns <= step * 2 * _MAX_TICKS)
        for number in range(math.ceil(first / step) * step, first + self._columns, step):
            x = self.x(number - first)
            yield tag("text", f"{number:,}", x=x, y=ZERO_LANE + 22, class_="across")

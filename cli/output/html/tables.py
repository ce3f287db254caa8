"""The tables of the page: every layer or pair, and the checks of the outputs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ....model.core.dims import format_shape
from ....runtime.compare.messages import OutputMarks, Pair
from ....runtime.formatting import format_number, format_share
from ....runtime.run.metrics import Metric
from ....runtime.run.session import LayerResult
from ....runtime.run.statistics import Statistics
from ..columns import output_name
from .charts import STATUSES, Series, histogram
from .markup import Markup, tag

LAYER_HEADINGS = ("layer", "output", "histogram", "min", "max", "mean", "std", "zeros", "NaN, Inf")
PAIR_HEADINGS = (
    *("candidate", "status", "histogram", "min", "max", "NaN, Inf"),
    *("relative L2", "own error", "max diff", "mean diff", "cosine"),
)
# A browser lays out only the parts that are open.
_ROWS_IN_PART = 200


class Row(NamedTuple):
    key: str | None
    """The `Layer.key` that findings find the row by."""
    name: str
    statistics: Statistics
    cells: Sequence[str]


def layer_rows(layers: Sequence[LayerResult], metrics: Sequence[Metric] = ()) -> list[Row]:
    return [
        _layer_row(layer, output_name(layer.name, port), output, metrics)
        for layer in layers
        for port, output in enumerate(layer.outputs)
    ]


def pair_row(pair: Pair) -> Row:
    ours, theirs, metrics = pair.candidate.statistics, pair.reference.statistics, pair.metrics
    name, other = (output_name(side.name, side.port) for side in (pair.candidate, pair.reference))
    shapes = dict.fromkeys(format_shape(side.shape) for side in (ours, theirs))
    status = tag("span", pair.status, class_=f"badge {STATUSES[pair.status][0]}")
    cells = [
        _stacked(name, other if other != name else ""),
        _stacked(status, " ← ".join(shapes)),
        histogram(ours, theirs),
        _stacked(format_number(ours.min), format_number(theirs.min)),
        _stacked(format_number(ours.max), format_number(theirs.max)),
        _stacked(_not_finite(ours), _not_finite(theirs)),
        format_number(metrics and metrics.relative_l2),
        format_number(pair.own_error),
        format_number(metrics and metrics.max_difference),
        format_number(metrics and metrics.mean_difference),
        f"{metrics.cosine:.6f}" if metrics and metrics.cosine is not None else "-",
    ]
    return Row(pair.candidate.key or pair.reference.key, name, ours, cells)


def series(rows: Sequence[Row]) -> list[Series]:
    return [Series(number, row.name, row.statistics) for number, row in enumerate(rows, 1)]


def long_table(headings: Sequence[str], rows: Sequence[Row], marked: Collection[str]) -> Markup:
    """Rows whose key is in `marked` stand out. Past a length, the table comes in folded parts."""
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in ("", *headings))))
    parts = []
    for start in range(0, len(rows), _ROWS_IN_PART):
        own = rows[start : start + _ROWS_IN_PART]
        lines = (
            tag(
                "tr",
                *(tag("td", cell) for cell in (str(number), *row.cells)),
                id=f"row-{number}",
                class_=row.key in marked and "marked",
            )
            for number, row in enumerate(own, start + 1)
        )
        part = tag("div", tag("table", head, tag("tbody", *lines)), class_="rows")
        if len(rows) > _ROWS_IN_PART:
            has_finding = any(row.key in marked for row in own)
            span = tag("b", f"{start + 1:,} to {start + len(own):,} ")
            badge = tag("span", "has findings", class_="badge warning") if has_finding else ""
            summary = tag("summary", span, f"{own[0].name} … {own[-1].name} ", badge)
            part = tag("details", summary, part)
        parts.append(part)
    return tag("div", *parts)


def output_card(pair: Pair, check: OutputMarks) -> Markup:
    tops = (
        _line(str(rank), *(f"[{index}] {format_number(value)}" for index, value in entries))
        for rank, entries in enumerate(zip(check.reference_top, check.candidate_top), 1)
    )
    marks = (
        _line(
            mark.name,
            f"{format_number(mark.value)}%",
            f"{mark.limit:g}%",
            tag("span", "pass", class_="badge good")
            if mark.passed
            else tag("span", "fail", class_="badge error"),
        )
        for mark in check.marks
    )
    return tag(
        "div",
        tag("h3", output_name(pair.candidate.name, pair.candidate.port)),
        tag("table", _line("top", "reference", "candidate", cell="th"), *tops),
        tag("table", _line("mvNCCheck", "found", "limit", "", cell="th"), *marks),
        class_="card",
    )


def _layer_row(layer: LayerResult, name: str, output: Statistics, metrics: Sequence[Metric]) -> Row:
    cells = [
        _stacked(name, layer.type + (", in a body" if layer.is_in_body else "")),
        f"{output.dtype} {format_shape(output.shape)}",
        histogram(output),
        *map(format_number, (output.min, output.max, output.mean, output.std)),
        format_share(output.zeros, output.size),
        _not_finite(output),
        *(each.format(layer.metric(each.name)) for each in metrics),
    ]
    return Row(layer.key, name, output, cells)


def _not_finite(statistics: Statistics) -> str:
    counts = (("NaN", statistics.nan), ("Inf", statistics.inf))
    listed = ", ".join(f"{count:,} {name}" for name, count in counts if count)
    return tag("b", listed, class_="error") if listed else "-"


def _stacked(above: str, below: str) -> Markup:
    return tag("span", above, tag("small", below))


def _line(*cells: str, cell: str = "td") -> Markup:
    return tag("tr", *(tag(cell, each) for each in cells))

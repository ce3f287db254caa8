"""Prints the table of a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import typer

from ...model.core.dims import format_shape
from ...model.text import printable
from ...runtime.backends.computed import total_cost
from ...runtime.formatting import format_number, format_share
from ...runtime.run.metrics import Metric
from ...runtime.run.session import LayerResult
from ...runtime.worker.protocol import RunResult
from .columns import aligned, output_name

_HEADINGS = ("layer", "type", "output", "min", "max", "mean", "std", "NaN", "Inf", "zeros")
_FIRST_NUMBER = 3
_NAN_COLUMNS = slice(7, 9)


def print_layers(result: RunResult) -> None:
    layers, metrics = result.layers, result.metrics
    rows: list[tuple[str, ...]] = [(*_HEADINGS, *(each.heading for each in metrics))]
    rows += (row for layer in layers for row in _rows(layer, metrics))
    totals = (_total(each, layers) for each in metrics)
    rows.append(("total", *[""] * (len(_HEADINGS) - 1), *totals))
    for row, line in zip(rows, aligned(rows, range(_FIRST_NUMBER, len(rows[0])))):
        if row is rows[0] or row is rows[-1]:
            line = typer.style(line, bold=True)
        elif row[_NAN_COLUMNS] != ("0", "0"):
            line = typer.style(line, fg="red")
        typer.echo(line)
    how = result.method
    pooled = f" over {result.input_count} inputs" if result.input_count > 1 else ""
    device = "Another device" if result.is_from_device else "A device"
    typer.echo(f"\n{how[0].upper()}{how[1:]}{pooled}, on this computer. {device} will differ.")
    for each in result.generated:
        typer.echo(printable(f"Generated {each.describe()}"))
    for note in result.notes:
        typer.echo(printable(note))


def _rows(layer: LayerResult, metrics: Sequence[Metric]) -> Iterator[tuple[str, ...]]:
    name = ("  " if layer.is_in_body else "") + printable(layer.name)
    values = [each.format(layer.metric(each.name)) for each in metrics]
    for port, output in enumerate(layer.outputs):
        yield (
            output_name(name, port),
            printable(layer.type),
            f"{output.dtype} {format_shape(output.shape)}",
            *map(format_number, (output.min, output.max, output.mean, output.std)),
            str(output.nan),
            str(output.inf),
            format_share(output.zeros, output.size),
            *([""] * len(values) if port else values),
        )


def _total(metric: Metric, layers: Sequence[LayerResult]) -> str:
    counted = (layer for layer in layers if metric.total == "all" or not layer.is_in_body)
    return (
        metric.format(total_cost(layer.metric(metric.name) for layer in counted))
        if metric.total
        else ""
    )

"""Prints the table of a run."""

from __future__ import annotations

from collections.abc import Iterator

import typer

from ...model.core.dims import format_shape
from ...model.text import printable
from ...runtime.backends.computed import total_cost
from ...runtime.formatting import format_bytes, format_count, format_number, format_share
from ...runtime.run.session import LayerResult
from ...runtime.worker.protocol import RunResult
from .columns import aligned, output_name

_HEADINGS = (
    *("layer", "type", "output", "min", "max", "mean", "std", "NaN", "Inf", "zeros"),
    *("params", "FLOPs", "bytes", "ms"),
)
_NUMBER_COLUMNS = range(3, len(_HEADINGS))
_NAN_COLUMNS = slice(7, 9)


def print_layers(result: RunResult) -> None:
    layers = result.layers
    top = [layer for layer in layers if not layer.is_in_body]
    totals = _costs(
        sum(layer.parameters for layer in layers),
        total_cost(layer.flops for layer in top),
        sum(layer.activation_bytes for layer in top),
        total_cost(layer.seconds for layer in top),
    )
    rows = [_HEADINGS, *(row for layer in layers for row in _rows(layer))]
    rows.append(("total", *[""] * (len(_HEADINGS) - len(totals) - 1), *totals))
    for row, line in zip(rows, aligned(rows, _NUMBER_COLUMNS)):
        if row is rows[0] or row is rows[-1]:
            line = typer.style(line, bold=True)
        elif row[_NAN_COLUMNS] != ("0", "0"):
            line = typer.style(line, fg="red")
        typer.echo(line)
    how = result.method
    pooled = f" over {result.input_count} inputs" if result.input_count > 1 else ""
    device = "Another device" if result.is_from_device else "A device"
    typer.echo(f"\n{how[0].upper()}{how[1:]}{pooled}, on this computer. {device} will differ.")
    for note in result.notes:
        typer.echo(printable(note))


def _rows(layer: LayerResult) -> Iterator[tuple[str, ...]]:
    name = "  " * layer.is_in_body + printable(layer.name)
    costs = _costs(layer.parameters, layer.flops, layer.activation_bytes, layer.seconds)
    for port, output in enumerate(layer.outputs):
        yield (
            output_name(name, port),
            printable(layer.type),
            f"{output.dtype} {format_shape(output.shape)}",
            *map(format_number, (output.min, output.max, output.mean, output.std)),
            str(output.nan),
            str(output.inf),
            format_share(output.zeros, output.size),
            *(("",) * len(costs) if port else costs),
        )


def _costs(parameters: int, flops: int | None, size: int, seconds: float | None) -> tuple[str, ...]:
    return (
        format_count(parameters),
        "-" if flops is None else format_count(flops),
        format_bytes(size),
        "-" if seconds is None else f"{seconds * 1e3:.2f}",
    )

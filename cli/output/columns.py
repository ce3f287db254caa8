"""Pads the columns of a table. A layout library takes seconds on big models."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence


def aligned(rows: Sequence[Sequence[str]], right: Container[int]) -> Iterator[str]:
    """A line for each row. The columns in `right` hold numbers."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        cells = (
            cell.rjust(width) if column in right else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths))
        )
        yield "  ".join(cells).rstrip()


def output_name(layer: str, port: int) -> str:
    return f"{layer}:{port}" if port else layer

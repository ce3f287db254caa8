"""Pads the columns of a table. A layout library takes seconds on big models."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from itertools import groupby

MAX_ROWS = 40
"""A longer table shows only the rows that matter, unless all are asked for."""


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


def elided(lines: Sequence[str], shown: Container[int]) -> Iterator[str]:
    """The lines at these indices, with one line for each run of those that are left out."""
    for is_shown, run in groupby(range(len(lines)), shown.__contains__):
        indices = list(run)
        if is_shown or len(indices) == 1:
            yield from (lines[index] for index in indices)
        else:
            yield f"... {len(indices):,} rows"

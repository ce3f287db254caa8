"""Output that every command shares: errors, JSON, progress and exit statuses."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from ...model.text import printable

if TYPE_CHECKING:
    from ...runtime.worker.client import OnProgress
    from ...runtime.worker.protocol import Progress

FOUND_FAULT = 1
CANNOT_DO = 2


def complain(message: str) -> None:
    typer.echo(f"{typer.style('irlens:', fg='red', bold=True)} {printable(message)}", err=True)


def print_json(document: dict[str, Any]) -> None:
    typer.echo(json.dumps(document, indent=2, allow_nan=False))


@contextmanager
def progress_bar(title: str) -> Iterator[OnProgress | None]:
    """A bar on stderr that goes away when the work is done; none if that is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    label = progress.TextColumn("{task.fields[detail]}", style="dim", markup=False)
    columns = (*progress.Progress.get_default_columns()[:3], label)
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1, detail="")

        def show(update: Progress) -> None:
            bar.update(task, completed=update.fraction, detail=printable(update.message)[-40:])

        yield show

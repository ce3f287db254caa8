"""`irlens upgrade` and `irlens cut`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..model.formats import load
from ..model.problems import IrlensError
from ..model.text import printable
from .console import FOUND_FAULT, print_json, progress_bar
from .options import Format, Inputs, ModelPath, configure

if TYPE_CHECKING:
    from ..runtime.messages import ExportRequest

Out = Annotated[
    Path, typer.Option("-o", "--out", metavar="OUT.xml", help="The .bin is written beside it.")
]


def upgrade(
    path: ModelPath, out: Out, inputs: Inputs = None, output_format: Format = "text"
) -> None:
    """Convert legacy IR to IR v11, and verify it by running both."""
    from ..runtime.inputs import input_sets
    from ..runtime.messages import ExportRequest, ModelSource

    first_input = input_sets(configure(path, inputs=inputs).inputs)[0]
    _export(ExportRequest(ModelSource.of(load(path)), str(out), first_input), output_format)


def cut(
    path: ModelPath,
    out: Out,
    start: Annotated[
        list[str] | None, typer.Option("--from", metavar="LAYER", help="A first layer to keep.")
    ] = None,
    end: Annotated[
        list[str] | None, typer.Option("--to", metavar="LAYER", help="A last layer to keep.")
    ] = None,
    output_format: Format = "text",
) -> None:
    """Write a part of a model as an IR v11 model."""
    from ..runtime.messages import ExportRequest, ModelSource

    if not start and not end:
        raise IrlensError("say where to cut: --from LAYER, --to LAYER or both")
    source = ModelSource.of(load(path))
    _export(ExportRequest(source, str(out), start=start or (), end=end or ()), output_format)


def _export(request: ExportRequest, output_format: str) -> None:
    from ..runtime.worker import Worker

    with Worker() as worker, progress_bar("Writing") as show:
        result = worker.call(request, show)
    if output_format == "json":
        print_json(result.to_json())
    else:
        for line in result.describe():
            typer.echo(printable(line))
    raise typer.Exit(0 if result.written else FOUND_FAULT)

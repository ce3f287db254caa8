"""`irlens upgrade` and `irlens cut`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ...analyzers.config.loading import Config, find_config
from ...model.formats.loading import load
from ...model.problems import IrlensError
from ...model.text import printable
from ..flags import Flags, with_flags
from ..options import ModelPath, OutputFormat
from ..output.console import FOUND_FAULT, print_json, progress_bar

Out = Annotated[
    Path, typer.Option("-o", "--out", metavar="OUT.xml", help="The .bin is written beside it.")
]


@with_flags("input")
def upgrade(path: ModelPath, out: Out, flags: Flags, output_format: OutputFormat = "text") -> None:
    """Convert legacy IR to IR v11, and verify it by running both."""
    _export(path, out, flags.configure(path), output_format)


def cut(
    path: ModelPath,
    out: Annotated[
        Path, typer.Option("-o", "--out", metavar="OUT", help="OUT.xml for IR, OUT.onnx for ONNX.")
    ],
    start: Annotated[
        list[str] | None, typer.Option("--from", metavar="LAYER", help="A first layer to keep.")
    ] = None,
    end: Annotated[
        list[str] | None, typer.Option("--to", metavar="LAYER", help="A last layer to keep.")
    ] = None,
    output_format: OutputFormat = "text",
) -> None:
    """Write a part of an IR or ONNX model as a model."""
    if not start and not end:
        raise IrlensError("say where to cut: --from LAYER, --to LAYER or both")
    _export(path, out, find_config(path), output_format, start or (), end or ())


def _export(
    path: Path,
    out: Path,
    config: Config,
    output_format: str,
    start: Sequence[str] = (),
    end: Sequence[str] = (),
) -> None:
    from ...model.files.saving import drafting_export
    from ...runtime.inputs.prepare import input_sets
    from ...runtime.options import RunOptions
    from ...runtime.worker.client import Worker
    from ...runtime.worker.protocol import ExportRequest, ModelSource
    from ..input_files import input_files

    model = load(path)
    if start or end:
        model.format.ensure_exportable(model, "cut")
    elif model.format.is_source:
        found = model.document.description
        raise IrlensError(f"cannot upgrade the model: expected IR, found {found}")
    # A cut runs nothing.
    inputs = RunOptions() if start or end else input_sets(config.options)[0]
    with (
        drafting_export(model, out, input_files(config)) as draft,
        Worker() as worker,
        progress_bar("Writing") as show,
    ):
        request = ExportRequest(ModelSource.of(model), str(draft), inputs, start, end)
        result = worker.call(request, show)
    result = replace(result, written=str(out) if result.written else None)
    if output_format == "json":
        print_json(result.to_json())
    else:
        for line in result.describe():
            typer.echo(printable(line))
    raise typer.Exit(0 if result.written else FOUND_FAULT)

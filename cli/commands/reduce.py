"""`irlens reduce`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...model.formats.loading import load
from ...model.problems import IrlensError
from ...model.text import printable
from .. import options
from ..flags import INPUT_FLAGS, Flags, with_flags
from ..output.console import FOUND_FAULT, print_json, progress_bar

if TYPE_CHECKING:
    from ...runtime.worker.protocol import Progress

_INTERRUPTED = 130
_ENGINE_FLAGS = ("backend", "precision", "tolerance")


@with_flags(
    *INPUT_FLAGS,
    "shape",
    "tolerance",
    backend="The engine that fails: openvino[:DEVICE] or onnxruntime. Default: the format's.",
    precision="What OpenVINO is asked to compute in. Default: the plugin's choice.",
)
def reduce(
    path: options.ModelPath,
    out: Annotated[
        Path, typer.Option("-o", "--out", metavar="FOLDER", help="A new or empty folder.")
    ],
    flags: Flags,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="R", help="What is right: a model, an .npz or a backend. Default: a simulation."
        ),
    ] = None,
    test: Annotated[
        str | None,
        typer.Option(
            metavar="'COMMAND {}'",
            help="Judges in the engine's place: any status but 0 means that the model at {} "
            "still fails. {inputs} is an .npz with its inputs.",
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(min=0.1, max=1e6, metavar="SECONDS", help="A longer trial counts as a hang."),
    ] = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """Shrink a failing model, and write a reproducer for a bug report."""
    from ...runtime.reduce.faults import ReduceSetup
    from ...runtime.reduce.reduction import reduce_model
    from ...runtime.worker.client import Worker

    spare = [name for name in _ENGINE_FLAGS if name in flags.given] + (
        ["reference"] if reference else []
    )
    if test is not None and spare:
        raise IrlensError(f"with --test the command alone judges a model; leave out --{spare[0]}")
    settings = flags.configure(path).options
    is_named = "backend" in flags.given
    setup = ReduceSetup(settings, is_named, reference or settings.source, test, timeout)
    with Worker() as worker, progress_bar("Reducing") as show:
        result = reduce_model(load(path), setup, out, worker.call, show or _print_progress)
    if output_format == "json":
        print_json(result.to_json())
    else:
        for line in result.describe():
            typer.echo(printable(line))
    if result.is_interrupted:
        raise typer.Exit(_INTERRUPTED)
    raise typer.Exit(FOUND_FAULT if result.is_reproduced is False else 0)


def _print_progress(update: Progress) -> None:
    """For a log: a reduction can take many minutes."""
    typer.echo(update.message, err=True)

"""`irlens diff`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ...model.formats.loading import load
from ..options import OutputFormat
from ..output.console import FOUND_FAULT


def diff(
    a: Annotated[Path, typer.Argument(metavar="A", help="A model.", readable=False)],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another model.", readable=False)],
    output_format: OutputFormat = "text",
) -> None:
    """Show which layers, attributes, shapes and weights differ.

    Exits with 0 if the models are the same, and with 1 if they differ.
    """
    from ...model.diff import diff_models
    from ..output.diff_report import print_difference

    models = load(a), load(b)
    difference = diff_models(*models)
    print_difference(difference, models, as_json=output_format == "json")
    raise typer.Exit(0 if difference.is_same else FOUND_FAULT)

"""Arguments that several commands take, and that are no settings."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="The model.", readable=False)]
OutputFormat = Annotated[Literal["text", "json"], typer.Option("--format", help="How to print.")]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 1 on warnings too.")]
HtmlReport = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE.html", help="Also write a page with charts."),
]

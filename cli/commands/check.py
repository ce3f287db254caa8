"""`irlens check`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ...analyzers.config.loading import SettingsError
from ...analyzers.engine.check import run_rules
from ...analyzers.engine.context import Context
from ...analyzers.engine.finding import Finding
from ...model.core.model import Model
from ...model.formats.loading import NotAModelError, load
from ...model.formats.registry import SUFFIXES
from ...model.problems import IrlensError
from ...model.text import plural
from ..flags import Flags, with_flags
from ..loads import Loads
from ..options import Strict
from ..output.ci.github import annotate
from ..output.ci.sarif import sarif_log, sarif_result
from ..output.console import CANNOT_DO, FOUND_FAULT, complain, print_json
from ..output.findings import is_failure, render, summarize


@with_flags(
    *("batch", "device", "release", "select", "ignore"),
    backend="Also have this engine load the model: openvino[:DEVICE] or onnxruntime.",
)
def check(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Models or folders.", readable=False)
    ],
    flags: Flags,
    strict: Strict = False,
    skip_non_models: Annotated[
        bool, typer.Option("--skip-non-models", help="Pass over named files that are no models.")
    ] = False,
    output_format: Annotated[
        Literal["text", "json", "sarif", "github"], typer.Option("--format", help="How to print.")
    ] = "text",
) -> None:
    """Report what is wrong with models, without running them."""
    # A wrong flag is refused before any model is read.
    flags.configure(None)
    loads = context.with_resource(Loads(flags.given.get("backend")))
    findings: list[Finding] = []
    results: list[dict[str, Any]] = []
    refusals: list[str] = []
    checked = 0

    def refuse(error: IrlensError) -> None:
        """A broken settings file is named once, however many models it covers."""
        if str(error) not in refusals:
            refusals.append(str(error))
            complain(str(error))

    for model in (model for path in paths for model in _models(path, skip_non_models)):
        if isinstance(model, IrlensError):
            refuse(model)
            continue
        try:
            config = flags.configure(model.path)
        except SettingsError as error:
            refuse(error)
            continue
        checked += 1
        try:
            loaded = loads.try_model(model, config, is_named=model.path in paths)
        except IrlensError as error:
            loaded = None
            refuse(error)
        for finding in run_rules(Context(model, config.settings, load=loaded)):
            if output_format == "text":
                typer.echo(render(finding, model.document.text))
            elif output_format == "github":
                typer.echo(annotate(finding, model.document))
            elif output_format == "sarif":
                results.append(sarif_result(finding, model.document))
            # These two would keep the whole model in memory.
            findings.append(replace(finding, offered_fix=None, subject=None))
    if checked and not refusals and loads.is_idle:
        refuse(IrlensError(f"--backend {flags.given['backend']} loads none of these models"))
    if checked or not refusals:
        if output_format == "json":
            print_json({"findings": [finding.to_json() for finding in findings]} | loads.to_json())
        elif output_format == "sarif":
            print_json(sarif_log(results, refusals))
        elif output_format == "text":
            typer.echo(" ".join([_summary(checked, findings), *loads.summarize()]))
    raise typer.Exit(CANNOT_DO if refusals else FOUND_FAULT if is_failure(findings, strict) else 0)


def _summary(checked: int, findings: list[Finding]) -> str:
    fixable = sum(finding.fix == "safe" for finding in findings)
    advice = f" `irlens fix` can fix {fixable} of them." if fixable else ""
    return f"Checked {plural(checked, 'model')}: {summarize(findings)}.{advice}"


def _models(path: Path, skip_non_models: bool) -> Iterator[Model | IrlensError]:
    """In a folder, files that are not models are always passed over."""
    is_folder, count = path.is_dir(), 0
    is_choosy = is_folder or skip_non_models
    for file in _files(path) if is_folder else [path]:
        try:
            result = load(file)
        except IrlensError as error:
            if is_choosy and isinstance(error, NotAModelError):
                continue
            result = error
        else:
            if is_choosy and not result.document.is_recognized:
                continue
        count += 1
        yield result
    if not count and not skip_non_models:
        yield IrlensError(f"found no model in the folder {path}")


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if name.lower().endswith(SUFFIXES))

"""`irlens run`."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from ...model.formats.loading import load
from ...model.problems import IrlensError
from .. import options
from ..flags import INPUT_FLAGS, Flags, with_flags
from ..output.console import FOUND_FAULT, complain, print_json, progress_bar


@with_flags(*INPUT_FLAGS, "shape", "precision", "backend", "output", "steps", "step", "all")
def run(
    path: options.ModelPath,
    flags: Flags,
    save: Annotated[
        Path | None, typer.Option(metavar="OUT.npz", help="Save every layer's output.")
    ] = None,
    report: options.HtmlReport = None,
    strict: options.Strict = False,
    output_format: options.OutputFormat = "text",
) -> None:
    """Run a model, and show each layer's statistics and cost.

    It also reports where the numbers go wrong: NaN, overflow and lost precision.
    """
    from ...analyzers.engine.stopped_run import findings_behind_failure
    from ...analyzers.fixes.verify_precision import numeric_findings
    from ...model.files.destinations import RECORDING_SUFFIXES, REPORT_SUFFIXES, check_output
    from ...model.files.saving import drafting
    from ...runtime.worker.client import Worker
    from ...runtime.worker.protocol import ModelSource, RunRequest
    from ..input_files import input_files
    from ..output.findings import is_failure
    from ..output.html import write_run_report
    from ..output.run_report import print_run

    config = flags.configure(path)
    if report:
        check_output(report, REPORT_SUFFIXES, input_files(config, path))
    saving = drafting(save, RECORDING_SUFFIXES, input_files(config, path)) if save else None
    # The worker starts up while the model is read.
    with saving or nullcontext() as draft, Worker() as worker:
        source = ModelSource.of(model := load(path))
        request = RunRequest(source, config.options, str(draft) if draft else None)
        with progress_bar("Running") as show:
            result = worker.call(request, show)
    findings = numeric_findings(model, result, config.settings)
    causes = findings_behind_failure(model, result, findings, config.settings)
    findings += (each for each in causes if each not in findings)
    # A run that got no further than its inputs has nothing worth showing.
    if findings or any(layer.flops for layer in result.layers) or not result.failure:
        if output_format == "json":
            print_json(result.to_json() | {"findings": [each.to_json() for each in findings]})
        else:
            print_run(result, findings, model)
    if report:
        write_run_report(report, model, result, findings)
    if result.failure and not causes:
        raise IrlensError(result.failure)
    if result.failure:
        complain(result.failure)
    raise typer.Exit(FOUND_FAULT if is_failure(findings, strict) else 0)

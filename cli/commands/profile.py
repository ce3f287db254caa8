"""`irlens profile`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ...model.formats.loading import load
from ...model.text import printable
from .. import options
from ..flags import INPUT_FLAGS, Flags, with_flags
from ..output.console import FOUND_FAULT, print_json, progress_bar


@with_flags(
    *INPUT_FLAGS,
    "shape",
    backend="openvino[:DEVICE] or onnxruntime. Default: ONNX Runtime for ONNX, else OpenVINO.",
    precision="What OpenVINO is asked to compute in. Default: the plugin's choice.",
    all="Show every node.",
)
def profile(
    path: options.ModelPath,
    flags: Flags,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Also time it against this one, as before a fix."),
    ] = None,
    report: options.HtmlReport = None,
    strict: options.Strict = False,
    output_format: options.OutputFormat = "text",
) -> None:
    """Measure each layer's time on a real engine, and report what wastes it."""
    from ...analyzers.engine.check import run_rules
    from ...analyzers.engine.context import Context
    from ...analyzers.engine.evidence import Evidence
    from ...model.files.destinations import REPORT_SUFFIXES, check_output
    from ...runtime.backends.registry import choose_engine, choose_loader
    from ...runtime.profile.client import profile_model
    from ...runtime.profile.messages import SpeedRequest
    from ...runtime.worker.client import Worker
    from ...runtime.worker.protocol import ModelSource
    from ..input_files import input_files
    from ..output.findings import is_failure
    from ..output.html import write_profile_report
    from ..output.profile_report import print_profile

    config, change = flags.configure(path), None
    if report:
        check_output(report, REPORT_SUFFIXES, input_files(config, path, baseline))
    with Worker() as worker, progress_bar("Profiling") as show:
        model, earlier = load(path), load(baseline) if baseline else None
        backend = choose_engine(model, config.options, is_named="backend" in flags.given)
        if earlier:
            choose_loader(earlier, str(backend), is_required=True)
        result = profile_model(model, config.options, backend, lambda each: worker.call(each, show))
        if earlier:
            sources = ModelSource.of(earlier), ModelSource.of(model)
            change = worker.call(SpeedRequest(*sources, config.options, str(backend)), show)
    context = Context(model, config.settings, timings=Evidence(model, result))
    findings = run_rules(context, using="timings")
    if report:
        write_profile_report(report, model, result, findings)
    if output_format == "json":
        more = {"baseline": change and change.to_json()}
        print_json(result.to_json() | more | {"findings": [each.to_json() for each in findings]})
    else:
        print_profile(model, result, findings, shows_all=config.options.shows_all)
        if change and baseline:
            typer.echo(
                printable(f"Against {baseline.name}, an inference takes {change.describe()}.")
            )
    raise typer.Exit(FOUND_FAULT if is_failure(findings, strict) else 0)

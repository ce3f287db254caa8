"""`irlens compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ...model.formats.loading import load
from .. import options
from ..flags import INPUT_FLAGS, Flags, with_flags
from ..output.console import CANNOT_DO, FOUND_FAULT, print_json, progress_bar

_SIDE = "A model, or an .npz recorded on a device."


@with_flags(
    *INPUT_FLAGS,
    "shape",
    "tolerance",
    precision="What the candidate computes in, or was recorded in. Default: declared.",
    backend="For the candidate: simulator, onnxruntime, tensorflow, openvino[:DEVICE].",
)
def compare(
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE", help=_SIDE, readable=False)],
    candidate: Annotated[Path, typer.Argument(metavar="CANDIDATE", help=_SIDE, readable=False)],
    flags: Flags,
    report: options.HtmlReport = None,
    strict: options.Strict = False,
    output_format: options.OutputFormat = "text",
) -> None:
    """Tell whether two models agree, and find the layer where they diverge."""
    from ...analyzers.fixes.verify_comparison import comparison_findings
    from ...model.files.destinations import REPORT_SUFFIXES, check_output
    from ...runtime.compare.messages import CompareRequest, CompareSetup, is_recording
    from ...runtime.worker.client import Worker
    from ...runtime.worker.protocol import ModelSource
    from ..input_files import input_files
    from ..output.compare_report import print_comparison
    from ..output.findings import is_failure

    blamed = next((path for path in (candidate, reference) if not is_recording(str(path))), None)
    config = flags.configure(blamed)
    if report:
        check_output(report, REPORT_SUFFIXES, input_files(config, reference, candidate))
    recording = str(candidate) if is_recording(str(candidate)) else None
    setup = CompareSetup(str(reference), config.options, recording)
    with Worker() as worker:
        model = blamed and load(blamed)
        with progress_bar("Comparing") as show:
            result = worker.call(CompareRequest(setup, model and ModelSource.of(model)), show)
    findings = comparison_findings(model, result, config.settings) if model else []
    if report:
        from ..output.html import write_comparison_report

        write_comparison_report(report, result, findings)
    if output_format == "json":
        print_json(result.to_json() | {"findings": [finding.to_json() for finding in findings]})
    else:
        print_comparison(result, findings, model)
    if result.verdict == "agree":
        raise typer.Exit(FOUND_FAULT if is_failure(findings, strict) else 0)
    raise typer.Exit(FOUND_FAULT if result.verdict == "differ" else CANNOT_DO)

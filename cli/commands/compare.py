"""`irlens compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from .. import options
from ..flags import INPUT_FLAGS, Flags, with_flags
from ..output.console import CANNOT_DO, FOUND_FAULT, print_json, progress_bar

_SIDE = "A model, or an .npz recorded on a device or from PyTorch."
_CANDIDATE = f"{_SIDE} Without one, a decoder's steps are held against one pass."


@with_flags(
    *INPUT_FLAGS,
    "shape",
    "tolerance",
    "steps",
    "all",
    precision="What the candidate computes in, or was recorded in. Default: declared.",
    backend="For the candidate: simulator, onnxruntime, tensorflow, openvino[:DEVICE].",
    device="What a recording is from. Myriad's get the marks of mvNCCheck.",
)
def compare(
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE", help=_SIDE, readable=False)],
    flags: Flags,
    candidate: Annotated[
        Path | None, typer.Argument(metavar="CANDIDATE", help=_CANDIDATE, readable=False)
    ] = None,
    report: options.HtmlReport = None,
    strict: options.Strict = False,
    output_format: options.OutputFormat = "text",
) -> None:
    """Tell whether two models agree, and find the layer where they diverge."""
    from ...analyzers.comparing import blamed_path, compare_files
    from ...model.files.destinations import REPORT_SUFFIXES, check_output
    from ..input_files import input_files
    from ..output.comparison.report import print_comparison
    from ..output.findings import is_failure

    config = flags.configure(blamed_path(reference, candidate))
    if report:
        check_output(report, REPORT_SUFFIXES, input_files(config, reference, candidate))
    with progress_bar("Comparing") as show:
        result = compare_files(reference, candidate, config, show)
    if report:
        from ..output.html import write_comparison_report

        write_comparison_report(report, result.comparison, result.findings)
    if output_format == "json":
        print_json(result.to_json())
    else:
        print_comparison(result, config)
    if result.verdict == "agree":
        raise typer.Exit(FOUND_FAULT if is_failure(result.findings, strict) else 0)
    raise typer.Exit(FOUND_FAULT if result.verdict == "differ" else CANNOT_DO)

"""Upgrades or cuts a model. An upgrade is written only after a run has checked it."""

from __future__ import annotations

import tempfile
from pathlib import Path

from ..model.cut import cut
from ..model.formats import load
from ..model.problems import IrlensError
from ..model.saving import check_destination, save_new
from ..model.upgrade import upgrade
from .inputs import prepare_inputs
from .messages import ExportRequest, ExportResult, Report
from .verification import compare_models


def export(request: ExportRequest, report: Report) -> ExportResult:
    model, out = request.model.read(), Path(request.out)
    check_destination(model, out)
    is_cut = bool(request.start or request.end)
    result = cut(model, request.start, request.end) if is_cut else upgrade(model)
    text, verdict = result.xml.encode(errors="replace"), None
    if request.inputs.files:
        prepare_inputs(model, request.inputs)
    if not is_cut:
        try:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                trial = Path(folder, "upgraded.xml")
                save_new(model, trial, text, result.write_weights)
                verdict = compare_models(model, load(trial), request.inputs, None, report)
        except OSError as error:
            raise IrlensError(f"cannot write a temporary copy: {error.strerror}") from None
        if verdict.status == "failed":
            return ExportResult(None, result.notes, verdict)
    save_new(model, out, text, result.write_weights)
    return ExportResult(str(out), result.notes, verdict)

"""Upgrades or cuts a model. An upgrade is kept only after a run has checked it."""

from __future__ import annotations

from pathlib import Path

from ...model.files.saving import write_export
from ...model.formats.ir.export.upgrade import upgrade
from ...model.formats.loading import load
from ..inputs.prepare import prepare_inputs
from ..reduce.cut import cut
from ..worker.protocol import ExportRequest, ExportResult, ReportProgress
from .job import compare_models


def export(request: ExportRequest, report: ReportProgress) -> ExportResult:
    """`request.out` is from `saving.drafting_export`, whose caller puts the files in place."""
    model, draft = request.model.read(), Path(request.out)
    is_cut = bool(request.start or request.end)
    result = cut(model, request.start, request.end, draft) if is_cut else upgrade(model)
    if request.options.has_inputs:
        prepare_inputs(model, request.options)
    write_export(model, result, draft)
    verdict = None if is_cut else compare_models(model, load(draft), request.options, None, report)
    if verdict and verdict.status == "failed":
        draft.unlink()
        return ExportResult(None, result.notes, verdict)
    return ExportResult(request.out, result.notes, verdict)

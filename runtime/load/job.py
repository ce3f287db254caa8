"""The worker's side: one attempt to load a model."""

from __future__ import annotations

import time

from ...model.problems import IrlensError
from ...model.text import plural
from ..backends.registry import find_backend
from ..limits import explain_shortage
from ..worker.protocol import ReportProgress
from .messages import Attempt, LoadRequest


def load(request: LoadRequest, report: ReportProgress) -> Attempt:
    backend = find_backend(request.backend)
    backend.import_engine()
    try:
        model = request.model.read()
        report(0, f"{backend.loader} is loading {plural(len(model.graph.lowered), 'layer')}")
        start = time.monotonic()
        refusal = backend.try_loading(model)
    except MemoryError:
        raise IrlensError(f"it {explain_shortage('use a larger computer')}") from None
    verdict = "loaded" if refusal is None else "refused"
    return Attempt(verdict, refusal or "", time.monotonic() - start)

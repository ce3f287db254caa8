"""The worker's side: one attempt to load a model."""

from __future__ import annotations

from ...model.problems import IrlensError
from ..backends.registry import find_backend
from ..limits import max_memory
from ..worker.protocol import ReportProgress
from .messages import Attempt, LoadRequest


def load(request: LoadRequest, report: ReportProgress) -> Attempt:
    try:
        refusal = find_backend(request.backend).try_loading(request.model.read())
    except MemoryError:
        limit = f"{max_memory() / 2**30:.1f} GB"
        raise IrlensError(f"it needs more memory than the limit of {limit}") from None
    return Attempt("loaded") if refusal is None else Attempt("refused", refusal)

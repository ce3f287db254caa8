"""The parent's side of a profile."""

from __future__ import annotations

from collections.abc import Callable

from ...model.core.model import Model
from ...model.problems import IrlensError
from ..backends.backend import Backend
from ..options import RunOptions
from ..worker.client import WorkerCrash
from ..worker.protocol import ModelSource
from .messages import Profile, ProfileRequest


def profile_model(
    model: Model, options: RunOptions, backend: Backend, call: Callable[[ProfileRequest], Profile]
) -> Profile:
    try:
        return call(ProfileRequest(ModelSource.of(model), options, str(backend)))
    except WorkerCrash as crash:
        raise IrlensError(
            f"{backend.loader} crashes ({crash.cause}) on the model; `irlens reduce` finds the "
            "layers that cause it"
        ) from None

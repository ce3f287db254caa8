"""The requests that ask the worker to verify a fix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .inputs import InputOptions
from .messages import ModelSource, Request, RunRequest, RunResult, message
from .verdict import Verdict


@message
@dataclass(frozen=True)
class NumericTrial(Request["TrialResult"]):
    """A run of a model with a numeric fix, to be held against the original in f32."""

    before: ModelSource
    after: RunRequest


@message
@dataclass(frozen=True)
class TrialResult:
    run: RunResult
    error: float | None
    """The worst relative L2 difference of an output; None if all the original's hold NaN."""


@message
@dataclass(frozen=True)
class Probe:
    """A tensor to compare at another batch, and where its samples lie."""

    layer_id: str
    port: int
    axis: int | None
    """None where only the run can tell."""
    outer: int = 1


@message
@dataclass(frozen=True)
class BatchTrial:
    model: ModelSource
    input_axes: dict[str, int]
    """The batch axis of each input that has one, by layer id."""
    probes: Sequence[Probe]


@message
@dataclass(frozen=True)
class VerifyRequest(Request[Verdict]):
    before: ModelSource
    after: ModelSource
    inputs: InputOptions = field(default_factory=InputOptions)
    batch: BatchTrial | None = None

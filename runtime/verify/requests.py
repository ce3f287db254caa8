"""The requests that ask the worker to verify a fix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..options import RunOptions
from ..worker.protocol import ModelSource, Request, RunRequest, RunResult, message
from .verdict import Verdict

SAMPLES = 3
"""How many runs are joined into one batch."""


@message
@dataclass(frozen=True)
class VerifyPrecisionRequest(Request["VerifyPrecisionResult"]):
    """A run of a model with a numeric fix, to be held against the original in f32."""

    before: ModelSource
    after: RunRequest


@message
@dataclass(frozen=True)
class VerifyPrecisionResult:
    run: RunResult
    error: float | None
    """That of the worst output; None if all the original's hold NaN."""
    fault: str | None = None
    """The worst output that passes its tolerance, and by how much."""
    real: Verdict | None = None
    """What the real engine makes of the changed model; None where there is none."""


@message
@dataclass(frozen=True)
class Probe:
    """A tensor to compare at another batch, and where its samples lie."""

    layer_id: str
    port: int
    axis: int | None = None
    """None where only the run can tell."""
    outer: int = 1
    kind: Literal["rows", "shared", "list"] = "rows"
    """A row for each sample; the same for all, as anchors are; or one list, as detections are."""


@message
@dataclass(frozen=True)
class BatchPlan:
    model: ModelSource
    """The changed model with the inputs of the other batch."""
    input_axes: dict[str, int]
    """The batch axis of each input that has one, by layer id."""
    probes: Sequence[Probe]
    """Every output of the model, in order, and then any other tensors."""
    size: int | None = None
    """The model's batch; None if it is open."""
    is_required: bool = True
    """Whether the user asked for another batch, and not only for the fixes."""
    unfollowed: str | None = None
    """The first layer past which the analysis could not follow the batch."""
    unfollowed_inputs: Sequence[str] = ()
    """The ids of the inputs that lead to such layers."""
    untried: str | None = None
    """Why `model` is not the one that will be written, if it is not."""


@message
@dataclass(frozen=True)
class VerifyRequest(Request[Verdict]):
    before: ModelSource
    after: ModelSource
    options: RunOptions = field(default_factory=RunOptions)
    batch: BatchPlan | None = None
    may_differ: bool = False
    """Whether the change does not claim to keep the outputs."""
    may_crash_original: bool = False
    """Whether to keep the original away from the real engine, and compare with its simulation."""


@message
@dataclass(frozen=True)
class VerifySizesRequest(Request[Verdict]):
    """`after` must be `before` at the `traced` shapes, and must work at those that are `tried`."""

    before: ModelSource
    after: ModelSource
    options: RunOptions
    traced: Mapping[str, Sequence[int]]
    tried: Sequence[Mapping[str, Sequence[int]]]
    may_differ: bool = False

"""What a comparison is asked, and what it answers: plain data that rules turn into findings."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from ...model.edit.packing import PackedEdits
from ..measures import Metrics
from ..options import RunOptions
from ..quantization.messages import QuantizationResult
from ..run.statistics import Statistics
from ..worker.protocol import ModelSource, Request, RunResult, message
from .steps.messages import StepsResult

PairStatus: TypeAlias = Literal["agrees", "rounding", "undone", "inherited", "diverges", "differs"]
"""`undone` is a difference that later layers take back; `differs` is one that was not traced."""

Cause: TypeAlias = Literal[
    "layout",
    "channel-order",
    "mean",
    "scale",
    "mean-and-scale",
    "padding-side",
    "pool-padding",
    "rounding-mode",
    "resize-mode",
    "attribute",
    "weights",
    "length",
    "cache",
    "swapped-outputs",
    "missing-output",
    "missing-layers",
    "extra-layers",
    "int64-overflow",
    "quantization",
    "rounding",
    "device",
]

CompareVerdict: TypeAlias = Literal["agree", "differ", "inconclusive"]


def is_recording(path: str) -> bool:
    return path.lower().endswith(".npz")


@message
@dataclass(frozen=True)
class CompareSetup:
    """What it takes to compare another version of the candidate in the same way."""

    reference: str = ""
    """The path of a model, or of a recorded `.npz`. Empty if a model is checked alone."""
    options: RunOptions = field(default_factory=RunOptions)
    recording: str | None = None
    """The path of a recorded candidate."""
    is_signed: bool = False
    """Whether generated floats are spread around 0, as normalized data is, and not from 0 up."""
    is_on_real_engine: bool = False
    """Whether the candidate's outputs come from the engine that it is deployed on, as it stands."""
    are_steps_chosen: bool = False
    """If not, a model with a cache runs for enough steps to show a fault in it."""
    ranks_quantizers: bool = True
    """If not, they are ranked only where an output fails and they may be why."""
    all_inputs: RunOptions | None = None
    """The options as they were given, once `options` stand for one input of a folder."""


@message
@dataclass(frozen=True)
class CompareRequest(Request["Comparison"]):
    setup: CompareSetup
    model: ModelSource | None
    """The model to blame: the candidate, or the reference of a recording. None if there is none."""


@message
@dataclass(frozen=True)
class PairedTensor:
    """One side of a pair."""

    key: str | None
    """The `Layer.key` of the layer that gives it; None in a recording."""
    name: str
    """The layer's name, or the array's in a recording."""
    port: int
    statistics: Statistics


message(Metrics)


@message
@dataclass(frozen=True)
class Mark:
    """One of mvNCCheck's four figures, in percent. `value` is None where it is not finite."""

    name: str
    value: float | None
    limit: float
    passed: bool


@message
@dataclass(frozen=True)
class OutputMarks:
    reference_top: Sequence[tuple[int, float | None]]
    candidate_top: Sequence[tuple[int, float | None]]
    """The five largest values with their flat indices, in the layout of the blamed model. Of
    scores for each position of a text, those of the last position, with their classes."""
    marks: Sequence[Mark]
    tokens: Sequence[tuple[int, str]] = ()
    """How those classes read, if they are tokens."""
    is_ranking: bool = True
    """False for features and maps, whose largest values say nothing."""


@message
@dataclass(frozen=True)
class OutputResult:
    """How one output stands to the reference's."""

    name: str
    error: float | None
    """By the measure that fits it; None where the shapes, or the places of NaN and Inf, differ."""
    tolerance: float | None
    """None where the error is more than the narrow formats cause in a simulation."""
    passed: bool
    description: str


@message
@dataclass(frozen=True)
class Pair:
    reference: PairedTensor
    candidate: PairedTensor
    depth: int
    """The longest way from an input, in layers."""
    evidence: str
    """Why the two are taken for the same tensor, such as "mapping" or "equal values"."""
    status: PairStatus
    metrics: Metrics | None
    """None if the shapes do not fit."""
    own_error: float | None = None
    """What is left of the relative error when the layers are given the other side's inputs."""
    is_transposed: bool = False
    output: OutputMarks | None = None
    """For a model's outputs."""

    @property
    def error(self) -> float:
        """The relative error; infinite where shapes or NaN differ, or the reference is all zero."""
        metrics = self.metrics
        if metrics is None or metrics.mismatched:
            return math.inf
        if metrics.relative_l2 is None:
            return math.inf if metrics.max_difference else 0.0
        return metrics.relative_l2


@message
@dataclass(frozen=True)
class Divergence:
    key: str | None
    """The `Layer.key` of the layer to blame; None for a lost output, and between recordings."""
    layer: str
    cause: Cause | None
    message: str
    seen_at: str | None = None
    """The key of the layer whose output shows the difference."""
    agreed_at: Sequence[str] = ()
    """The keys of the last layers before it that both sides have."""
    fix_title: str = ""
    edits: PackedEdits = ()
    """Empty unless making them was seen to remove the difference."""
    module: str | None = None
    """The path of the recorded PyTorch module whose output shows the difference."""

    def to_json(self) -> dict[str, Any]:
        module = {"module": self.module} if self.module else {}
        return {"layer": self.layer, "cause": self.cause, **module}

    @property
    def is_rounding(self) -> bool:
        """Whether the number formats are the cause, which depends much on the input."""
        return self.cause in ("rounding", "quantization")


@message
@dataclass(frozen=True)
class Comparison:
    """Keys of blame are the candidate's, or the reference's if the candidate is a recording."""

    reference: str
    candidate: str
    """What each side is and how it ran, such as "model.xml (simulated in f16)"."""
    pairs: Sequence[Pair]
    """In the order in which they are computed."""
    divergences: Sequence[Divergence]
    verdict: CompareVerdict
    summary: str
    outputs: Sequence[OutputResult]
    unpaired_reference: Sequence[str] = ()
    unpaired_candidate: Sequence[str] = ()
    notes: Sequence[str] = ()
    run: RunResult | None = None
    """The blamed model's simulation, for the rules about precision and NaN."""
    setup: CompareSetup = field(default_factory=CompareSetup)
    quantization: QuantizationResult | None = None
    step: int = 1
    """The one that `pairs` and `outputs` are of, from 1."""
    steps: StepsResult = field(default_factory=StepsResult)

    @cached_property
    def by_key(self) -> dict[str, list[Pair]]:
        found: dict[str, list[Pair]] = {}
        for pair in self.pairs:
            if (key := pair.candidate.key or pair.reference.key) is not None:
                found.setdefault(key, []).append(pair)
        return found

    def to_json(self) -> dict[str, Any]:
        blamed = [each.to_json() for each in self.divergences]
        unpaired = {"reference": self.unpaired_reference, "candidate": self.unpaired_candidate}
        quantizers = self.quantization.quantizers if self.quantization else ()
        return {
            "reference": self.reference,
            "candidate": self.candidate,
            "first_divergence": next(iter(blamed), None),
            "divergences": blamed,
            "verdict": self.verdict,
            "summary": self.summary,
            "outputs": [dataclasses.asdict(output) for output in self.outputs],
            "quantizers": [each.to_json() for each in quantizers],
            "step": self.step,
            **self.steps.to_json(),
            "notes": list(self.notes),
            "pairs": [dataclasses.asdict(pair) for pair in self.pairs],
            "unpaired": {side: list(names) for side, names in unpaired.items()},
        }

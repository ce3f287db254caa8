"""What the search asks of the worker, and what it learns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..options import Precision, RunOptions
from ..worker.protocol import ModelSource, Request, message

INPUTS_FILE, EXPECTED_FILE = "inputs.npz", "expected.npz"


@message
@dataclass(frozen=True)
class CaptureRequest(Request["Capture"]):
    """Runs the whole model layer by layer, and leaves its tensors in `folder`."""

    model: ModelSource
    options: RunOptions
    folder: str
    reference: str | None = None
    """A backend, or the path of a model or a recording."""
    only_inputs: bool = False
    timeout: float | None = None


@message
@dataclass(frozen=True)
class Capture:
    origin: str = ""
    """Where the tensors come from, such as "the simulator"."""
    number_format: str = "f32"
    """The coarsest that may stand between them and an engine's."""
    failure: str | None = None
    """Why the run stopped before the outputs."""
    suspects: Sequence[str] = ()
    """The keys of the layers at which the model is known to diverge from its reference."""
    notes: Sequence[str] = ()


@message
@dataclass(frozen=True)
class TrialRequest(Request["Trial"]):
    """Runs a model on the inputs in `folder`, and holds it against what is expected there."""

    model: ModelSource
    backend: str
    precision: Precision
    folder: str
    expected: Mapping[str, int]
    """The number of the output that each array stands for."""
    number_format: str
    tolerance: float | None
    """None leaves it to the number formats."""
    final: Sequence[int]
    """The numbers of the outputs that the whole model has too."""
    timeout: float | None = None


@message
@dataclass(frozen=True)
class Trial:
    verdict: Literal["passed", "refused", "crashed", "hung", "differs", "failed"]
    """A test command has `failed`; an engine has `refused` to load or to run the model."""
    detail: str = ""
    error: float = 0.0
    tolerance: float = 0.0
    limits: Mapping[str, tuple[int, float]] = field(default_factory=dict)
    """For each output that differs: its number, and a difference that no right result reaches."""


@message
@dataclass(frozen=True)
class EngineRequest(Request["EngineFacts"]):
    model: ModelSource
    backend: str
    precision: Precision


@message
@dataclass(frozen=True)
class EngineFacts:
    version: str
    script: str
    """See `Backend.script`."""

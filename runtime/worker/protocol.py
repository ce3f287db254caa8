"""The messages between a program and its worker process, and their msgpack encoding."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

import msgpack

from ...model.core.model import Model
from ...model.formats.loading import read_document
from ..backends.registry import find_backend
from ..decoding.generation import Generation
from ..numerics.observations import Observation
from ..options import RunOptions
from ..run.metrics import COSTS, Metric
from ..run.session import LayerResult
from ..run.statistics import Statistics
from ..verify.verdict import Verdict

ReportProgress = Callable[[float, str], None]
"""Is told what share of a job is done, and what comes next."""

Answer = TypeVar("Answer")
_T = TypeVar("_T", bound=type)
_TYPES: dict[str, type] = {
    kind.__name__: kind
    for kind in (RunOptions, Generation, LayerResult, Metric, Observation, Statistics, Verdict)
}
_TYPE_KEY = "\0type"


class Request(Generic[Answer]):
    """A job for the worker, and the type of what comes back."""

    timeout: float | None = None
    """The worker is stopped this many seconds after the job first reports progress, as 0."""


def message(kind: _T) -> _T:
    """Lets a dataclass travel between the processes."""
    _TYPES[kind.__name__] = kind
    return kind


@message
@dataclass(frozen=True)
class ModelSource:
    """A model as it is in memory, which need not be what is on the disk."""

    path: str | None
    content: str | bytes
    appended: bytes = b""

    @staticmethod
    def of(model: Model) -> ModelSource:
        path = str(model.path) if model.path else None
        return ModelSource(path, model.document.content, model.weights.appended)

    def read(self) -> Model:
        path = Path(self.path) if self.path else None
        document = read_document(self.content, path)
        assert document is not None
        return Model(path, document, document.open_weights(path).extended(self.appended))


@message
@dataclass(frozen=True)
class RunRequest(Request["RunResult"]):
    model: ModelSource
    options: RunOptions = field(default_factory=RunOptions)
    save: str | None = None


@message
@dataclass(frozen=True)
class RunResult:
    layers: Sequence[LayerResult]
    backend: str
    failure: str | None = None
    """Why the run stopped early; `layers` then holds those that it reached."""
    observations: Sequence[Observation] = ()
    options: RunOptions = field(default_factory=RunOptions)
    input_count: int = 1
    """How many sets of inputs the statistics pool."""
    used_precision: str | None = None
    """What a device says that it computed in."""
    notes: Sequence[str] = ()
    """What irlens chose for the inputs, and the wrong outputs that no finding explains."""
    metrics: Sequence[Metric] = COSTS
    """What each layer may have a value for."""
    step: int = 1
    """The one that `layers` show, from 1."""
    generated: Sequence[Generation] = ()
    """What a decoder gave for each input."""
    stopped_at: str | None = None
    """The key of the layer that caused the `failure`."""

    @property
    def method(self) -> str:
        """How the values came about, such as "simulated in f16"."""
        return find_backend(self.backend).describe(self.options.precision, self.used_precision)

    @property
    def is_from_device(self) -> bool:
        return find_backend(self.backend).is_device

    @cached_property
    def by_key(self) -> dict[str, LayerResult]:
        return {layer.key: layer for layer in self.layers}

    def to_json(self) -> dict[str, Any]:
        layers = [_layer_json(layer, self.metrics) for layer in self.layers]
        generations = [each.to_json() for each in self.generated]
        return {
            "backend": self.backend,
            "precision": self.options.precision,
            "used_precision": self.used_precision,
            "inputs": self.input_count,
            "steps": self.options.steps,
            "step": self.step,
            "generated": next(iter(generations), None),
            "generations": generations,
            "notes": list(self.notes),
            "layers": layers,
        }


@message
@dataclass(frozen=True)
class ExportRequest(Request["ExportResult"]):
    """An upgrade; or, with `start` or `end`, a cut."""

    model: ModelSource
    out: str
    options: RunOptions = field(default_factory=RunOptions)
    start: Sequence[str] = ()
    end: Sequence[str] = ()


@message
@dataclass(frozen=True)
class ExportResult:
    written: str | None
    notes: Sequence[str]
    verdict: Verdict | None

    def describe(self) -> list[str]:
        outcome = f"Wrote {self.written}." if self.written else "Nothing was written."
        return [*self.notes, *([str(self.verdict)] if self.verdict else []), outcome]

    def to_json(self) -> dict[str, Any]:
        verdict = self.verdict
        return {
            "written": self.written,
            "notes": list(self.notes),
            "verified": verdict is not None and verdict.status == "verified",
            "verification": verdict and vars(verdict),
        }


@message
@dataclass(frozen=True)
class Progress:
    fraction: float
    message: str


@message
@dataclass(frozen=True)
class Refusal:
    message: str


def send(stream: IO[bytes], content: object) -> None:
    packer = msgpack.Packer(default=_encode, unicode_errors="surrogatepass")
    stream.write(packer.pack(content))
    stream.flush()


def receive(stream: IO[bytes]) -> Iterator[Any]:
    """The messages on an unbuffered stream, until it ends."""
    return msgpack.Unpacker(
        stream,
        read_size=1 << 16,
        use_list=False,
        object_hook=_decode,
        unicode_errors="surrogatepass",
        max_buffer_size=0,
    )


def _encode(value: Any) -> dict[str, Any]:
    fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return {_TYPE_KEY: type(value).__name__, **fields}


def _decode(fields: dict[str, Any]) -> Any:
    return _TYPES[fields.pop(_TYPE_KEY)](**fields) if _TYPE_KEY in fields else fields


def _layer_json(layer: LayerResult, metrics: Sequence[Metric]) -> dict[str, Any]:
    values = {each.name: layer.metric(each.name) for each in metrics}
    outputs = [dict(vars(output)) for output in layer.outputs]
    found = {"name": layer.name, "type": layer.type, **values, "outputs": outputs}
    steps = [{k: v for k, v in vars(each).items() if k != "shape"} for each in layer.all_steps]
    return found | {"all_steps": steps} if steps else found

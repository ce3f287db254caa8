"""The parent's side: it outlives an engine's crash or hang, and so it leads the search."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.formats.part import Part, exits
from ...model.problems import IrlensError
from ..backends.backend import Backend
from ..worker.client import WorkerCrash, WorkerTimeout
from ..worker.protocol import ModelSource
from .bisection import growth_order, shortest_failing
from .messages import Attempt, LoadRequest, LoadResult

Call: TypeAlias = Callable[[LoadRequest], Attempt]

BASE_SECONDS = 30
SECONDS_PER_LAYER = 0.02
SECONDS_PER_GIGABYTE = 120
_MAX_SHARE_BEFORE_HANG = 0.25
"""Of the time limit. If the part before a layer takes longer, the model may only be slow."""
_WORD = re.compile(r"""[^\s'"()<>\[\],]+""")
_INCIDENTAL = re.compile(r"\(\w+::.*\) -> \([^()]*\)|[\[{][-\d?.,\s]*[\]}]|\d+")
_MAX_COMPARED = 200
"""Characters. A long message is cut short, at a place that its numbers decide."""
_QUOTED = re.compile(r"""'([^']+)'|"([^"]+)"|\(([^()]+)\)""")


def load_and_blame(model: Model, backend: Backend, call: Call) -> LoadResult:
    """Raises `IrlensError` if the engine gave no verdict, as for want of weights or memory."""
    try:
        return _Search(model, backend, call).result()
    except IrlensError as error:
        name = model.path or "the model"
        reason = str(error).removeprefix("cannot run the model: ")
        raise IrlensError(f"cannot try {name} on {backend.title}: {reason}") from None


def attempt_loading(source: ModelSource, backend: Backend, timeout: float, call: Call) -> Attempt:
    try:
        return call(LoadRequest(source, str(backend), timeout))
    except WorkerCrash as crash:
        return Attempt("crashed", crash.cause)
    except WorkerTimeout:
        return Attempt("hung", f"{timeout:.0f} s")


class _Search:
    def __init__(self, model: Model, backend: Backend, call: Call) -> None:
        self._model, self._backend, self._call = model, backend, call
        self._timeout = backend.patience * seconds_allowed(model)
        self._whole = self._attempt(ModelSource.of(model))
        self._parts: dict[int, Attempt] = {}
        """By the number of layers in the part."""

    def result(self) -> LoadResult:
        model, whole, name = self._model, self._whole, str(self._backend)
        if whole.verdict == "loaded" or not model.format.is_current:
            return LoadResult(name, whole)
        order, length = growth_order(model.graph), None
        if model.format.can_excerpt(model):
            guesses = (
                layer.outermost.position for layer in named_layers(whole.detail, model.layers())
            )
            length = shortest_failing(order, self._probe, guesses)
        self._ensure_not_just_slow(length)
        if length is None:
            quoted = _quoted(whole, model.layers())
            return LoadResult(name, whole, quoted[0].key if len(quoted) == 1 else None)
        attempt = self._parts[length]
        if length == 0 and attempt.verdict == "crashed":
            raise IrlensError(f"it crashes ({attempt.detail}) even without any of the layers")
        if length == 0:
            return LoadResult(name, attempt, needs_no_layer=True)
        return LoadResult(name, attempt, self._narrowed(order[length - 1], attempt).key)

    def _narrowed(self, position: int, attempt: Attempt) -> Layer:
        """A body is not cut, and an engine may look at a constant only once a layer uses it."""
        layer = self._model.top.layer(position)
        inner = (e for e in self._model.layers() if e.view.owner and e.outermost == layer)
        closer = _quoted(attempt, inner)
        if not closer and layer.source.type not in attempt.detail:
            closer = named_layers(
                attempt.detail, {e for e in layer.producers if e and not e.source.inputs}
            )
        return closer[0] if len(closer) == 1 else layer

    def _probe(self, positions: Sequence[int]) -> bool | None:
        model, kept = self._model, frozenset(positions)
        path, content = model.format.excerpt(model, Part(kept, exits(model.graph, kept)))
        source = ModelSource(str(path) if path else None, content, self._model.weights.appended)
        attempt = self._parts[len(positions)] = self._attempt(source)
        if attempt.verdict == "loaded":
            return False
        kinds = {failure_kind(each.verdict, each.detail) for each in (attempt, self._whole)}
        return True if len(kinds) == 1 else None

    def _attempt(self, source: ModelSource) -> Attempt:
        return attempt_loading(source, self._backend, self._timeout, self._call)

    def _ensure_not_just_slow(self, length: int | None) -> None:
        """A time limit alone shows no fault: one layer has to make the difference."""
        if self._whole.verdict != "hung":
            return
        if not length or self._parts[length - 1].seconds > _MAX_SHARE_BEFORE_HANG * self._timeout:
            raise IrlensError(
                f"it had not finished after {self._whole.detail}, and no one layer is the cause; "
                "try again when the computer is less busy"
            )


def seconds_allowed(model: Model) -> float:
    files = filter(None, (model.path, *model.document.data_files()))
    size = model.weights.size + sum(file.stat().st_size for file in files if file.is_file())
    layers = sum(len(view.graph.lowered) for view in model.views)
    return BASE_SECONDS + SECONDS_PER_LAYER * layers + SECONDS_PER_GIGABYTE * size / 2**30


def failure_kind(verdict: str, detail: str) -> tuple[str, str]:
    """What stays the same when a model is cut. Numbers, later lines and inputs do not."""
    if verdict != "refused":
        return verdict, ""
    return verdict, _INCIDENTAL.sub("", detail.partition("\n")[0])[:_MAX_COMPARED]


def named_layers(words: str, layers: Iterable[Layer]) -> list[Layer]:
    """The layers that an engine may mean. It also makes up names, which can be another's."""
    names = {word.rstrip(".:") for word in _WORD.findall(words)}
    named = [layer for layer in layers if layer.name in names and layer.source.outputs]
    return sorted(named, key=lambda layer: layer.source.type not in words)


def _quoted(attempt: Attempt, layers: Iterable[Layer]) -> list[Layer]:
    """The layers that the engine names in quotes or brackets, and whose type it names too."""
    names = {"".join(groups) for groups in _QUOTED.findall(attempt.detail)}
    return [
        e
        for e in named_layers(attempt.detail, layers)
        if e.name in names and e.source.type in attempt.detail
    ]

"""Finds the layer at which wrong dims start, and the failures that only follow from it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ...model.core.dims import UNKNOWN, differ, format_shape, product, same
from ...model.core.graph import Layer, Lowered, View
from ...model.core.model import Model
from ...model.core.tensor import TensorInfo
from ...model.edit.rewiring import source_of
from ...model.ops.movement.reshaping import ShapeOf
from ...model.problems import BlobProblem, Part, ShapeProblem
from ..engine.report import Note
from ..rules.head.heads import find_misfits
from .suspect_layers import SuspectLayers
from .unused_outputs import UnusedOutputs

_ELEMENT_PRESERVING = ("reshape", "transpose", "squeeze", "unsqueeze")


@dataclass(eq=False)
class DimsConflict:
    """Connected layers whose declared dims contradict the inferred ones."""

    origin: Layer
    layers: list[Layer] = field(default_factory=list)
    """Those with a stale port, producers first."""
    failures: list[Layer] = field(default_factory=list)
    """Those that would work with their declared inputs, and do not with the real ones."""
    rival: Layer | None = None
    """A producer that may as well be the wrong one: nothing in the file tells which."""

    def proves_failure(self, obeys_declared_dims: bool) -> bool:
        """Dims that were only assumed prove nothing about an engine that ignores them."""
        origin = self.origin
        # A layer that fails on inputs which were inferred has assumed only its outputs.
        is_fed_surely = not any(each and each.lowered.is_assumed for each in origin.producers)
        is_sure = not origin.lowered.is_assumed or (origin in self.failures and is_fed_surely)
        return bool(self.failures) and (obeys_declared_dims or is_sure)


class _Votes(NamedTuple):
    """What the users of one output declare for it."""

    users: int
    does_one_agree: bool
    do_all_disagree: bool


class RootCauses:
    def __init__(
        self,
        model: Model,
        suspects: SuspectLayers,
        unused: UnusedOutputs,
        misplaced: Collection[Layer],
    ) -> None:
        """`misplaced` are the constants that read the bytes of others."""
        self._inference = model.inference
        self._unused = unused
        self._region_of: dict[Layer, DimsConflict] = {}
        self._region_behind: dict[Layer, DimsConflict | None] = {}
        self._votes: dict[tuple[Layer, int], _Votes] = {}
        self._started: list[DimsConflict] = []
        self.guilty: list[Layer] = []
        """The layers with a problem of their own."""
        self._misplaced = {
            layer: DimsConflict(layer) for layer in misplaced if _has_known_values(layer)
        }
        for view in model.views:
            for layer in _suspects(view, suspects):
                self._examine(layer)
        self.misfits = find_misfits(model, self.guilty)
        """The detector heads whose channels do not fit, whether or not their shape rule fails."""
        # A layer that fails has its own finding, which explains the dims around it too.
        guilty = {*self.guilty, *self.misfits}
        self.regions = [
            region
            for region in dict.fromkeys(self._started)
            if region.origin not in guilty and not region.origin.source.read_problems
        ]
        self.misled = {
            constant: list(dict.fromkeys([*region.failures, *region.layers]))
            for constant, region in self._misplaced.items()
        }
        """For each misplaced constant, the layers whose shapes go wrong with its numbers."""

    @cached_property
    def suspected_of_typo(self) -> set[Layer]:
        """The layers whose dims a typo may have changed. A new input shape is taken as meant."""
        return {
            layer
            for region in self.regions
            if region.origin.position not in region.origin.view.graph.inputs
            for layer in (region.origin, *region.layers, *region.failures)
        }

    def describe_start(self, region: DimsConflict) -> tuple[str, Note]:
        """What is wrong where a region starts, and a link to the port that says so."""
        origin, lowered = region.origin, region.origin.lowered
        if lowered.stale_outputs and not lowered.stale_inputs:
            index = lowered.stale_outputs[0]
            port = origin.source.outputs[index]
            real = format_shape(lowered.outputs[index].shape)
            declared = format_shape(port.declared.shape)
            note = Note(origin, f"declares {declared} here", Part("output", port.id))
            return f"its output is {real}, but its port declares {declared}", note
        uses = [(origin, index) for index in lowered.stale_inputs] or origin.consumers()
        user, index = next((user, at) for user, at in uses if at in user.lowered.stale_inputs)
        port, producer = user.source.inputs[index], user.producers[index]
        real = format_shape(user.lowered.inputs[index].shape)
        declared = format_shape(port.declared.shape)
        if user == origin and producer:
            text = f"it gets {real} from '{producer.name}', but its input declares {declared}"
            if user.view.graph.has_result_layers and (
                meant := self._unused.nearest_for(user, port)
            ):
                text += f", as '{meant.name}' gives, which nothing uses"
            return text, Note(producer, f"gives {real}")
        note = Note(user, f"declares {declared} here", Part("input", port.id))
        return f"its output is {real}, but '{user.name}' declares {declared} for it", note

    def _examine(self, layer: Layer) -> None:
        lowered = layer.lowered
        inherited = self._inherited(layer)
        suspect_inputs = {*inherited, *lowered.stale_inputs}
        as_declared = (
            self._with_declared_inputs(lowered, suspect_inputs) if suspect_inputs else None
        )
        is_victim = (
            isinstance(lowered.problem, ShapeProblem | BlobProblem)
            and as_declared is not None
            and as_declared.problem is None
        )
        if lowered.problem and not is_victim:
            self.guilty.append(layer)
            return
        region = next(iter(inherited.values()), None) or self._start(layer, as_declared)
        self._region_of[layer] = region
        if lowered.stale_inputs or lowered.stale_outputs:
            region.layers.append(layer)
        if is_victim:
            region.failures.append(layer)

    def _inherited(self, layer: Layer) -> dict[int, DimsConflict]:
        """For each input that comes out of a region, that region."""
        found, has_regions = {}, bool(self._started or self._misplaced)
        for index, source in enumerate(layer.view.graph.sources[layer.position]):
            if source is None:
                continue
            producer = layer.view.layer(source.layer)
            region = self._region_of.get(producer)
            is_stale = source.port in producer.lowered.stale_outputs
            if not (region and (is_stale or index in layer.lowered.stale_inputs)):
                region = self._through_values(producer) if has_regions else None
            if region:
                found[index] = region
        return found

    def _through_values(self, layer: Layer) -> DimsConflict | None:
        """The region whose shapes or numbers a shape computation reads, though its dims agree."""
        known, pending, seen = self._region_behind, [layer], {layer}
        while pending:
            current = pending.pop()
            if not _has_known_values(current):
                continue
            measured = self._region_of.get(current) if current.node(ShapeOf) else None
            if region := self._misplaced.get(current) or measured or known.get(current):
                known[layer] = region
                return region
            if current not in known:
                fresh = {producer for producer in current.producers if producer} - seen
                seen |= fresh
                pending += sorted(fresh, key=lambda producer: producer.position)
        known.update(dict.fromkeys(seen))
        return None

    def _start(self, layer: Layer, as_declared: Lowered | None) -> DimsConflict:
        """Opens a region here, or at the producer if that is the one that changed."""
        lowered = layer.lowered
        producer = layer.producers[lowered.stale_inputs[0]] if lowered.stale_inputs else None
        region = DimsConflict(layer)
        if producer and as_declared and not as_declared.problem and not as_declared.stale_outputs:
            is_guilty = self._is_producer_wrong(producer, layer)
            if is_guilty:
                region = self._region_of.setdefault(producer, DimsConflict(producer))
            elif is_guilty is None:
                region.rival = producer
        self._started.append(region)
        return region

    def _is_producer_wrong(self, producer: Layer, layer: Layer) -> bool | None:
        """Each of the two agrees with itself, but not with the other. None if it is a tie."""
        lowered = layer.lowered
        index = lowered.stale_inputs[0]
        output = producer, source_of(layer, index).port
        if output not in self._votes:
            self._votes[output] = _count_votes(*output)
        votes = self._votes[output]
        # A mistyped edge leaves the right producer unused, and the wrong one with its own users.
        if votes.does_one_agree or self._unused.nearest_for(layer, layer.source.inputs[index]):
            return False
        if lowered.problem or (votes.users > 1 and votes.do_all_disagree) or _is_echoed(layer):
            return True
        if not self._states_its_own_dims(producer) or votes.users > 1:
            return False
        if lowered.stale_outputs:
            return True
        if producer.source.inputs and producer.source.type.lower() in _ELEMENT_PRESERVING:
            shapes = producer.lowered.inputs[0].shape, producer.lowered.outputs[0].shape
            before, after = (UNKNOWN if shape is None else product(shape) for shape in shapes)
            if differ(before, after) or same(before, after):
                return differ(before, after)
        return None

    def _states_its_own_dims(self, layer: Layer) -> bool:
        is_source = not layer.source.inputs and not layer.source.blobs
        return layer.lowered.is_assumed or (
            is_source and self._inference.dialect.obeys_declared_dims
        )

    def _with_declared_inputs(self, lowered: Lowered, indices: Collection[int]) -> Lowered:
        inputs = tuple(
            TensorInfo(info.dtype, port.declared.shape) if index in indices else info
            for index, (port, info) in enumerate(zip(lowered.source.inputs, lowered.inputs))
        )
        return self._inference.lower(lowered.source, inputs)


def _suspects(view: View, suspects: SuspectLayers) -> list[Layer]:
    odd = ((at, view.graph.lowered[at]) for at in suspects.positions(view))
    found = {at for at, low in odd if low.problem or low.stale_inputs or low.stale_outputs}
    return [view.layer(at) for at in view.graph.wiring.order if at in found] if found else []


def _has_known_values(layer: Layer) -> bool:
    """Whether shape rules see the layer's numbers."""
    return any(output.values is not None for output in layer.lowered.outputs)


def _count_votes(producer: Layer, port: int) -> _Votes:
    uses = producer.consumers(port)
    return _Votes(
        len(uses),
        any(_agrees(user, index) for user, index in uses),
        all(index in user.lowered.stale_inputs for user, index in uses),
    )


def _agrees(user: Layer, index: int) -> bool:
    lowered = user.lowered
    is_stated = user.source.inputs[index].declared.shape is not None
    return is_stated and not (lowered.problem or lowered.stale_inputs or lowered.stale_outputs)


def _is_echoed(layer: Layer) -> bool:
    """Whether the layers after this one still declare what it declares: they are all outdated."""
    uses = [use for port in layer.lowered.stale_outputs for use in layer.consumers(port)]
    return bool(uses) and all(index in user.lowered.stale_inputs for user, index in uses)

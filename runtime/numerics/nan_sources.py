"""Follows NaN and Inf through a run, from the layer that first gives them to the outputs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import is_
from typing import NamedTuple

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Lowered, Output
from ...model.ops.data.boundary import Constant, Parameter
from ...model.ops.data.state import Assign, ReadValue
from ...model.ops.traits import Trait
from ..backends.computed import Computed
from ..run.statistics import Statistics, summarize
from .observations import Kind
from .weights import Victim, find_victim

_MOVING = Trait.MOVES | Trait.SELECTS | Trait.REPEATS | Trait.JOINS


@dataclass(eq=False)
class NanSource:
    """A layer that gives NaN or Inf without having been given them."""

    kind: Kind
    layer: Layer
    output: Statistics
    operands: tuple[Statistics, ...] = ()
    peak: float = 0.0
    source: Layer | None = None
    is_mask: bool = False
    """An infinite constant, or -Inf in an input, is meant to be until a layer makes NaN of it."""
    victim: Victim | None = None
    """For a constant that holds weights, a layer that computes with them."""
    nan_at: Layer | None = None
    """The first layer to make NaN of its Inf."""
    hiders: dict[Layer, None] = field(default_factory=dict)
    """The layers that took its values and gave finite ones."""
    escapes: bool = False
    """Whether its values reach the end of the run."""


class _Taint(NamedTuple):
    """Where the NaN and the Inf of one tensor come from."""

    nan: frozenset[NanSource] = frozenset()
    inf: frozenset[NanSource] = frozenset()


_CLEAN = _Taint()


class NanSources:
    """Is shown every layer of a run, in order."""

    def __init__(self) -> None:
        self._nan_sources: dict[tuple[Layer, Kind], NanSource] = {}
        self._taints: dict[tuple[Layer, int], _Taint] = {}
        self._moves: dict[Lowered, bool] = {}
        self._carried: dict[Layer | None, _Taint] = {}
        """What has left the bodies of a layer; under None, what has been stored as state."""

    @property
    def nan_sources(self) -> list[NanSource]:
        return list(self._nan_sources.values())

    def see(self, computed: Computed) -> None:
        layer = computed.layer
        if not computed.rounded_inputs and self._hands_on_sound_values(computed):
            for port in range(len(computed.outputs)) if self._taints else ():
                self._taints.pop((layer, port), None)
            return
        arriving = _merged([self._arriving(layer), self._overflowing_inputs(computed)])
        if any(arriving) and layer.node(Assign):
            self._carry(None, arriving)
        is_clean = True
        for port, array in enumerate(computed.outputs):
            is_handed_on = not any(arriving) and any(array is each for each in computed.inputs)
            if is_handed_on or is_finite(array):
                self._taints.pop((layer, port), None)
                continue
            is_clean = False
            taint = self._taints[layer, port] = self._taint(computed, port, arriving)
            if layer.view.owner and (layer.position, port) in layer.view.graph.outputs:
                self._carry(layer.view.owner, taint)
        is_boundary = any(arriving) and (layer.lowered.bodies or layer.node(Parameter))
        if is_clean and computed.outputs and not is_boundary:
            for nan_source in arriving.nan | arriving.inf:
                nan_source.hiders[layer] = None

    def _hands_on_sound_values(self, computed: Computed) -> bool:
        """Half of a transformer's layers only move values, and need not be looked at."""
        layer = computed.layer
        if (moves := self._moves.get(layer.lowered)) is None:
            moves = self._moves[layer.lowered] = bool(layer.lowered.nodes) and all(
                node.op.traits & _MOVING for node in layer.lowered.nodes
            )
        is_exact = computed.unrounded and all(map(is_, computed.outputs, computed.unrounded))
        return bool(moves and is_exact) and not any(self._arriving(layer))

    def finish(self, outputs: Iterable[tuple[Layer, int]]) -> None:
        """Takes the tensors at which the run ended."""
        for taint in filter(None, map(self._taints.get, outputs)):
            for nan_source in taint.nan | taint.inf:
                nan_source.escapes = True

    def _arriving(self, layer: Layer) -> _Taint:
        if not self._nan_sources:
            return _CLEAN
        view = layer.view
        sources: Iterable[Output] = filter(None, view.graph.sources[layer.position])
        taints = [self._taints.get((view.layer(at), port)) for at, port in sources]
        taints.append(self._carried.get(layer))
        if view.owner and layer.node(Parameter):
            taints.append(self._arriving(view.owner))
        if layer.node(ReadValue):
            taints.append(self._carried.get(None))
        return _merged(taints)

    def _carry(self, holder: Layer | None, taint: _Taint) -> None:
        self._carried[holder] = _merged([self._carried.get(holder), taint])

    def _overflowing_inputs(self, computed: Computed) -> _Taint:
        """What fitted the f32 layer that gave it, but not this one."""
        if not computed.rounded_inputs:
            return _CLEAN
        layer, nan_sources = computed.layer, []
        for index in computed.rounded_inputs:
            source, array = layer.view.graph.sources[layer.position][index], computed.inputs[index]
            producer = source and layer.view.layer(source.layer)
            if not producer or not source or (producer, source.port) in self._taints:
                continue
            if not is_finite(array):
                kind, at = ("constant", producer) if producer.is_constant else ("overflow", layer)
                nan_sources.append(
                    self._add(NanSource(kind, at, summarize(array), is_mask=at != layer))
                )
        return _Taint(inf=frozenset(nan_sources))

    def _taint(self, computed: Computed, port: int, arriving: _Taint) -> _Taint:
        array, (nans, infs) = computed.outputs[port], arriving
        has_nan, has_inf = bool(np.isnan(array).any()), bool(np.isinf(array).any())
        faults = frozenset(nan_source for nan_source in infs if not nan_source.is_mask)
        if has_nan and not nans:
            for nan_source in faults or infs:
                nan_source.nan_at = nan_source.nan_at or computed.layer
            source = min(
                (nan_source.layer for nan_source in infs), key=lambda at: at.key, default=None
            )
            nans = faults or frozenset([self._start(computed, port, source, is_overflow=False)])
        if has_inf and not faults and not arriving.nan:
            exact = computed.unrounded[port] if computed.unrounded else array
            is_overflow = np.count_nonzero(np.isinf(exact)) < np.count_nonzero(np.isinf(array))
            if not has_nan and (is_overflow or not infs):
                infs |= {self._start(computed, port, None, is_overflow=bool(is_overflow))}
            elif not infs:
                infs = nans
        return _Taint(nans if has_nan else frozenset(), (infs or nans) if has_inf else frozenset())

    def _start(
        self, computed: Computed, port: int, source: Layer | None, *, is_overflow: bool
    ) -> NanSource:
        layer = computed.layer
        kind: Kind = "given" if layer.is_constant or not layer.source.inputs else "undefined"
        if is_overflow:
            kind = "constant" if layer.is_constant else "overflow"
        if (layer, kind) in self._nan_sources:
            return self._nan_sources[layer, kind]
        operands = tuple(map(summarize, computed.inputs))
        peak = furthest((computed.unrounded or computed.outputs)[port])
        array = computed.outputs[port]
        output = summarize(array)
        is_given = layer.is_constant or (kind == "given" and not np.isposinf(array).any())
        node = layer.node(Constant) if kind == "given" else None
        victim = find_victim(layer, node, array) if node else None
        is_mask = is_given and not (output.nan or victim)
        return self._add(NanSource(kind, layer, output, operands, peak, source, is_mask, victim))

    def _add(self, nan_source: NanSource) -> NanSource:
        return self._nan_sources.setdefault((nan_source.layer, nan_source.kind), nan_source)


def is_finite(array: Array) -> bool:
    # A sum of squares is the quicker test, though large finite values fail it too.
    is_plain = array.dtype == np.float32 and array.flags.c_contiguous
    if is_plain and math.isfinite(np.vdot(array, array)):
        return True
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())


def furthest(array: Array) -> float:
    """The finite value of the largest magnitude."""
    if array.dtype.kind != "f" or not array.size:
        return 0.0
    ends = float(array.min()), float(array.max())
    return (
        max(ends, key=abs) if all(map(math.isfinite, ends)) else furthest(array[np.isfinite(array)])
    )


def _merged(taints: Iterable[_Taint | None]) -> _Taint:
    result = _CLEAN
    for taint in taints:
        if taint and any(taint):
            result = _Taint(result.nan | taint.nan, result.inf | taint.inf)
    return result

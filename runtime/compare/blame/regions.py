"""Reruns the layers between two paired tensors on the other side's inputs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import cached_property

from ....model.core.dtypes import Array
from ....model.core.graph import Layer, Output
from ....model.core.model import Model
from ....model.problems import IrlensError
from ...backends.registry import create_runner
from ..pairing.pairs import Pairing, TensorLink
from ..sides import upstream


class Region:
    """`trusted` has the links at which the other side's tensor may stand in for the own."""

    def __init__(
        self, pairing: Pairing, link: TensorLink, trusted: Mapping[Output, TensorLink]
    ) -> None:
        assert pairing.own.model is not None
        self.pairing, self.link, self.side = pairing, link, pairing.own
        self.model = pairing.own.model

        def is_entry(tensor: Output) -> bool:
            return tensor in trusted and len(self.side.layer(tensor).source.outputs) == 1

        reached, entries = upstream(self.side, [link.own], is_entry)
        self.entries = [trusted[tensor] for tensor in entries]
        self.tensors = [t for t in self.side.tensors if t in reached or t in entries]
        """What enters the region, and what it computes, in order."""
        inner = (t for t in self.tensors if t in reached and not self.side.is_input(t))
        self.layers = list(dict.fromkeys(map(self.side.layer, inner)))
        self._layer_set = set(self.layers)
        self.fixed: TensorLink | None = None
        """The link with its proven fault taken out, which settles how its sides align."""
        self._given = dict(self.side.inputs)
        for entry in self.entries:
            dtype = self.side.tensors[entry.own].dtype
            self._given[entry.own.layer] = pairing.counterpart(entry).astype(dtype, copy=False)

    @cached_property
    def values(self) -> dict[Output, Array]:
        """Empty if the region cannot run on the other side's tensors."""
        arrays = _infer(self.model, self._given, self.tensors)
        return dict(zip(self.tensors, arrays or ()))

    @cached_property
    def own(self) -> TensorLink:
        """The link as it is when the region inherits no error."""
        return self.judged(self.values[self.link.own]) if self.values else self.link

    def judged(self, array: Array) -> TensorLink:
        link = self.link
        return self.pairing.link(link.own, link.other, link.basis, array)

    def rerun(self, replaced: Mapping[int, Array]) -> Array | None:
        """The region's result with other values for some of its layers; None if it fails."""
        arrays = _infer(self.model, self._given | dict(replaced), [self.link.own])
        return arrays[0] if arrays else None

    def rerun_in(self, changed: Model) -> Array | None:
        """The region's result in an edited model. A removed layer is stood for by its input."""
        ids, positions = self.model.graph.wiring.ids, changed.graph.wiring.position
        given = {positions[ids[at]]: a for at, a in self._given.items() if ids[at] in positions}
        target = self.link.own
        while ids[target.layer] not in positions:
            target = self.side.sources(target.layer)[0]
        arrays = _infer(changed, given, [Output(positions[ids[target.layer]], target.port)])
        return arrays[0] if arrays else None

    def error_of(self, array: Array | None) -> float:
        return math.inf if array is None else self.judged(array).error

    def uses(self, tensor: Output) -> list[tuple[Layer, int]]:
        """The region's layers that take a tensor, each with the input at which it does."""
        uses = self.side.layer(tensor).consumers(tensor.port)
        return [use for use in uses if use[0] in self._layer_set]

    @cached_property
    def other_tensors(self) -> list[Output]:
        """What the other model computes over the same stretch, in order; none in a recording."""
        other, entries = self.pairing.other, {entry.other for entry in self.entries}
        reached, _ = upstream(other, [self.link.other], entries.__contains__)
        return [t for t in other.tensors if t in reached and other.model and not other.is_input(t)]

    @property
    def other_layers(self) -> list[Layer]:
        return list(dict.fromkeys(map(self.pairing.other.layer, self.other_tensors)))


def _infer(
    model: Model, given: Mapping[int, Array], outputs: Iterable[Output]
) -> list[Array] | None:
    try:
        return create_runner(model, "f32").infer(model.top, given, list(outputs))
    except IrlensError:
        return None

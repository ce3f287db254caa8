"""Runs the batch analysis on a whole model, and gives its blockers with their fixes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ..core.graph import Layer, View
from ..core.model import Model
from ..core.traversal import reach
from ..edit.edits import Apply, Edit, Existing
from .inputs import batched_inputs, with_batch
from .nodes import DETECTORS
from .steps import BatchFix, Blocker, item_of
from .sweep import Sweep
from .tensors import Batched, other_batch


class Stretch(NamedTuple):
    """The layers that work without the batch axis, from those that drop it on."""

    fixes: list[tuple[Layer, BatchFix]]
    obstacle: Layer | None
    """A layer that cannot be given the axis."""
    outputs: list[Layer]
    """The model's outputs that would gain it."""
    keeps_numbers: bool
    """Whether the model's outputs stay as they are at the present batch."""


class BatchFlow:
    def __init__(self, model: Model, previous: BatchFlow | None = None) -> None:
        self._top = top = model.top
        self.input_axes, self.declared = batched_inputs(model.inputs)
        self.present = self.declared if isinstance(self.declared, int) else 1
        ranks = (top.layer(position).lowered.outputs[0].rank for position in self.input_axes)
        self.is_surely_batch = self.present == 1 or max(ranks) > 2
        """The rows of a matrix may be anything, and a model may well work across them."""
        supplied = {
            position: with_batch(top.layer(position), axis, other_batch(self.present))
            for position, axis in self.input_axes.items()
        }
        earlier = previous and previous._sweep
        self._sweep = Sweep(model.inference, model.graph, supplied, self.present, earlier)
        self._stretches: dict[int, Stretch] = {}

    @cached_property
    def blockers(self) -> list[tuple[Layer, Blocker]]:
        found = []
        for position, step in self._sweep.blocked:
            if step.blocker:
                found.append((self._top.layer(position), step.blocker))
            for way, blocker in step.inner:
                layer = self._top.layer(position)
                for name, inner in way:
                    layer = View(layer.lowered.bodies[name], layer, name).layer(inner)
                # A body cannot see the model's input, from which the batch would be taken.
                fix = blocker.fix if blocker.kind == "reshape" else None
                is_plain = fix is not None and not fix.adds_layers
                found.append((layer, blocker if is_plain else blocker._replace(fix=None)))
        return found

    @property
    def unfollowed(self) -> list[Layer]:
        """The layers past which the batch cannot be followed, although nothing is proven wrong."""
        return [
            layer
            for layer in self._ends
            if not _is_detector(layer) or any(user.source.outputs for user, _ in layer.consumers())
        ]

    @property
    def detectors(self) -> list[Layer]:
        """The layers that the batch reaches and that give one list for all samples."""
        return list(filter(_is_detector, self._ends))

    @cached_property
    def _ends(self) -> list[Layer]:
        return [
            self._top.layer(position)
            for position, step in enumerate(self._sweep.steps if self.input_axes else ())
            if not (step.outputs is not None or step.blocker) and self._sweep.is_reached(position)
        ]

    def outputs(self, position: int) -> tuple[Batched, ...] | None:
        """A layer's outputs at another batch; None where that cannot be followed."""
        return self._sweep.steps[position].outputs

    def stretch(self, layer: Layer) -> Stretch | None:
        """For a layer that drops the batch axis: all that has to change with it."""
        outputs = None if layer.view.owner else self.outputs(layer.position)
        if not outputs or layer.position not in outputs[0].dropped_at:
            return None
        if layer.position not in self._stretches:
            positions = self._stretch_around(layer.position)
            self._stretches.update(dict.fromkeys(positions, self._stretch_of(positions)))
        return self._stretches[layer.position]

    def edits(self, fixes: Sequence[tuple[Layer, BatchFix]]) -> list[Edit]:
        position, axis = next(iter(self.input_axes.items()))
        count = item_of(Apply("ShapeOf", [Existing(self._top.layer(position))]), axis)
        return [edit for layer, fix in fixes for edit in fix.edits(layer, count)]

    def _stretch_around(self, start: int) -> list[int]:
        """The layers that are joined to this one by tensors without the batch axis."""
        graph = self._top.graph

        def joined(position: int) -> list[int]:
            producers = [source.layer for source in graph.sources[position] if source]
            consumers = graph.wiring.consumers[position] if self._lacks_axis(position) else ()
            return [*filter(self._lacks_axis, producers), *consumers]

        return sorted(reach([start], joined))

    def _stretch_of(self, positions: Sequence[int]) -> Stretch:
        fixes, obstacles, outputs = [], [], []
        for layer in map(self._top.layer, positions):
            step = self._sweep.steps[layer.position]
            if fix := step.lift or (step.blocker and step.blocker.fix):
                fixes.append((layer, fix))
            if step.outputs is None or (step.blocker and not step.blocker.fix):
                obstacles.append(layer)
            if layer.position in self._output_layers and self._lacks_axis(layer.position):
                outputs.append(layer)
        keeps_numbers = not outputs and all(fix.keeps_numbers for _, fix in fixes)
        return Stretch(fixes, obstacles[0] if obstacles else None, outputs, keeps_numbers)

    @cached_property
    def _output_layers(self) -> set[int]:
        return {output.layer for output in self._top.graph.outputs}

    def _lacks_axis(self, position: int) -> bool:
        return any(each.dropped_at for each in self.outputs(position) or ())


def _is_detector(layer: Layer) -> bool:
    return any(isinstance(node.op, DETECTORS) for node in layer.lowered.nodes)

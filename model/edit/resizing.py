"""Gives a model's inputs other shapes, and updates the dims that the file declares."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..core.dims import OpenDim, Shape
from ..core.graph import Layer, Lowered
from ..core.model import Model
from ..core.tensor import shapes_conflict
from ..ops.movement.reshaping import Reshape
from ..problems import ShapeProblem
from .edits import DeclareDims, Edit, SetInputShape, SetReshapeTarget

# A declared dim stands in for one that is not inferred, so a refreshed one can uncover the next.
_MAX_REFRESHES = 8


class Resized(NamedTuple):
    model: Model
    retargeted: list[str]
    """The names of the Reshapes that had the old size in their targets."""


def resize(model: Model, shapes: Mapping[int, Shape], *, retarget: bool = False) -> Resized:
    """`shapes` is keyed by the positions of input layers."""
    layers = {model.top.layer(position): shape for position, shape in shapes.items()}
    after = model.edited([SetInputShape(*each) for each in layers.items() if _is_news(*each)])
    retargeted = []
    reshapes = set(model.graph.positions_of(Reshape) if retarget else ())
    for old in (model.top.layer(at) for at in model.graph.wiring.order if at in reshapes):
        layer = after.find(old.key)
        if layer and (shape := _scaled_result(old, layer)):
            after = after.edited([SetReshapeTarget(layer, shape, shape)])
            retargeted.append(layer.name)
    return Resized(with_fresh_dims(after), retargeted)


def with_fresh_dims(model: Model, *, stale_only: bool = False) -> Model:
    """Unless `stale_only`, a number also gives way where the inferred dim is open."""
    is_outdated = shapes_conflict if stale_only else _differs
    for _ in range(_MAX_REFRESHES if model.format.declares_dims else 0):
        edits = [edit for layer in model.layers() for edit in _refreshed(layer, is_outdated)]
        if not edits:
            break
        model = model.edited(edits)
    return model


def refreshing(layer: Layer, lowered: Lowered) -> list[DeclareDims]:
    """The edits that give a layer's stale ports the dims that they have in `lowered`."""
    return [
        *(DeclareDims(layer, False, at, lowered.inputs[at].dims) for at in lowered.stale_inputs),
        *(DeclareDims(layer, True, at, lowered.outputs[at].dims) for at in lowered.stale_outputs),
    ]


def with_refreshing(model: Model, edits: Sequence[Edit], layers: Iterable[Layer]) -> list[Edit]:
    """The edits, and new dims for the ports of `layers` that are stale after them."""
    after = model.edited(edits)
    pairs = ((layer, after.find(layer.key)) for layer in layers)
    return [*edits, *(edit for old, new in pairs if new for edit in refreshing(old, new.lowered))]


def _is_news(layer: Layer, shape: Shape) -> bool:
    return _differs(layer.lowered.outputs[0].shape, shape)


def _differs(written: Shape | None, shape: Shape) -> bool:
    def sizes(dims: Shape) -> list[int | None]:
        return [None if isinstance(dim, OpenDim) else dim for dim in dims]

    return written is None or sizes(written) != sizes(shape)


def _refreshed(layer: Layer, is_outdated: Callable[[Shape, Shape], bool]) -> Iterator[DeclareDims]:
    source, lowered = layer.source, layer.lowered
    for is_output, ports, infos in (
        (False, source.inputs, lowered.inputs),
        (True, source.outputs, lowered.outputs),
    ):
        for index, (port, info) in enumerate(zip(ports, infos)):
            declared = port.declared.shape
            if (
                declared is not None
                and info.shape is not None
                and is_outdated(declared, info.shape)
            ):
                yield DeclareDims(layer, is_output, index, info.shape)


def _scaled_result(old: Layer, new: Layer) -> tuple[int, ...] | None:
    """What a Reshape should give now, if it does not: the same axes joined and split as before."""
    if old.source.type.lower() != "reshape" or old.lowered.results is None:
        return None
    infos = (old.lowered.inputs[0], old.lowered.outputs[0], new.lowered.inputs[0])
    before, result, now = (info.static_shape for info in infos)
    if not (before and result and now) or before == now or len(before) != len(now):
        return None
    shape = list(result)
    for taken, given in _groups(before, result):
        size = math.prod(now[taken])
        wide = [axis for axis in range(len(result))[given] if result[axis] != 1]
        if size != math.prod(before[taken]):
            if len(wide) != 1:
                return None
            shape[wide[0]] = size
    fails = isinstance(new.lowered.problem, ShapeProblem)
    is_wrong = fails or shapes_conflict(new.lowered.outputs[0].shape, tuple(shape))
    return tuple(shape) if is_wrong and math.prod(shape) == math.prod(now) else None


def _groups(a: Sequence[int], b: Sequence[int]) -> Iterator[tuple[slice, slice]]:
    """The shortest runs of axes in the two shapes that hold the same elements."""
    ends = {math.prod(b[:end]): end for end in range(len(b), 0, -1)}
    start_a = start_b = 0
    for end in range(1, len(a) + 1):
        if ends.get(math.prod(a[:end]), 0) > start_b:
            end_b = ends[math.prod(a[:end])]
            yield slice(start_a, end), slice(start_b, end_b)
            start_a, start_b = end, end_b

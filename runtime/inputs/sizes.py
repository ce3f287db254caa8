"""Chooses sizes for the open dims of a model's inputs, such that the inputs fit together."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from ...model.core.dims import Dim, OpenDim, Shape, bounds, is_anonymous
from ...model.core.dtypes import is_float
from ...model.core.graph import Layer, Node
from ...model.core.model import Model
from ...model.problems import IrlensError
from .roles import Kind, Role

_LENGTH = 8
_LONGER = (32, 128, 512, 2048, 16000)
_FRAMES = 128
_SAMPLES = 16000
_IMAGE_SIDE = 224
_CHANNEL_COUNTS = (1, 3, 4)
_PER_TOKEN = (Kind.INDICES, Kind.POSITIONS, Kind.MASK)
_SOUND = re.compile(r"audio|wav|speech|signal|input_values")
_SPECTRUM = re.compile(r"mel|spec|input_features")
# The sizes of a decoder: the new tokens, those in its cache, and both, which its mask covers.
_NEW, _PAST, _TOTAL = "length", "past", "total"

Sizes = tuple[int, ...]


def choose_shapes(
    model: Model, roles: Mapping[Layer, Role], known: Mapping[Layer, Sizes]
) -> dict[Layer, Sizes]:
    """A shape for every input. Those in `known` are kept, and the others follow them."""
    usual = _shapes_for(model, roles, known, _LENGTH)
    if usual == _shapes_for(model, roles, known, _LONGER[0]) or _fits(model, usual):
        return usual
    # A signal has to be longer than the windows and the padding that are applied to it.
    longer = (_shapes_for(model, roles, known, length) for length in _LONGER)
    return next((shapes for shapes in longer if _fits(model, shapes)), usual)


def _fits(model: Model, shapes: Mapping[Layer, Sizes]) -> bool:
    """Whether no layer fails with these input shapes that did not fail with the open ones."""
    supplied = {
        layer.source.id: layer.lowered.outputs[0].with_shape(shape)
        for layer, shape in shapes.items()
    }
    graph = model.inference.graph(model.graph.scope, supplied)
    return not any(
        new.problem and not old.problem for old, new in zip(model.graph.lowered, graph.lowered)
    )


def _shapes_for(
    model: Model, roles: Mapping[Layer, Role], known: Mapping[Layer, Sizes], length: int
) -> dict[Layer, Sizes]:
    """`length` is for float data that is neither an image nor known to be sound."""
    groups = _Groups()
    shapes = {layer: _declared(layer) for layer in roles if layer not in known}
    if all(isinstance(dim, int) for shape in shapes.values() for dim in shape):
        return {**known, **{layer: layer.lowered.outputs[0].static_shape or () for layer in shapes}}
    shapes = {layer: shapes.get(layer) or layer.lowered.outputs[0].shape or () for layer in roles}
    keys = {
        (layer, axis): (layer, axis) if isinstance(dim, int) or is_anonymous(dim) else dim
        for layer, shape in shapes.items()
        for axis, dim in enumerate(shape)
    }
    for (layer, axis), key in keys.items():
        groups.confine(key, known[layer][axis] if layer in known else shapes[layer][axis])
    _join_by_use(model, groups, set(keys.values()))

    has_cache = any(_is_cache(roles[layer], shape) for layer, shape in shapes.items())
    leading = {keys[layer, 0] for layer, shape in shapes.items() if len(shape) > 1}
    for layer, axis in sorted(keys, key=lambda place: place[0] not in known):
        role, shape, key = roles[layer], shapes[layer], keys[layer, axis]
        # A size that the graph demands of one input says nothing about the others.
        is_free = isinstance(shape[axis], OpenDim) and (layer in known or groups.size(key) is None)
        # A recurrent state is [layers, batch, size]: its second axis is no length.
        if axis and key in leading:
            continue
        if is_free or (len(shape) == 2 and role.kind in _PER_TOKEN):
            groups.join(key, _meaning(role, shape, axis, has_cache))
    if has_cache:
        _balance_cache(groups)
    return {
        layer: known.get(layer)
        or tuple(
            groups.settle(keys[layer, axis], usual)
            for axis, usual in enumerate(_usual_shape(layer, roles[layer], shape, length))
        )
        for layer, shape in shapes.items()
    }


@dataclass
class _Range:
    low: float = 0
    high: float = float("inf")


class _Groups:
    """Sets of dims that get one size. A demand that contradicts an earlier one is dropped."""

    def __init__(self) -> None:
        self._ranges: dict[Hashable, _Range] = {}

    def confine(self, key: Hashable, dim: Dim) -> bool:
        allowed, (low, high) = self._ranges.setdefault(key, _Range()), bounds(dim)
        low, high = max(low, allowed.low), min(high, allowed.high)
        if low <= high:
            allowed.low, allowed.high = low, high
        return low <= high

    def join(self, one: Hashable, other: Hashable) -> None:
        old = self._ranges.setdefault(other, _Range())
        if self.confine(one, OpenDim(old.low, old.high)):
            self._ranges |= {k: self._ranges[one] for k, r in self._ranges.items() if r is old}

    def size(self, key: Hashable) -> int | None:
        allowed = self._ranges.get(key, _Range())
        return int(allowed.low) if allowed.low == allowed.high else None

    def settle(self, key: Hashable, usual: int) -> int:
        allowed = self._ranges.setdefault(key, _Range())
        allowed.low = allowed.high = min(max(usual, allowed.low), allowed.high)
        return int(allowed.low)


def _declared(layer: Layer) -> Shape:
    shape = layer.lowered.outputs[0].shape
    if shape is None:
        raise IrlensError(
            f"input '{layer.name}' has no fixed rank; set one with --shape {layer.name}=1,3,224,224"
        )
    return shape


def _join_by_use(model: Model, groups: _Groups, keys: set[Hashable]) -> None:
    for node in (node for layer in model.layers() for node in layer.lowered.nodes):
        for pair in _equal_dims(node):
            for one, other in (pair, pair[::-1]):
                if one in keys and other in keys:
                    groups.join(one, other)
                elif one in keys and isinstance(other, int):
                    groups.confine(one, other)


def _equal_dims(node: Node) -> Iterator[tuple[Dim, Dim]]:
    """The pairs of dims that a node needs to be equal."""
    op, shapes = node.op, [value.info.shape for value in node.inputs]
    if len(shapes) < 2 or not (first := shapes[0]) or not (second := shapes[1]):
        return
    if "auto_broadcast" in op.fields():
        yield from (pair for pair in zip(first[::-1], second[::-1]) if 1 not in pair)
    elif op.name == "Concat":
        joined = getattr(op, "axis", 0) % len(first)
        for shape in shapes[1:]:
            yield from (pair for at, pair in enumerate(zip(first, shape or ())) if at != joined)
    elif op.name == "MatMul":
        is_a_turned, is_b_turned = (getattr(op, f"transpose_{side}") for side in "ab")
        yield first[-2:][0 if is_a_turned else -1], second[-2:][-1 if is_b_turned else 0]
    elif op.name == "Convolution":
        yield from zip(first[1:2], second[1:2])
    elif "hidden_size" in op.fields():
        yield first[0], second[0]
        if weights := shapes[-3]:
            yield first[-1], weights[-1]


def _is_cache(role: Role, shape: Shape) -> bool:
    return role.kind is Kind.CACHE and len(shape) > 2


def _meaning(role: Role, shape: Shape, axis: int, has_cache: bool) -> Hashable:
    """Equal for the dims that are likely to be equal, where the graph does not tell."""
    rank = len(shape)
    if rank == 1 and role.kind in (Kind.POSITIONS, Kind.INDICES):
        return _NEW
    if axis == 0:
        return "boxes" if re.search("roi|box", role.name) else "batch"
    if re.search("encoder|cross", role.name):
        return "source length"
    if _is_cache(role, shape):
        return _PAST
    if role.kind is Kind.MASK and axis == rank - 1:
        return _TOTAL if has_cache else _NEW
    if role.kind in (Kind.MASK, Kind.POSITIONS) or (axis == 1 and rank < 4):
        return _NEW if role.kind is not Kind.IMAGE_INFO else "image info"
    return rank, axis


def _balance_cache(groups: _Groups) -> None:
    total, new = groups.size(_TOTAL), groups.size(_NEW)
    past = groups.settle(_PAST, total - new if total and new else 0)
    new = groups.settle(_NEW, total - past if total else _LENGTH)
    groups.settle(_TOTAL, past + new)


def _usual_shape(layer: Layer, role: Role, shape: Shape, length: int) -> Sizes:
    rank, side = len(shape), _IMAGE_SIDE
    dtype = layer.lowered.outputs[0].dtype
    usual: Sizes = (1, *(_LENGTH,) * rank)
    if role.kind is Kind.IMAGE_INFO:
        usual = (1, 3)[-rank:]
    elif role.kind in (Kind.POSITIONS, Kind.INDICES) and rank == 1:
        usual = (_LENGTH,)
    elif role.kind is not Kind.DATA or not (is_float(dtype) or dtype == "u8"):
        pass
    elif rank == 5:
        usual = (1, 3, 2 * _LENGTH, side // 2, side // 2)
    elif rank == 4:
        is_channels_last = shape[3] in _CHANNEL_COUNTS and shape[1] not in _CHANNEL_COUNTS
        usual = (1, side, side, 3) if is_channels_last else (1, 3, side, side)
    elif _SPECTRUM.search(role.name):
        usual = (1, _FRAMES, _FRAMES)
    elif _SOUND.search(role.name):
        usual = (1, 1, _SAMPLES)[-rank:]
    elif rank == 3 and dtype == "u8":
        usual = (side, side, 3)
    else:
        usual = (1, *(length,) * rank)
    return usual[:rank]

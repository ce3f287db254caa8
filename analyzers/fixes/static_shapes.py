"""Gives every input and variable a fixed shape, for a device that takes no open dims."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ...model.batch import BatchFlow
from ...model.core.dims import Dim, OpenDim, Shape, bounds, format_shape, is_anonymous, unnamed
from ...model.core.dtypes import is_float
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.edit.edits import Edit, SetInputShape
from ...model.edit.states import CacheSize, fix_states, has_growing_state, open_states
from ...model.problems import IrlensError
from ...runtime.inputs.roles import Kind, role_of
from ..engine.finding import Fix

# The longest prompt that OpenVINO GenAI allows by default on the NPU.
DEFAULT_CONTEXT = 1024


@dataclass
class StaticPlan:
    model: Model
    shapes: dict[Layer, tuple[int, ...]]
    batch: int
    cache: CacheSize | None

    def edits(self) -> list[Edit]:
        inputs = [SetInputShape(*each) for each in self.shapes.items() if _is_open(each[0])]
        return [*inputs, *fix_states(self.model, inputs, self.batch, self.cache)]

    def describe_cache(self) -> str | None:
        if self.cache is None:
            return None
        return (
            f"The cache now has a fixed length, for a text of {sum(self.cache)} tokens. Feed "
            f"{self.cache.step} at a time, and pad the mask with zeros on the left."
        )


def static_fix(model: Model, flow: BatchFlow) -> Fix | None:
    """None if the user has to choose a size, or a state grows that no mask can hide."""
    try:
        plan = plan_static(model, flow, {}, None)
    except IrlensError:
        return None
    if not has_open_shapes(model) or (has_growing_state(model) and plan.cache is None):
        return None
    shapes = dict.fromkeys(format_shape(s) for layer, s in plan.shapes.items() if _is_open(layer))
    title = f"Give the inputs fixed dims: {', '.join(shapes)}" if shapes else "Fix the state's dims"
    remark = (plan.describe_cache() or "").removesuffix(".")
    return Fix(f"{title}. {remark}" if remark else title, plan.edits, "unsafe")


def has_open_shapes(model: Model) -> bool:
    return any(map(_is_open, model.inputs)) or bool(open_states(model))


def plan_static(
    model: Model, flow: BatchFlow, given: Mapping[int, Shape], batch: int | None
) -> StaticPlan:
    """`given` is keyed by the positions of inputs. Other sizes follow from it, or from bounds."""
    sizes = _Sizes(model, flow, given, batch)
    shapes = {layer: sizes.shape(layer) for layer in model.inputs}
    cache = None
    if has_growing_state(model) and sizes.mask and sizes.tokens:
        length, step = shapes[sizes.mask][-1], shapes[sizes.tokens][1]
        if length <= step:
            raise IrlensError(
                f"expected '{sizes.mask.name}' to be longer than '{sizes.tokens.name}', since it "
                f"also covers the cache; found {length} and {step}. Give it the length of the "
                f"whole text, or leave it out for {DEFAULT_CONTEXT}"
            )
        cache = CacheSize(length - step, step)
    return StaticPlan(model, shapes, sizes.batch, cache)


class _Sizes:
    def __init__(
        self, model: Model, flow: BatchFlow, given: Mapping[int, Shape], batch: int | None
    ) -> None:
        self._given = {model.top.layer(at): shape for at, shape in given.items()}
        self._kinds = kinds = {layer: role_of(model, layer).kind for layer in model.inputs}
        self._batch_axes = {model.top.layer(at): axis for at, axis in flow.input_axes.items()}
        self._batch_axes |= {layer: 0 for layer, kind in kinds.items() if kind is Kind.BEAMS}
        self._grows = has_growing_state(model)
        self._past = next((layer for layer, kind in kinds.items() if kind is Kind.CACHE), None)
        own = (each for each in kinds if kinds[each] is Kind.MASK and "encoder" not in each.name)
        self.mask = next(own, None) if self._grows or self._past else None
        """A decoder's, which covers the past as well as the new tokens."""
        fed = (each for each in kinds if kinds[each] in (Kind.INDICES, Kind.DATA))
        self.tokens = next((each for each in fed if len(_dims(each)) > 1), None)
        batches = [self._given.get(each, _dims(each))[at] for each, at in self._batch_axes.items()]
        limits = (int(high) for dim in batches if (high := bounds(dim)[1]) != math.inf)
        self.batch = batch or min(limits, default=1)

    def shape(self, layer: Layer) -> tuple[int, ...]:
        if layer.lowered.outputs[0].shape is None and layer not in self._given:
            raise IrlensError(f"input '{layer.name}' has no known rank; give it with --shape")
        dims = self._given.get(layer, _dims(layer))
        return tuple(self._size(layer, axis, dim) for axis, dim in enumerate(dims))

    def _size(self, layer: Layer, axis: int, dim: Dim) -> int:
        if isinstance(dim, int):
            return dim
        if self._batch_axes.get(layer) == axis:
            return self.batch
        if isinstance(size := self._given_elsewhere(layer, axis, dim), int):
            return size
        if (high := bounds(dim)[1]) != math.inf:
            return int(high)
        if layer == self.mask and self.tokens and self._past:
            past = zip(_dims(self._past)[1:], self.shape(self._past)[1:])
            return self.shape(self.tokens)[1] + sum(n for old, n in past if old != n)
        if self.mask and self._grows:
            return DEFAULT_CONTEXT if layer == self.mask else 1
        example = ",".join(str(n) if isinstance(n, int) else "SIZE" for n in _dims(layer))
        raise IrlensError(
            f"axis {axis} of '{layer.name}' is open and has no bound, and the device needs a "
            f"fixed size. Add --shape {layer.name}={example}"
        )

    def _given_elsewhere(self, layer: Layer, axis: int, dim: OpenDim) -> Dim | None:
        """From a dim of the same name, or else from an input that goes with this one."""
        if layer == self.mask:
            return None
        others = {each: shape for each, shape in self._given.items() if each != self.mask}
        pairs = (pair for each, shape in others.items() for pair in zip(_dims(each), shape))
        named = (size for old, size in pairs if old == dim and not is_anonymous(dim))
        alike = (shape[axis] for each, shape in others.items() if self._go_together(each, layer))
        return next(named, None) or next(alike, None)

    def _go_together(self, *layers: Layer) -> bool:
        are_tokens = not any(is_float(each.lowered.outputs[0].dtype) for each in layers)
        are_caches = all(self._kinds[each] is Kind.CACHE for each in layers)
        return (are_tokens or are_caches) and len({unnamed(_dims(each)) for each in layers}) == 1


def _dims(layer: Layer) -> Shape:
    return layer.lowered.outputs[0].shape or ()


def _is_open(layer: Layer) -> bool:
    return layer.lowered.outputs[0].static_shape is None

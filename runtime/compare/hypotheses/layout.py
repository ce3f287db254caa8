"""The right values in the wrong order: a Transpose that is missing, spare or wrong."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from ....model.core.dims import format_shape
from ....model.core.dtypes import Array
from ....model.core.graph import Layer, Output
from ....model.edit.edits import Bypass, SetAttribute
from ....model.ops.traits import Trait
from ..blame.regions import Region
from ..pairing.alignment import Axes, all_orders, usual_orders
from .edits import insert_before, replace_by, set_constant, step
from .hypothesis import Hypothesis, ProposedFix, listed

_MAX_AXES_SEARCHED = 4
_Dim = TypeVar("_Dim")


def usual_order(region: Region) -> Iterator[Hypothesis]:
    """Channels first against channels last."""
    return _hypotheses(region, is_thorough=False)


def any_order(region: Region) -> Iterator[Hypothesis]:
    return _hypotheses(region, is_thorough=True)


def _hypotheses(region: Region, *, is_thorough: bool) -> Iterator[Hypothesis]:
    def orders(rank: int) -> list[Axes]:
        usual = usual_orders(rank)
        if not is_thorough:
            return usual
        return all_orders(rank)[len(usual) :] if rank <= _MAX_AXES_SEARCHED else []

    moving = [
        (layer, source, region.values[source], region.values[Output(layer.position, 0)])
        for layer in region.layers
        for source in region.side.sources(layer.position)[:1]
        if source in region.values and len(layer.source.outputs) == 1
    ]
    for layer, _, data, _ in moving:
        if layer.active_ops == {"Transpose"}:
            yield from (_other_order(layer, data, axes) for axes in orders(data.ndim))
    for layer, _, data, result in moving:
        if layer.active_ops and layer.does_only(Trait.RESHAPES):
            for axes in filter(lambda each: _moves(each, data), orders(data.ndim)):
                moved = data.transpose(axes).reshape(result.shape)
                yield _before(layer, data, result, axes)._replace(replaced={layer.position: moved})
            for axes in filter(lambda each: _moves(each, result), orders(result.ndim)):
                for first in usual_orders(data.ndim):
                    yield _around(layer, data, result, first, axes)
    for layer, source, data, result in moving:
        # A dense layer of legacy IR or Caffe flattens by itself.
        flattens = {"Reshape", "MatMul"} <= layer.active_ops
        is_first = layer == region.layers[0] and not layer.does_only(Trait.RESHAPES)
        for axes in orders(data.ndim) if flattens or is_first else ():
            moved = data.transpose(axes)
            if _moves(axes, data) and (flattens or moved.shape == data.shape):
                replaced = {source.layer: moved.reshape(data.shape)}
                yield _before(layer, data, result, axes)._replace(replaced=replaced)
            elif _moves(axes, data):
                yield _reread(layer, source, data, axes)


def _moves(axes: Axes, array: Array) -> bool:
    """Whether the order changes the place of any value."""
    longer = [axis for axis in axes if array.shape[axis] != 1]
    return longer != sorted(longer)


def _other_order(layer: Layer, data: Array, axes: Axes) -> Hypothesis:
    replaced = {layer.position: data.transpose(axes)}
    if axes == tuple(range(data.ndim)):
        fault = "changes the layout where the reference keeps it"
        fixes = [ProposedFix(f"Remove '{layer.name}'", [Bypass(layer)])]
        return Hypothesis("layout", layer, fault, "it is left out", fixes, replaced)
    name = next((each for each in ("order", "perm") if each in layer.source.attributes), None)
    change = (
        SetAttribute(layer, name, listed(axes)) if name else set_constant(layer, 1, np.array(axes))
    )
    fault = "puts the axes in another order than the reference, which scrambles the layout"
    fixes = [ProposedFix(f"Set the order of '{layer.name}' to {listed(axes)}", [change])]
    return Hypothesis("layout", layer, fault, f"its order is {listed(axes)}", fixes, replaced)


def _before(layer: Layer, data: Array, result: Array, axes: Axes) -> Hypothesis:
    title = f"Transpose by {listed(axes)} before '{layer.name}'"
    return Hypothesis(
        "layout",
        layer,
        f"turns {format_shape(data.shape)} into {format_shape(result.shape)} without the "
        "change of axis order that it needs, which scrambles the layout",
        f"its input is transposed by {listed(axes)} first",
        [ProposedFix(title, insert_before([(layer, 0)], step("Transpose", axes)))],
    )


def _reread(layer: Layer, source: Output, data: Array, axes: Axes) -> Hypothesis:
    """The tensor has the dims of one layout and the order of another."""
    shape = _before_transposing(data.shape, axes)
    steps = step("Reshape", shape), step("Transpose", axes)
    way = f"read as {format_shape(shape)} and transposed by {listed(axes)}"
    return Hypothesis(
        "layout",
        layer,
        f"takes {format_shape(data.shape)} with its values in another layout",
        f"its input is {way}",
        [
            ProposedFix(
                f"Have the input of '{layer.name}' {way}", insert_before([(layer, 0)], *steps)
            )
        ],
        {source.layer: data.reshape(shape).transpose(axes)},
    )


def _around(layer: Layer, data: Array, result: Array, first: Axes, last: Axes) -> Hypothesis:
    """The reshape is done in the other layout, and its result is then transposed."""
    shape = _before_transposing(result.shape, last)
    declared = layer.lowered.outputs[0].shape or ()
    is_open = [not isinstance(dim, int) for dim in _before_transposing(declared, last)]
    target = [-1 if is_free else size for size, is_free in zip(shape, is_open)]
    steps = [step("Reshape", target), step("Transpose", last)]
    title = f"reshape to {format_shape(shape)}, then transpose by {listed(last)}"
    if _moves(first, data):
        steps.insert(0, step("Transpose", first))
        title = f"transpose by {listed(first)}, {title}"
    can_be_written = len(target) == len(shape) and sum(is_open) <= 1
    return Hypothesis(
        "layout",
        layer,
        f"reshapes {format_shape(data.shape)} straight to {format_shape(result.shape)} while the "
        "values lie in another axis order, which scrambles the layout",
        f"it is made to {title}",
        [ProposedFix(title.capitalize(), [replace_by(layer, *steps)])] if can_be_written else [],
        {layer.position: data.transpose(first).reshape(shape).transpose(last)},
    )


def _before_transposing(shape: tuple[_Dim, ...], axes: Axes) -> tuple[_Dim, ...]:
    return tuple(shape[axis] for axis in np.argsort(axes)) if shape else ()

"""RGB against BGR, and a mean or a scale that is missing or applied twice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.graph import Layer, Output
from ....model.edit.edits import Bypass
from ....model.ops.traits import Trait
from ..blame.regions import Region
from ..messages import Cause
from ..pairing.alignment import usual_orders
from ..sides import data_sources
from .affine import Affine, fit, solve
from .edits import Step, insert_before, set_constant, step
from .hypothesis import Hypothesis, ProposedFix
from .operands import operands

_COLORS = 3
_MAX_CHANNELS_SOLVED = 4
_MAX_SPARE_LAYERS = 4
_MAX_PLACES = 4
_MAX_NUMBERS_SHOWN = 4
_USUAL_SCALES = (1.0, 1 / 255, 255.0)


def is_preprocessed(region: Region, tensor: Output) -> bool:
    """Whether only element-wise steps and moves lie between an input and the tensor."""
    side = region.side
    while not side.is_input(tensor):
        sources = data_sources(side, tensor.layer)
        if not sources or side.layer(tensor).does(Trait.WEIGHTED):
            return False
        tensor = sources[0]
    return True


def spare_layers(region: Region) -> Iterator[Hypothesis]:
    """Steps that the reference lacks, or that have been put in twice."""
    for first in region.layers:
        run: list[Layer] = []
        layer, sources = first, data_sources(region.side, first.position)
        while len(run) < _MAX_SPARE_LAYERS and _keeps_shape(region, layer):
            run.append(layer)
            data, result = region.values[sources[0]], region.values[Output(layer.position, 0)]
            if described := _describe_spare(run, data, result):
                names = " and ".join(f"'{each.name}'" for each in run)
                fix = ProposedFix(f"Remove {names}", [Bypass(each) for each in run])
                condition = f"{names} {'are' if run[1:] else 'is'} left out"
                cause, fault = described
                yield Hypothesis(cause, first, fault, condition, [fix], {layer.position: data})
            if len(uses := region.uses(Output(layer.position, 0))) != 1:
                break
            layer = uses[0][0]


def _keeps_shape(region: Region, layer: Layer) -> bool:
    sources, result = data_sources(region.side, layer.position), Output(layer.position, 0)
    is_plain = len(sources) == len(layer.source.outputs) == 1 and bool(layer.active_ops)
    return is_plain and region.values[sources[0]].shape == region.values[result].shape


def _describe_spare(run: Sequence[Layer], data: Array, result: Array) -> tuple[Cause, str] | None:
    if any(np.array_equal(np.flip(data, axis), result) for axis in _color_axes(data)):
        return "channel-order", "swaps RGB and BGR, which the reference does not, or not again"
    if not all(layer.does_only(Trait.AFFINE) for layer in run):
        return None
    ops = {op for layer in run for op in layer.active_ops}
    cause = _cause(bool(ops - {"Add", "Subtract"}), bool(ops - {"Multiply", "Divide"}))
    words = cause.replace("-and-", " and a ")
    return cause, f"applies a {words} that the reference does not, or applies it twice"


def channel_orders(region: Region) -> Iterator[Hypothesis]:
    # The latest place comes first: there the weights can take the change, at no cost.
    places = [t for t in _places(region) if _color_axes(region.values[t])]
    for tensor in reversed(places[:_MAX_PLACES]):
        data, uses = region.values[tensor], region.uses(tensor)
        for axis in _color_axes(data):
            layer = uses[0][0]
            swap = step("Gather", [2, 1, 0], axis)
            gathered = insert_before(uses, swap)
            fixes = [ProposedFix(f"Swap the channels before '{layer.name}'", gathered)]
            flipped = [
                set_constant(user, each.slot, each.stored(np.flip(each.array, 1)))
                for user, _ in uses
                for each in operands(region.side, user)
                if each.op == "Convolution" and each.slot is not None
            ]
            if flipped:
                title = f"Reverse the weights of '{layer.name}' along the input channels"
                fixes.insert(0, ProposedFix(title, flipped))
            fault = "expects the channels in the opposite order to the reference: RGB against BGR"
            condition = "its input's channels are reversed"
            replaced = {tensor.layer: np.flip(data, axis)}
            yield Hypothesis("channel-order", layer, fault, condition, fixes, replaced)


def _color_axes(data: Array) -> list[int]:
    axes = (1, data.ndim - 1) if data.ndim > 3 else (0, 1, 2) if data.ndim == 3 else ()
    return [axis for axis in axes if data.shape[axis] == _COLORS]


def _places(region: Region) -> list[Output]:
    """The tensors that the region's layers take, and that a run can replace."""
    single = (t for t in region.tensors if len(region.side.layer(t).source.outputs) == 1)
    return [tensor for tensor in single if region.uses(tensor)]


def input_scalings(region: Region) -> Iterator[Hypothesis]:
    places = [tensor for tensor in _places(region) if is_preprocessed(region, tensor)]
    return _scalings(region, places[::-1])


def inner_scalings(region: Region) -> Iterator[Hypothesis]:
    places = [tensor for tensor in _places(region) if not is_preprocessed(region, tensor)]
    return _scalings(region, places)


def _scalings(region: Region, places: Sequence[Output]) -> Iterator[Hypothesis]:
    places = [tensor for tensor in places if region.values[tensor].dtype.kind == "f"]
    for tensor in places[:_MAX_PLACES]:
        for affine in _seen_in_reference(region, region.values[tensor]):
            yield _scaling(region, tensor, affine)
            yield _scaling(region, tensor, affine.inverse())
    for tensor in places[:_MAX_PLACES] if region.own.alignment else ():
        if affine := _solved(region, tensor):
            yield _scaling(region, tensor, affine)


def _seen_in_reference(region: Region, data: Array) -> Iterator[Affine]:
    """The maps by which the reference's own steps turn `data` into their results."""
    pairing = region.pairing
    for tensor in reversed(region.other_tensors):
        theirs = pairing.other.tensors[tensor]
        if (
            theirs.size == data.size
            and data.ndim
            and pairing.other.layer(tensor).does_only(Trait.AFFINE)
        ):
            moved = (theirs.transpose(axes) for axes in usual_orders(theirs.ndim))
            fitting = (each for each in moved if each.shape == data.shape)
            fits = (fit(data, each, axis) for each in fitting for axis in (1, -1))
            if (affine := next(filter(None, fits), None)) and affine.scale.all():
                yield affine


def _solved(region: Region, tensor: Output) -> Affine | None:
    """Finds a mean and a scale that have been folded into weights, or that nothing shows."""
    data, shape = region.values[tensor], [1] * region.values[tensor].ndim
    axis = min((1, -1), key=lambda each: data.shape[each]) if data.ndim > 2 else None
    if axis is not None and data.shape[axis] <= _MAX_CHANNELS_SOLVED:
        shape[axis] = data.shape[axis]

    def run(array: Array) -> Array | None:
        return region.rerun({tensor.layer: array})

    starts = (Affine(np.full(shape, scale), np.zeros(shape)) for scale in _USUAL_SCALES)
    start = min(starts, key=lambda each: region.error_of(run(each.apply(data))))
    return solve(data, start, run, region.pairing.counterpart(region.own))


def _scaling(region: Region, tensor: Output, found: Affine) -> Hypothesis:
    data, uses = region.values[tensor], region.uses(tensor)
    layer, affine = uses[0][0], found.tidied(data)
    is_scaled, is_shifted = bool((affine.scale != 1).any()), bool(affine.shift.any())
    steps, parts = list[Step](), list[str]()
    if is_shifted:
        parts.append(f"less {_numbers(-affine.shift / affine.scale)}")
    if is_scaled:
        steps.append(step("Multiply", affine.scale))
        if np.abs(affine.scale).max() < 1:
            parts.append(f"divided by {_numbers(1 / affine.scale)}")
        else:
            parts.append(f"multiplied by {_numbers(affine.scale)}")
    if is_shifted:
        steps.append(step("Add", affine.shift))
    cause, way = _cause(is_scaled, is_shifted), ", then ".join(parts)
    edits = insert_before(uses, *steps)
    return Hypothesis(
        cause,
        layer,
        f"works with another {cause.replace('-', ' ')} than the reference: "
        "a step is missing, or is applied twice",
        f"it takes its input {way}",
        [ProposedFix(f"Give '{layer.name}' its input {way}", edits)],
        {tensor.layer: affine.apply(data)},
        [{tensor.layer: 2 * affine.apply(data)}] if is_scaled else [],
    )


def _cause(is_scaled: bool, is_shifted: bool) -> Cause:
    return "mean-and-scale" if is_scaled and is_shifted else "scale" if is_scaled else "mean"


def _numbers(values: Array) -> str:
    texts = [f"{value:.4g}" for value in values.ravel()]
    if len(set(texts)) == 1:
        return texts[0]
    rest = ", ..." if len(texts) > _MAX_NUMBERS_SHOWN else ""
    return f"[{', '.join(texts[:_MAX_NUMBERS_SHOWN])}{rest}]"

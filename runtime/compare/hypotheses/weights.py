"""Tests whether a layer's weights differ from the reference's."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.graph import Output
from ....model.edit.edits import Edit
from ...measures import relative_error
from ..blame.regions import Region
from ..messages import Cause
from ..sides import foldable_after
from .affine import fit
from .edits import set_constant
from .hypothesis import Hypothesis, ProposedFix
from .operands import Operand, operands
from .preprocessing import is_preprocessed

_MAX_LAYERS = 32
_PREPROCESSING: dict[str, Cause] = {
    **dict.fromkeys(("Add", "Subtract"), "mean"),
    **dict.fromkeys(("Multiply", "Divide"), "scale"),
}


def input_constants(region: Region) -> Iterator[Hypothesis]:
    """A mean or a scale with other numbers."""
    return (hypothesis for hypothesis in hypotheses(region) if hypothesis.cause != "weights")


def hypotheses(region: Region) -> Iterator[Hypothesis]:
    """Each constant is replaced by each of the reference's that fits; then several at once."""
    theirs = list(_reference_operands(region))
    differing: list[tuple[Operand, list[Array]]] = []
    for layer in region.layers[:_MAX_LAYERS]:
        for own in operands(region.side, layer):
            options = [array for other in theirs for array in _fitting(own, other)]
            errors = (relative_error(own.array, option) for option in options)
            if own.slot is not None and options and min(errors) > region.pairing.limit / 10:
                differing.append((own, options))
    for own, options in differing:
        yield from (_hypothesis(region, [(own, option)]) for option in options)
    for count in range(2, len(differing) + 1):
        for choice in range(min(max(len(options) for _, options in differing[:count]), 3)):
            chosen = [(own, each[min(choice, len(each) - 1)]) for own, each in differing[:count]]
            yield _hypothesis(region, chosen)


def _fitting(own: Operand, other: Operand) -> Iterator[Array]:
    if own.array.size != other.array.size:
        return
    if own.op == other.op == "MatMul":
        turned = (other.array, other.array.T)
        yield from (array for array in turned if array.shape == own.array.shape)
    elif own.op == other.op:
        yield other.array.reshape(own.array.shape)
    elif {own.op, other.op} == {"Add", "Subtract"}:
        yield -other.array.reshape(own.array.shape)
    elif {own.op, other.op} == {"Multiply", "Divide"}:
        yield 1 / other.array.reshape(own.array.shape)


def _reference_operands(region: Region) -> Iterator[Operand]:
    """Each as it is after a converter has folded a normalization into it, and as it stands."""
    side = region.pairing.other
    for layer in region.other_layers[:_MAX_LAYERS]:
        own, tensor = operands(side, layer), Output(layer.position, 0)
        is_convolution = bool(own) and own[0].op in ("Convolution", "GroupConvolution")
        chain = foldable_after(side, tensor) if is_convolution else []
        for axis in (1, -1) if chain and chain[-1] in region.other_tensors else ():
            affine = fit(side.tensors[tensor], side.tensors[chain[-1]], axis)
            if affine and affine.scale.size == side.tensors[tensor].shape[axis]:
                scale, weights = affine.scale.ravel(), own[0].array
                scaled = weights.reshape(scale.size, -1) * scale[:, None]
                bias = own[1].array.ravel() if own[1:] else 0
                yield own[0]._replace(array=scaled.reshape(weights.shape))
                yield own[0]._replace(op="Add", array=bias * scale + affine.shift.ravel())
        yield from own


def _hypothesis(region: Region, chosen: list[tuple[Operand, Array]]) -> Hypothesis:
    own, wanted = chosen[0]
    layer, edits = own.layer, list[Edit]()
    for each, array in chosen:
        assert each.slot is not None
        edits.append(set_constant(each.layer, each.slot, each.stored(array.astype(np.float32))))
    is_early = not own.is_weighted and is_preprocessed(region, Output(layer.position, 0))
    cause = _PREPROCESSING.get(own.op, "weights") if is_early else "weights"
    noun = "weights" if cause == "weights" else f"values for its {cause}"
    gap = float(np.abs(own.array - wanted).max(initial=0))
    names = " and ".join(dict.fromkeys(f"'{each.layer.name}'" for each, _ in chosen))
    fault = f"has different {noun} than the reference, by up to {gap:.3g}"
    fix = ProposedFix(f"Give {names} the reference's {cause}", edits)
    return Hypothesis(cause, layer, fault, f"the reference's are put into {names}", [fix])

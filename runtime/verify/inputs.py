"""The inputs with which a change is verified, chosen so that a wrong change would show."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ...model.core.dims import bounds
from ...model.core.dtypes import Array
from ...model.core.model import Model
from ..inputs.pixels import channel_axis
from ..inputs.prepare import input_sets, prepare_inputs
from ..inputs.roles import Kind, Role, role_of
from ..options import RunOptions
from .requests import SAMPLES

Sample: TypeAlias = Mapping[int, Array]
"""The inputs of one run, by the position of their layers."""

MAX_FILES = 12
_PIXELS = 255
# Generated numbers lie between 0 and 1. Later rounds try bright pixels, then negative numbers.
_FACTORS = (1, 1, _PIXELS, -1)
_MASKED = -1e4


class Rounds:
    """Each round has one sample; or, for a batch, several that differ in the batched inputs.

    The user's files come first. Rounds past `needed` are for when those showed too little.
    """

    def __init__(self, model: Model, options: RunOptions, axes: Mapping[int, int]) -> None:
        """`axes` has the batch axis of each input that has one; it is empty without a batch."""
        self._model, self._options, self._axes = model, options, axes
        self._given = input_sets(options)[:MAX_FILES] if options.has_inputs else []
        # An input that all rows share may be a switch, of which one round sees one side only.
        generated = 1 if len(axes) == len(model.inputs) else 2
        self.needed = len(self._given) or generated

    def __iter__(self) -> Iterator[list[Sample]]:
        count = SAMPLES if self._axes else 1
        for number, options in enumerate(self._given):
            yield self._filled(prepare_inputs(self._model, options), self._seed(number * count), 1)
        for number, factor in enumerate(_FACTORS):
            seed = self._seed(number * count)
            options = replace(self._options.without_inputs(), seed=seed)
            yield self._filled(
                self._scaled(prepare_inputs(self._model, options), factor), seed, factor
            )

    def _seed(self, offset: int) -> int:
        return self._options.seed + offset

    def _filled(self, first: Sample, seed: int, factor: int) -> list[Sample]:
        model, samples = self._model, [first]
        shapes = {model.top.layer(at).name: array.shape for at, array in first.items()}
        for number in range(1, SAMPLES if self._axes else 0):
            options = replace(self._options.without_inputs(), shapes=shapes, seed=seed + number)
            fresh = self._scaled(prepare_inputs(model, options), factor)
            sample = {at: fresh[at] if at in self._axes else first[at] for at in first}
            for at in self._axes:
                if np.array_equal(sample[at], first[at]):
                    sample[at] = _varied(first[at], role_of(model, model.top.layer(at)), number)
            samples.append(sample)
        return samples

    def _scaled(self, sample: Sample, factor: int) -> Sample:
        def is_scaled(at: int, array: Array) -> bool:
            if factor == 1 or array.dtype.kind != "f":
                return False
            is_dark = channel_axis(array.shape) is not None and array.max(initial=0) <= 1
            role = role_of(self._model, self._model.top.layer(at))
            return role.kind is Kind.DATA and (factor != _PIXELS or bool(is_dark))

        return {at: np.asarray(a * factor) if is_scaled(at, a) else a for at, a in sample.items()}


def joined(
    model: Model, samples: Sequence[Sample], axes: Mapping[int, int], rows: Sequence[int]
) -> Sample:
    """A batch of these `rows`, which are counted through all the samples."""
    batch = dict(samples[0])
    for at, axis in axes.items():
        batch[at] = np.concatenate([sample[at] for sample in samples], axis).take(rows, axis)
        if role_of(model, model.top.layer(at)).kind is Kind.BEAMS:
            # Each row goes on from its own state.
            batch[at] = np.arange(len(rows), dtype=batch[at].dtype)
    return batch


def _varied(array: Array, role: Role, number: int) -> Array:
    """Another valid value for an input that is generated alike for every seed.

    If all rows had the same, a layer that gives each row the first row's would go unseen.
    """
    if role.kind is Kind.LENGTHS:
        return np.maximum(array - number, np.minimum(array, 1))
    if array.ndim < 2 or array.shape[-1] < 2:
        return array
    if role.kind is Kind.POSITIONS:
        return np.roll(array, number, -1)
    varied, tail = array.copy(), min(number, array.shape[-1] - 1)
    if role.kind is Kind.MASK:
        varied[..., -tail:] = masked_value(array)
    elif role.kind is Kind.ZEROS and role.limits and all(bounds(n)[0] > 1 for n in role.limits):
        varied[..., -tail:] = 1
    return varied


def masked_value(mask: Array) -> float:
    """What marks padding in a mask of this kind, which has none yet."""
    return 0 if mask.any() else _MASKED if mask.dtype.kind == "f" else 1

"""The inputs with which a change is verified, chosen so that a wrong change would show."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ..model.dims import bounds
from ..model.dtypes import Array
from ..model.model import Model
from .inputs import InputOptions, input_sets, prepare_inputs
from .roles import Kind, Role, role_of
from .verify_requests import SAMPLES

Sample: TypeAlias = Mapping[int, Array]
"""The inputs of one run, by the position of their layers."""

MAX_FILES = 12
# Generated numbers are positive, so the later rounds negate them to reach other branches.
_SIGNS = (1, 1, -1, -1)
_MASKED = -1e4


class Rounds:
    """Each round has one sample; or, for a batch, several that differ in the batched inputs.

    The user's files come first. Rounds past `needed` are for when those showed too little.
    """

    def __init__(self, model: Model, options: InputOptions, axes: Mapping[int, int]) -> None:
        """`axes` has the batch axis of each input that has one; it is empty without a batch."""
        self._model, self._options, self._axes = model, options, axes
        self._given = input_sets(options)[:MAX_FILES] if options.files else []
        # An input that all rows share may be a switch, of which one round sees one side only.
        generated = 1 if len(axes) == len(model.inputs) else 2
        self.needed = len(self._given) or generated

    def __iter__(self) -> Iterator[list[Sample]]:
        count = SAMPLES if self._axes else 1
        for number, options in enumerate(self._given):
            yield self._filled(prepare_inputs(self._model, options), self._seed(number * count), 1)
        for number, sign in enumerate(_SIGNS):
            seed = self._seed(number * count)
            options = replace(self._options, files=(), seed=seed)
            yield self._filled(self._signed(prepare_inputs(self._model, options), sign), seed, sign)

    def _seed(self, offset: int) -> int:
        return self._options.seed + offset

    def _filled(self, first: Sample, seed: int, sign: int) -> list[Sample]:
        model, samples = self._model, [first]
        shapes = {model.top.layer(at).name: array.shape for at, array in first.items()}
        for number in range(1, SAMPLES if self._axes else 0):
            options = replace(self._options, files=(), shapes=shapes, seed=seed + number)
            fresh = self._signed(prepare_inputs(model, options), sign)
            sample = {at: fresh[at] if at in self._axes else first[at] for at in first}
            for at in self._axes:
                if np.array_equal(sample[at], first[at]):
                    sample[at] = _varied(first[at], role_of(model, model.top.layer(at)), number)
            samples.append(sample)
        return samples

    def _signed(self, sample: Sample, sign: int) -> Sample:
        def is_data(at: int) -> bool:
            role = role_of(self._model, self._model.top.layer(at))
            return sample[at].dtype.kind == "f" and role.kind is Kind.DATA

        return {at: np.asarray(-a) if sign < 0 and is_data(at) else a for at, a in sample.items()}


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
        varied[..., -tail:] = 0 if array.any() else _MASKED if array.dtype.kind == "f" else 1
    elif role.kind is Kind.ZEROS and role.limits and all(bounds(n)[0] > 1 for n in role.limits):
        varied[..., -tail:] = 1
    return varied

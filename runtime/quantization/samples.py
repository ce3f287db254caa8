"""The inputs that quantizers are tried on, and how far outputs are from those expected."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.model import Model
from ..measures import (
    MAX_LOGIT_SPREAD,
    MIN_SCALE_OF_SCORES,
    Meaning,
    class_count,
    log_softmax,
    output_difference,
    small_parts,
)
from ..outputs import meanings_of

MAX_SAMPLES = 32
# An error of 100,000%, which stands for NaN and for another shape too.
_MAX_HARM = 1e6
_MIN_PROBABILITY = 2.0**-24

Outputs: TypeAlias = Sequence[Array | None]
"""In the order of the model's. None for one that the reference lacks."""


@dataclass(eq=False)
class Sample:
    inputs: Mapping[str, Array]
    """By `Layer.key`, which edits keep."""
    meanings: Sequence[Meaning]
    expected: Outputs = ()
    """The reference's outputs."""

    @staticmethod
    def of(model: Model, inputs: Mapping[int, Array]) -> Sample:
        meanings = meanings_of(model, inputs)
        keyed = {
            each.key: inputs[each.position] for each in model.inputs if each.position in inputs
        }
        return Sample(keyed, [meanings[output] for output in model.graph.outputs])

    def feed(self, model: Model) -> dict[int, Array]:
        return {
            each.position: self.inputs[each.key] for each in model.inputs if each.key in self.inputs
        }

    def error(self, outputs: Outputs, expected: Outputs | None = None) -> float:
        """That of the worst output, as tolerances mean it."""
        triples = zip(self.expected if expected is None else expected, outputs, self.meanings)
        errors = (
            output_difference(a, b, m).error for a, b, m in triples if not (a is None or b is None)
        )
        return min(max(errors, default=0.0), _MAX_HARM**0.5)


def spread(count: int) -> list[int]:
    """Which of so many inputs are used."""
    return sorted({at * count // MAX_SAMPLES for at in range(MAX_SAMPLES)}) if count else []


class Harm:
    """A measure of the outputs on which small, independent errors add up: the square of the
    relative error, and for classes also the KL divergence. It is made once for many outputs.
    """

    def __init__(self, expected: Outputs, meanings: Sequence[Meaning]) -> None:
        self._outputs = [
            None if a is None else _OutputHarm(a, m) for a, m in zip(expected, meanings)
        ]

    def of(self, outputs: Outputs) -> float:
        pairs = zip(self._outputs, outputs)
        harm = sum(measure.of(array) for measure, array in pairs if measure and array is not None)
        return float(harm) if harm < _MAX_HARM else _MAX_HARM


class _OutputHarm:
    def __init__(self, expected: Array, meaning: Meaning) -> None:
        self._given, self._meaning = expected, meaning
        self._is_real = expected.dtype.kind == "f" and expected.size and np.isfinite(expected).all()
        if not self._is_real:
            return
        self._expected = expected = self._counted(expected)
        self._is_classes = meaning.kind != "values" and class_count(expected) > 1
        self._parts = (
            [index for _, index in small_parts(expected)] if meaning.kind != "probabilities" else []
        )
        self._logs: Array | None = None
        if self._is_classes:
            self._rows = self._centred(expected)
            if meaning.kind == "probabilities" or _power(self._rows) <= MAX_LOGIT_SPREAD**2:
                self._logs = self._log_chances(self._rows)
                self._chances = np.exp(self._logs)

    def of(self, actual: Array) -> float:
        if not self._is_real or actual.shape != self._given.shape:
            return output_difference(self._given, actual, self._meaning).distance
        actual, expected, floor = self._counted(actual), self._expected, self._meaning.min_scale
        if self._is_classes:
            rows = self._centred(actual)
            harm = _relative(self._rows, rows, floor)
            if self._logs is not None:
                gaps = self._logs - self._log_chances(rows)
                harm += max(float(np.einsum("ij,ij->i", self._chances, gaps).mean()), 0.0)
        else:
            harm = _relative(expected, actual, floor)
        floor = min(max(floor, MIN_SCALE_OF_SCORES), 1.0)
        return max([harm, *(_relative(expected[at], actual[at], floor) for at in self._parts)])

    def _counted(self, array: Array) -> Array:
        valid = self._meaning.valid
        return (
            array[valid]
            if valid is not None and array.shape[: valid.ndim] == valid.shape
            else array
        )

    def _centred(self, scores: Array) -> Array:
        rows = scores.reshape(-1, class_count(scores))
        return rows - rows.mean(1, keepdims=True) if self._meaning.kind == "logits" else rows

    def _log_chances(self, rows: Array) -> Array:
        is_logits = self._meaning.kind == "logits"
        return log_softmax(rows) if is_logits else np.log(np.maximum(rows, _MIN_PROBABILITY))


def _power(values: Array) -> float:
    flat = values.ravel()
    return float(flat @ flat) / max(flat.size, 1)


def _relative(expected: Array, actual: Array, min_scale: float) -> float:
    error, size = _power(expected - actual), max(_power(expected), min_scale**2)
    return error / size if size else float(error != 0)

"""Products and sums that an equation in Einstein's notation describes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ...core.dims import Dim, format_shape, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, ShapeProblem
from ..base import Op
from ..checks import broadcast_shapes, common_type
from ..registry import register

Labels: TypeAlias = list[str]
"""A letter for each axis. Axes under an ellipsis have negative numbers, counted from its end."""

_SUBSCRIPT = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"
_EQUATION = re.compile(rf"({_SUBSCRIPT}(?:,{_SUBSCRIPT})*)(?:->({_SUBSCRIPT}))?")


@register("Einsum", since=7)
class Einsum(Op):
    equation: str
    is_foldable = False

    def infer(self, first: TensorInfo, *others: TensorInfo) -> TensorInfo:
        inputs = (first, *others)
        dtype = common_type(*inputs)
        if any(info.shape is None for info in inputs):
            return TensorInfo(dtype)
        operands, result = self.labels([info.rank for info in inputs])
        sizes = _sizes(operands, inputs)
        return TensorInfo(dtype, tuple(sizes[label] for label in result))

    def compute(self, *inputs: Array) -> Array:
        operands, result = self.labels([array.ndim for array in inputs])
        numbers = sorted({label for labels in operands for label in labels})
        arguments: list[Any] = []
        for array, labels in zip(inputs, operands):
            arguments += [array, [numbers.index(label) for label in labels]]
        return np.einsum(*arguments, [numbers.index(label) for label in result], optimize=True)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        operands, _ = self.labels([info.rank for info in inputs])
        return len(inputs) * product(_sizes(operands, inputs).values())

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        operands, result = self.labels([info.rank for info in inputs])
        return [axis for axis, label in enumerate(operands[0]) if label not in result]

    def labels(self, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
        """The labels of each input's axes, and of the result's."""
        match = _EQUATION.fullmatch("".join(self.equation.split()))
        if match is None:
            raise self._refusal("an equation such as ab,bc->ac")
        subscripts, stated = match[1].split(","), match[2]
        if len(subscripts) != len(ranks):
            raise self._refusal(f"one subscript for each of the {len(ranks)} inputs")
        operands = [_expanded(*pair, index) for index, pair in enumerate(zip(subscripts, ranks))]
        counts = Counter(label for labels in operands for label in labels)
        hidden = sorted((label for label in counts if not label.isalpha()), key=int)
        if stated is None:
            return operands, hidden + sorted(c for c in counts if c.isalpha() and counts[c] == 1)
        before, ellipsis, after = stated.partition("...")
        result = [*before, *(hidden if ellipsis else ()), *after]
        if len(set(result)) != len(result) or not counts.keys() >= set(result):
            raise self._refusal("output letters that are distinct and that the inputs have")
        return operands, result

    def _refusal(self, expected: str) -> AttributeProblem:
        return AttributeProblem(
            f'expected {expected}, found "{self.equation}"', attribute="equation"
        )


def _expanded(subscript: str, rank: int, input: int) -> Labels:
    before, ellipsis, after = subscript.partition("...")
    spare = rank - len(before) - len(after)
    if spare < 0 or (spare and not ellipsis):
        raise ShapeProblem(
            f"expected rank {rank - spare}{' or more' if ellipsis else ''} "
            f"for the subscript '{subscript}', found rank {rank}",
            input=input,
        )
    return [*before, *map(str, range(-spare, 0)), *after]


def _sizes(operands: Sequence[Labels], inputs: Sequence[TensorInfo]) -> dict[str, Dim]:
    sizes: dict[str, Dim] = {}
    for index, (labels, info) in enumerate(zip(operands, inputs)):
        for label, dim in zip(labels, info.dims):
            try:
                (sizes[label],) = broadcast_shapes((sizes.get(label, 1),), (dim,))
            except ShapeProblem:
                raise ShapeProblem(
                    f"expected the size {sizes[label]} for '{label if label.isalpha() else '...'}'"
                    f", found {dim} in {format_shape(info.shape)}",
                    input=index,
                ) from None
    return sizes

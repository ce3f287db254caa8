"""A node's attributes and inputs, as the rules for its shapes read them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

from onnx import NodeProto

from ....core.dims import Dim, product
from ....core.tensor import TensorInfo
from ....ops.checks import expect_dim, expect_positive, expect_rank, expect_shape
from ....problems import Problem, ShapeProblem, Undecided
from ..attributes import value_of

_Result = TypeVar("_Result")


class Operands:
    """`node[2]` is an input, of which nothing is known if it is left out."""

    def __init__(self, node: NodeProto, inputs: Sequence[TensorInfo]) -> None:
        self.proto = node
        self.attributes = {each.name: value_of(each) for each in node.attribute}
        self.given = [index for index, name in enumerate(node.input) if name]
        self._inputs = dict(zip(self.given, inputs))

    def __getitem__(self, index: int) -> TensorInfo:
        return self._inputs.get(index, TensorInfo())

    def count(self, name: str, default: int = 0) -> int:
        expect_positive(number := self.attributes.get(name, default), name)
        return number

    def expect(self, index: int, shape: Sequence[Dim], what: str) -> None:
        expect_shape(self[index], shape, what, index)

    def expect_rank(self, index: int, ranks: int | Sequence[int], what: str) -> None:
        if self[index].shape is not None:
            expect_rank(self[index], ranks, what, index)

    def expect_size(self, index: int, size: Dim, what: str) -> None:
        if (shape := self[index].shape) is not None:
            expect_dim(product(shape), size, what, index)

    def expect_single(self, *indices: int, what: str = "a scale or a zero point") -> None:
        for index in indices:
            self.expect_size(index, 1, f"number as {what}")

    @contextmanager
    def judging(self) -> Iterator[None]:
        """Stops where too little is known."""
        try:
            yield
        except Undecided:
            pass
        except Problem as problem:
            # A node counts the inputs that are left out, and a layer does not.
            is_given = problem.input in self.given
            problem.input = self.given.index(problem.input or 0) if is_given else None
            raise


class Rules(dict[str, Callable[[Operands], _Result]], Generic[_Result]):
    """By the type of the operator."""

    def register(
        self, *op_types: str
    ) -> Callable[[Callable[[Operands], _Result]], Callable[[Operands], _Result]]:
        def decorate(rule: Callable[[Operands], _Result]) -> Callable[[Operands], _Result]:
            self.update(dict.fromkeys(op_types, rule))
            return rule

        return decorate


def head_size(features: Dim, heads: int, input: int) -> Dim:
    if isinstance(features, int) and features % heads:
        raise ShapeProblem(
            f"expected features that split into {heads} heads, found {features}", input=input
        )
    return features // heads

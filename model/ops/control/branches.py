"""If, which runs one of two bodies."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import TypeProblem
from ..base import Machine
from ..movement.indexing import single_number
from ..registry import register
from .bodies import Body, ControlFlow, covering, truth_of


@register("If", since=8)
class If(ControlFlow):
    then_body: Body
    else_body: Body

    def infer(self, condition: TensorInfo, *inputs: TensorInfo) -> list[TensorInfo]:
        single_number(condition, "the condition", 0)
        then, otherwise = (
            [body.info(source) for source, _ in body.outputs]
            for body in (self.then_body, self.else_body)
        )
        if (truth := truth_of(condition)) is not None:
            return then if truth else otherwise
        for index, (a, b) in enumerate(zip(then, otherwise)):
            if a.dtype and b.dtype and a.dtype != b.dtype:
                raise TypeProblem(
                    f"expected one element type for output {index} from both branches, "
                    f"found {a.dtype} and {b.dtype}"
                )
        return list(map(covering, then, otherwise))

    def run(self, machine: Machine, *inputs: Array) -> list[Array]:
        body = self.then_body if inputs[0].item() else self.else_body
        sources = [source for source, _ in body.outputs]
        results = body.run(machine, {e.layer: inputs[e.external] for e in body.inputs}, sources)
        return [results[source] for source in sources]

    def min_iterations(self, inputs: Sequence[TensorInfo]) -> float:
        truth = truth_of(inputs[0])
        return min(
            body.min_iterations(inputs, (source for source, _ in body.outputs))
            for body, runs_if in ((self.then_body, True), (self.else_body, False))
            if truth in (None, runs_if)
        )

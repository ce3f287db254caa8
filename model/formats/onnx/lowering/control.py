"""If, Loop, Scan and the calls of functions."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.graph import Output, Value
from ....core.source import Scope
from ....core.tensor import TensorInfo
from ....inference.bodies import BodyPlan, analyse_branches, analyse_loop
from ....inference.builder import Builder
from ....ops.control import BodyInput, BodyOutput, Loop, Slicing, TensorIterator
from ....problems import PortProblem, Undecided
from ..natives import CAPTURE, FUNCTION_BODY, GraphInput, GraphOutput
from .call import Call, NoLoweringError, lowers


class _Unchanged(BodyInput):
    """An input that is the same in every iteration, so that its contents are known inside."""

    def first(self, inputs: Sequence[TensorInfo]) -> TensorInfo:
        return inputs[self.external]


class _Ends:
    """The inputs and outputs of one of a layer's bodies."""

    def __init__(self, b: Builder, name: str) -> None:
        self.name = name
        self.scope: Scope = b.layer.bodies[name]
        self._ports = {port.id: index for index, port in enumerate(b.layer.inputs)}
        layers = list(enumerate(self.scope.layers))
        self._producers = {
            port.names: Output(at, index)
            for at, layer in reversed(layers)
            for index, port in enumerate(layer.outputs)
        }
        fed = [(at, e.id, e.native) for at, e in layers if isinstance(e.native, GraphInput)]
        self.inputs = [(at, native.scan_axis) for at, id_, native in fed if id_[:1] != CAPTURE]
        self._captures = [(at, id_) for at, id_, _ in fed if id_[:1] == CAPTURE]
        self.outputs = [
            (self._source(at), layer.native.scan_axis)
            for at, layer in layers
            if isinstance(layer.native, GraphOutput)
        ]

    def plan(
        self, inputs: Sequence[BodyInput], outputs: Sequence[BodyOutput], shift: int = 0
    ) -> BodyPlan:
        """`shift` counts the inputs that the core op has more than the layer."""
        captures = (_Unchanged(self._ports[id_] + shift, at) for at, id_ in self._captures)
        return BodyPlan(self.name, self.scope, (*inputs, *captures), tuple(outputs))

    def expect(self, inputs: int, outputs: int) -> None:
        if len(self.inputs) != inputs or len(self.outputs) < outputs:
            raise PortProblem(
                f"expected its {self.name} to have {inputs} inputs and {outputs} outputs, "
                f"found {len(self.inputs)} and {len(self.outputs)}"
            )

    def _source(self, position: int) -> Output:
        end = self.scope.layers[position]
        if end.outputs:
            return Output(position, 0)
        if end.inputs[0].names not in self._producers:
            raise Undecided
        return self._producers[end.inputs[0].names]


def lower_function(b: Builder) -> list[Value]:
    ends = _Ends(b, FUNCTION_BODY)
    wanted = [int(port.id) for port in b.layer.outputs]
    ends.expect(len(b.inputs), max(wanted, default=-1) + 1)
    inputs = [_Unchanged(index, at) for index, (at, _) in enumerate(ends.inputs)]
    plan = ends.plan(inputs, [BodyOutput(ends.outputs[index][0]) for index in wanted])
    body = analyse_loop(b, plan, _infos(b.inputs))
    # With nothing to slice, a TensorIterator runs its body once.
    results = b.add(TensorIterator(body=body), *b.inputs, outputs=len(wanted))
    return [Value(value.slot, body.info(end.source)) for value, end in zip(results, body.outputs)]


@lowers("If")
def if_(call: Call, condition: Value) -> Sequence[Value]:
    b, count = call.b, len(call.operator.node.output)
    branches = [_Ends(b, name) for name in ("then_branch", "else_branch")]
    for ends in branches:
        ends.expect(0, count)
    then, otherwise = (e.plan((), [BodyOutput(s) for s, _ in e.outputs]) for e in branches)
    return b.add(analyse_branches(b, then, otherwise, _infos(b.inputs)), *b.inputs, outputs=count)


@lowers("Loop")
def loop(
    call: Call, trips: Value | None, condition: Value | None, *carried: Value
) -> Sequence[Value]:
    b, ends, count = call.b, _Ends(call.b, "body"), len(call.operator.node.output)
    ends.expect(2 + len(carried), 1 + max(count, len(carried)))
    own = (trips or b.constant(-1), condition or b.constant(True, "boolean"), b.constant(0))
    outer = [*own, *b.inputs]
    (counter, _), (going, _), *states = ends.inputs
    (goes_on, _), *results = ends.outputs
    inputs = [BodyInput(2, counter), BodyInput(1, going, back_edge=goes_on)]
    inputs += [
        BodyInput(len(own) + value.slot, at, back_edge=source)
        for value, (at, _), (source, _) in zip(carried, states, results)
    ]
    outputs = [BodyOutput(source, None if axis is None else Slicing(0)) for source, axis in results]
    body = analyse_loop(b, ends.plan(inputs, outputs, len(own)), _infos(outer))
    loop = Loop(body=body, counter=Output(counter, 0), condition=goes_on)
    return b.add(loop, *outer, outputs=count)


@lowers("Scan")
def scan(call: Call, *given: Value) -> Sequence[Value]:
    if call.version < 9:
        raise NoLoweringError
    b, ends, count = call.b, _Ends(call.b, "body"), len(call.operator.node.output)
    states = len(given) - call["num_scan_inputs"]
    ends.expect(len(given), max(count, states))

    def slicing(axis: int | None, index: int, side: str) -> Slicing | None:
        if axis is None:
            return None
        directions, scanned = call[f"scan_{side}_directions"] or (), index - states
        is_reversed = any(directions[scanned : scanned + 1])
        return Slicing(axis, -1, 0, -1) if is_reversed else Slicing(axis)

    inputs = [
        BodyInput(i, at, slicing(axis, i, "input"), ends.outputs[i][0] if axis is None else None)
        for i, (at, axis) in enumerate(ends.inputs)
    ]
    outputs = [
        BodyOutput(source, slicing(axis, index, "output"))
        for index, (source, axis) in enumerate(ends.outputs)
    ]
    body = analyse_loop(b, ends.plan(inputs, outputs), _infos(b.inputs))
    return b.add(TensorIterator(body=body), *b.inputs, outputs=count)


def _infos(values: Sequence[Value]) -> list[TensorInfo]:
    return [value.info for value in values]

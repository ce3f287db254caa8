"""Reads the port maps and back edges of TensorIterator, Loop and If in IR v10 and v11."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.attributes import check_input_count
from ....core.dims import format_shape
from ....core.graph import Layer, Output, Value
from ....core.source import Record, SourceLayer
from ....core.tensor import TensorInfo, shapes_conflict
from ....inference.bodies import BodyPlan, analyse_branches, analyse_loop, keeping_bodies
from ....inference.builder import Builder
from ....ops import Op
from ....ops.control import Body, BodyInput, BodyOutput, If, Loop, TensorIterator, truth_of
from ....ops.data.boundary import Parameter
from ....problems import PortProblem, ShapeProblem, Undecided
from ..syntax.portmap import (
    bad_entry,
    body_of,
    entries,
    find_layer,
    find_output,
    number,
    slicing_of,
)
from .attributes import parse_op


def lower_iterator(builder: Builder) -> Sequence[Value]:
    with keeping_bodies(builder, builder.layer.bodies):
        plan = _PortMap(builder.layer, "").plan()
        op = TensorIterator(body=analyse_loop(builder, plan, _infos(builder)))
        return _add(builder, op, plan)


def lower_loop(builder: Builder) -> Sequence[Value]:
    with keeping_bodies(builder, builder.layer.bodies):
        check_input_count(Loop.infer, len(builder.inputs), skip=1)
        ports = _PortMap(builder.layer, "")
        plan = ports.plan()
        body = analyse_loop(builder, plan, _infos(builder))
        op = Loop(body=body, counter=ports.counter(), condition=ports.condition())
        return _add(builder, op, plan)


def lower_if(builder: Builder) -> Sequence[Value]:
    with keeping_bodies(builder, builder.layer.bodies):
        check_input_count(If.infer, len(builder.inputs), skip=1)
        truth = truth_of(builder.inputs[0].info)
        then = _PortMap(builder.layer, "then_").plan(may_run=truth is not False)
        otherwise = _PortMap(builder.layer, "else_").plan(may_run=truth is not True)
        op = analyse_branches(builder, then, otherwise, _infos(builder))
        return _add(builder, op, then, otherwise)


def is_counter(layer: Layer) -> bool:
    """Whether it is the input of a Loop's body that gets the number of the iteration."""
    node = layer.view.owner and layer.view.owner.node(Loop)
    return bool(node and isinstance(node.op, Loop) and node.op.counter == (layer.position, 0))


def _add(builder: Builder, op: Op, *plans: BodyPlan) -> Sequence[Value]:
    """A body is also blamed for what breaks it on the way by which OpenVINO builds it.

    That starts with the types and shapes of its own Parameters. A loop then gets those of its
    first iteration, before any carried shape is widened.
    """
    results = builder.add(op, *builder.inputs, outputs=len(plans[0].outputs))
    if isinstance(op, Loop | TensorIterator):
        _check_parts(op.body, results)
    for plan in plans:
        final, outer = builder.bodies[plan.name], _infos(builder)
        first = {entry.layer: entry.first(outer) for entry in plan.inputs}
        given = {at: first.get(at, final.lowered[at].outputs[0]) for at in final.inputs}
        if not any(_is_overruled(plan.scope.layers[at], info) for at, info in given.items()):
            continue
        by_id = {plan.scope.layers[at].id: info for at, info in first.items()}
        steps = [{}] if isinstance(op, If) else [{}, by_id]
        graphs = (builder.body(plan.name, plan.scope, supplied) for supplied in steps)
        faulty = (graph for graph in graphs if any(each.problem for each in graph.lowered))
        builder.bodies[plan.name] = next(faulty, final)
    return results


def _check_parts(body: Body, results: Sequence[Value]) -> None:
    for (source, slicing), result in zip(body.outputs, results):
        part = body.info(source).static_shape
        if (
            slicing
            and part
            and result.info.static_shape
            and part[slicing.axis] != slicing.part_size
        ):
            raise ShapeProblem(
                f"expected the body to give parts of size {slicing.part_size} along axis "
                f"{slicing.axis}, as the port map says, found {format_shape(part)}"
            )


def _is_overruled(parameter: SourceLayer, given: TensorInfo) -> bool:
    stated = parse_op(Parameter, parameter)
    return stated.element_type != given.dtype or shapes_conflict(stated.shape, given.shape)


def _infos(builder: Builder) -> list[TensorInfo]:
    return [value.info for value in builder.inputs]


class _PortMap:
    def __init__(self, layer: SourceLayer, prefix: str) -> None:
        self.layer = layer
        self.name, self.tag = f"{prefix}body", f"{prefix}port_map"
        self.scope = body_of(layer, self.name)
        self.inputs = entries(layer, self.tag, "input")
        self.outputs = entries(layer, self.tag, "output")
        self._edge_into = {edge.to_layer: edge for edge in self.scope.edges}

    def plan(self, *, may_run: bool = True) -> BodyPlan:
        inputs = self._inputs()
        if may_run:
            counter = self.counter()
            self._check_all_fed({entry.layer for entry in inputs} | {counter and counter.layer})
        return BodyPlan(self.name, self.scope, inputs, self._outputs())

    def counter(self) -> Output | None:
        marked = (r for r in self.inputs if r.attributes.get("purpose") == "current_iteration")
        return next((Output(self._parameter(record), 0) for record in marked), None)

    def condition(self) -> Output | None:
        marked = (r for r in self.outputs if r.attributes.get("purpose") == "execution_condition")
        return next((self._result(record) for record in marked), None)

    def _inputs(self) -> tuple[BodyInput, ...]:
        carried = {
            self._parameter(edge, "to-layer"): self._result(edge, "from-layer")
            for edge in entries(self.layer, "back_edges", "edge")
        }
        inputs, count = [], len(self.layer.inputs)
        for record in self.inputs:
            # OpenVINO reads this id as the input's position.
            external, layer = number(record, "external_port_id"), self._parameter(record)
            if external >= count:
                raise bad_entry(record, "external_port_id", f"an input from 0 to {count - 1}")
            if external >= 0:
                slicing = slicing_of(record)
                back_edge = None if slicing else carried.get(layer)
                inputs.append(BodyInput(external, layer, slicing, back_edge))
        return tuple(inputs)

    def _outputs(self) -> tuple[BodyOutput, ...]:
        # Only the order of these ids counts: files number them by port or by position.
        records = {number(record, "external_port_id"): record for record in reversed(self.outputs)}
        outputs = tuple(
            BodyOutput(self._result(records[external]), slicing_of(records[external]))
            for external in sorted(records)
            if external >= 0
        )
        if len(outputs) < len(self.layer.outputs):
            raise PortProblem(
                f"expected an <output> in <{self.tag}> for each of the "
                f"{len(self.layer.outputs)} output ports, found {len(outputs)}"
            )
        return outputs

    def _check_all_fed(self, fed: set[int | None]) -> None:
        used = {edge.from_layer for edge in self.scope.edges}
        for position, layer in enumerate(self.scope.layers):
            if layer.type == "Parameter" and position not in fed and layer.id in used:
                raise PortProblem(
                    f"expected an <input> in <{self.tag}> for the body's Parameter "
                    f"'{layer.name}' (id {layer.id}), found none"
                )

    def _parameter(self, record: Record, name: str = "internal_layer_id") -> int:
        position = self._layer_of_type(record, name, "Parameter")
        if not self.scope.layers[position].outputs:
            raise Undecided
        return position

    def _result(self, record: Record, name: str = "internal_layer_id") -> Output:
        """What feeds the Result that the record names. A bad edge is the body's own fault."""
        result = self.scope.layers[self._layer_of_type(record, name, "Result")]
        edge = self._edge_into.get(result.id)
        if edge and edge.from_layer in self.scope.positions:
            producer = self.scope.positions[edge.from_layer]
            if source := find_output(self.scope, producer, edge.from_port):
                return source
        raise Undecided

    def _layer_of_type(self, record: Record, name: str, kind: str) -> int:
        position = find_layer(self.scope, record, name)
        found = self.scope.layers[position]
        if (found.type.title() if kind == "Parameter" else found.type) != kind:
            label = f"which is {found.type} '{found.name}'"
            raise bad_entry(record, name, f"the id of a {kind} of the body", label)
        return position

"""Finds the functions that a node calls, and inlines them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ....core.traversal import descend, reach
from ....limits import LAYERS, MAX_CALL_DEPTH, written_out_count
from ..protos import Message
from ..signatures import outputs_of
from .nodes import Call, Node, TensorRef

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def called_functions(proto: Message, functions: Mapping[str, Message]) -> set[str]:
    """The functions that a node calls, directly or through others."""

    def called_by(*nodes: Message) -> Iterator[str]:
        return (name for node in nodes for name in _names(node) if name in functions)

    starts = called_by(proto) if functions else ()
    return set(reach(starts, lambda name: called_by(*functions[name].node_def)))


def called_ops(proto: Message, functions: Mapping[str, Message]) -> set[str]:
    """The ops in the functions that a node calls."""
    called = called_functions(proto, functions)
    return {inner.op for name in called for inner in functions[name].node_def}


def _names(proto: Message) -> Iterator[str]:
    """The op of a node, and every function that its attributes name."""

    def named_by(holder: Message) -> list[Message]:
        return [each for value in holder.attr.values() for each in (value.func, *value.list.func)]

    yield proto.op
    yield from (function.name for function in descend(named_by(proto), named_by))


def inline_calls(nodes: Sequence[Node], functions: Mapping[str, Message]) -> list[Node]:
    """A call stays as it is if it is recursive, or does not fit its function."""
    flat: list[Node] = []

    def add(node: Node, callers: tuple[str, ...]) -> None:
        name = _callee(node.proto)
        if name in functions and name not in callers and len(callers) < MAX_CALL_DEPTH:
            LAYERS.enforce(len(flat))
            *body, node = _written_out(node, functions[name])
            for inner in body:
                add(inner, (*callers, name))
        flat.append(node)

    if not functions:
        return list(nodes)
    bodies = {name: map(_callee, function.node_def) for name, function in functions.items()}
    LAYERS.enforce(written_out_count((_callee(node.proto) for node in nodes), bodies))
    for node in nodes:
        add(node, ())
    return flat


def _callee(proto: Message) -> str:
    """The function that a node calls, or else its op."""
    return proto.attr["f"].func.name if proto.op in _CALLS and "f" in proto.attr else proto.op


def _written_out(caller: Node, function: Message) -> list[Node]:
    if caller.expansion is None or caller.expansion.function is not function:
        caller.expansion = call = Call(function, caller, {})
        try:
            call.nodes = list(_expand(call))
        except (KeyError, ValueError):
            call.nodes = [caller]
    return caller.expansion.nodes


def _expand(call: Call) -> Iterator[Node]:
    """The function's nodes, then the one that takes the caller's place."""
    caller, signature, tensors = call.caller, call.function.signature, call.tensors
    tensors.update(zip((arg.name for arg in signature.input_arg), caller.inputs, strict=True))
    prefix = f"{caller.name}/"
    arguments = {proto.name: outputs_of(proto) for proto in call.function.node_def}
    for name, outputs in arguments.items():
        for port, output in enumerate(outputs or ()):
            tensors[f"{name}:{output.name}:{output.position}"] = TensorRef(prefix + name, port)

    def resolve(text: str) -> TensorRef:
        if text in tensors:
            return tensors[text]
        name, _, index = text.split(":")
        if arguments[name] is not None:
            raise KeyError(text)
        return tensors.setdefault(text, TensorRef(prefix + name, int(index)))

    for proto in call.function.node_def:
        inputs = tuple(resolve(text) for text in proto.input if not text.startswith("^"))
        controls = tuple(prefix + text[1:] for text in proto.input if text.startswith("^"))
        yield Node(prefix + proto.name, proto.op, inputs, controls, proto, call)
    returned = dict(call.function.ret)
    results = tuple(resolve(returned[argument.name]) for argument in signature.output_arg)
    yield Node(caller.name, caller.op, results, caller.controls, caller.proto, caller.call, call)

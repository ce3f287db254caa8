"""Adds, removes and rewires the nodes of a graph or of one function."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ....core.dtypes import Array, dtype_of
from ...framework_node_writer import unused_name
from ..graph.pruning import PIPELINE_ENDS, VARIABLES, is_upkeep
from ..protos import Message
from ..signatures import outputs_of, signature
from ..tensors import type_number, write_tensor


class GraphEditor:
    """Tensors are known here by reference, which is the text of an `input` entry.

    `returned` is a function's map of results, and None for the graph itself. `exposed` are the
    names of the nodes that something else refers to.
    """

    def __init__(self, nodes: Any, returned: Any, exposed: Collection[str]) -> None:
        self._nodes, self._returned, self._exposed = nodes, returned, exposed
        self._original = list(nodes)
        self._by_name = {node.name: node for node in reversed(self._original)}
        self._users: dict[str, dict[int, Message]] = defaultdict(dict)
        """By a node's name, the nodes that use it or once did."""
        self._added: dict[str, list[Message]] = defaultdict(list)
        """By a node's name, the new nodes that go before it."""
        self._released: list[str] = []
        for node in self._original:
            self._set_inputs(node, list(node.input))

    def named(self, name: str) -> Message:
        return self._by_name[name]

    def producer(self, reference: str) -> Message | None:
        return self._by_name.get(_node_name(reference))

    def uses(self, name: str) -> int:
        texts = [text for user in self._users[name].values() for text in user.input]
        texts += (self._returned or {}).values()
        return sum(_node_name(text) == name for text in texts) + (name in self._exposed)

    def add(
        self, user: Message, op: str, inputs: Sequence[tuple[str, str]], **attributes: Any
    ) -> str:
        """Adds a node for `user`. Each input is a reference and its element type."""
        name = unused_name(f"{user.name}/{op}", self._by_name)
        node = self._by_name[name] = self._nodes.add(name=name, op=op, attr=attributes)
        self._added[user.name].append(node)
        self._set_inputs(node, [reference for reference, _ in inputs])
        _state_types(node, [dtype for _, dtype in inputs])
        return self._reference(node)

    def add_constant(self, user: Message, array: Array, controls: Iterable[str]) -> str:
        dtype, value = {"type": type_number(dtype_of(array))}, {"tensor": write_tensor(array)}
        reference = self.add(user, "Const", (), dtype=dtype, value=value)
        self._set_inputs(self.named(_node_name(reference)), list(controls))
        return reference

    def release(self, reference: str) -> None:
        """Marks a node for removal, should nothing use it in the end."""
        self._released.append(reference)

    def connect(self, node: Message, index: int, reference: str) -> None:
        self.release(node.input[index])
        self._set_inputs(node, [*node.input[:index], reference, *node.input[index + 1 :]])

    def bypass(self, node: Message, dtype: str | None) -> None:
        """Its consumers get its first input. A node that is known by name stays, as Identity."""
        source, controls = node.input[0], _controls(node)
        is_awaited = any(f"^{node.name}" in user.input for user in self._users[node.name].values())
        self._released += node.input
        if dtype and (node.name in self._exposed or controls or is_awaited):
            node.op = "Identity"
            self._set_inputs(node, [source, *controls])
            node.attr.clear()
            node.attr["T"].type = type_number(dtype)
            source = self._reference(node)
        self._redirect(node.name, source)
        self.release(node.name)

    def replace(self, node: Message, reference: str) -> None:
        """Gives a node the op of the new one that `reference` names. It keeps its name."""
        new = self.named(_node_name(reference))
        self._released += [*node.input, reference]
        node.op = new.op
        self._set_inputs(node, [*new.input, *_controls(node)])
        for key in [key for key in node.attr if key[:1] != "_"]:
            del node.attr[key]
        node.attr.MergeFrom(new.attr)
        self._redirect(node.name, self._reference(node))

    def finish(self) -> None:
        """Removes what is left without a use, but for inputs and state, and places new nodes."""
        removed: set[str] = set()
        while self._released:
            node = self.producer(self._released.pop())
            if node is not None and _is_disposable(node.op) and not self.uses(node.name):
                removed.add(node.name)
                self._released += node.input
                del node.input[:]
        order: list[Message] = []
        for node in self._original:
            order += (*self._added.pop(node.name, ()), node)
        ranks = {id(node): rank for rank, node in enumerate(order) if node.name not in removed}
        self._nodes.sort(key=lambda node: ranks.get(id(node), len(order)))
        del self._nodes[len(ranks) :]

    def _set_inputs(self, node: Message, references: Sequence[str]) -> None:
        node.input[:] = references
        for reference in references:
            self._users[_node_name(reference)][id(node)] = node

    def _reference(self, node: Message) -> str:
        """The node's first output. Inside a function, that is named after the op's own."""
        outputs = None if self._returned is None else outputs_of(node)
        return f"{node.name}:{outputs[0].name}:0" if outputs else node.name

    def _redirect(self, name: str, reference: str) -> None:
        def redirected(text: str) -> str:
            return reference if text[:1] != "^" and _node_name(text) == name else text

        for user in list(self._users[name].values()):
            self._set_inputs(user, list(map(redirected, user.input)))
        for key, text in dict(self._returned or {}).items():
            self._returned[key] = redirected(text)


def _node_name(reference: str) -> str:
    return reference.removeprefix("^").partition(":")[0]


def _controls(node: Message) -> list[str]:
    return [text for text in node.input if text.startswith("^")]


def _is_disposable(op: str) -> bool:
    is_input = op.startswith("Placeholder") or PIPELINE_ENDS.fullmatch(op)
    return not (is_input or op in VARIABLES or is_upkeep(op))


def _state_types(node: Message, dtypes: Sequence[str]) -> None:
    """Sets the attributes that follow from the inputs: their types and the length of a list."""
    found, at = signature(node.op), 0
    assert found is not None
    for formal in found.inputs:
        node.attr[formal.type].type = type_number(dtypes[at])
        length = len(dtypes) - len(found.inputs) + 1 if formal.length else 1
        if formal.length:
            node.attr[formal.length].i = length
        at += length

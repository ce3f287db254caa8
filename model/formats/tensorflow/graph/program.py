"""Builds the GraphDef that TensorFlow runs: only the needed nodes, and none with side effects."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np

from ....core.dtypes import Array
from ..edit.stored_shapes import forget, forget_in_function
from ..protos import GraphDef, Message, NodeDef
from ..tensors import read_tensor, type_number, write_tensor
from .channels import put_channels_last
from .functions import called_functions, called_ops
from .network import Network
from .nodes import Node, TensorRef
from .pruning import VARIABLES, needs, upstream

_ACTING = re.compile(
    r"PyFunc|File|^Save|^Restore|Checkpoint|^Reader|Reader(V2)?$|Dataset|SummaryWriter|^Write"
    r"|^Debug(?!Gradient)|^Print|^ImmutableConst|Remap|Rpc|^Abort|^XlaCallModule|^_"
)
"""Ops that touch files, call Python, print or reach out of the process."""

_HARMLESS_STATE = re.compile(
    r"Variable(V2|Shape)?|VarHandleOp|ReadVariableOp|Assign\w*|Resource(Gather|Scatter)\w*|Assert"
    r"|Random(Uniform|UniformInt|StandardNormal|Shuffle|Gamma|Poisson(V2)?)|TruncatedNormal"
    r"|Multinomial|TensorArray\w*|Stack\w*|If|While|Case|StatefulPartitionedCall|CheckNumerics\w*"
)
_NARROW_FLOATS = (type_number("f16"), type_number("bf16"))


class RefusedError(Exception):
    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(reason)
        self.node = node


class Program:
    """`fed` gives the element type of each tensor that the run supplies."""

    def __init__(
        self, network: Network, wanted: Iterable[TensorRef], fed: Mapping[TensorRef, str]
    ) -> None:
        self._network, self._fed = network, fed
        needed = {t.node for t in upstream(wanted, network.nodes, fed) if t not in fed}
        self.nodes = [node for name, node in network.nodes.items() if name in needed]
        self._placeholders = {tensor: f"irlens_fed/{at}" for at, tensor in enumerate(fed)}

    def name(self, tensor: TensorRef) -> str:
        is_fed = tensor in self._placeholders
        return f"{self._placeholders[tensor]}:0" if is_fed else f"{tensor.node}:{tensor.port}"

    def refuse_acting_ops(
        self, is_stateful: Callable[[str], bool | None] = lambda op: False
    ) -> None:
        """`is_stateful` gives None for an op that TensorFlow does not have."""
        functions = self._network.functions
        for node in self.nodes:
            if node.callee:
                continue
            own = set() if node.op == "Print" else {node.op}
            for op in sorted(own | called_ops(node.proto, functions)):
                subject = "its op" if op in own else f"the op {op} in a function that it calls"
                if _ACTING.search(op) and not (op in functions and op.startswith("_")):
                    reason = "can use files, print or call Python, which irlens allows no model"
                elif (state := is_stateful(op)) is None and op not in functions:
                    reason = "is not in the installed TensorFlow"
                elif state and not _HARMLESS_STATE.fullmatch(op):
                    reason = "depends on state outside the graph and its checkpoint"
                else:
                    continue
                raise RefusedError(node, f"{subject} {reason}; stop before it with --output")

    def graph_def(self, *, widens: bool) -> Message:
        """With `widens`, 16-bit floats become 32-bit ones."""
        graph, nodes = GraphDef(), self._network.nodes
        graph.versions.producer = self._network.producer_version
        for tensor, name in self._placeholders.items():
            dtype = {"type": type_number(self._fed[tensor])}
            graph.node.add(name=name, op="Placeholder", attr={"dtype": dtype})
        for node in self.nodes:
            proto = graph.node.add()
            proto.CopyFrom(_standalone(node))
            pivots = needs(node, nodes)[len(node.inputs) :]
            proto.name = node.name
            # Print has become an Identity, which takes only what it passes on.
            inputs = node.inputs[: 1 if node.op == "Print" else None]
            proto.input[:] = [*map(self.name, inputs), *(f"^{pivot}" for pivot in pivots)]
            forget(proto)
            if node.op in VARIABLES:
                proto.attr["shared_name"].s = node.name.encode()
            if "seed2" in proto.attr or node.op.startswith(("Random", "TruncatedNormal")):
                # Two runs must agree, for a fix to be verified.
                proto.attr["seed2"].i = proto.attr["seed2"].i or int(not proto.attr["seed"].i)
        put_channels_last(graph)
        functions = self._network.functions
        callers = (node.proto for node in self.nodes if not node.callee)
        called = {name for proto in callers for name in called_functions(proto, functions)}
        graph.library.function.extend(functions[name] for name in sorted(called))
        for function in graph.library.function:
            forget_in_function(function)
        if widens:
            for proto in (*graph.node, *(n for f in graph.library.function for n in f.node_def)):
                _widen(proto)
        return graph

    def enclosed(self) -> Collection[str]:
        """The nodes inside TF1 loops and branches, whose tensors cannot be fetched."""
        nodes = self._network.nodes
        depths: dict[str, int] = {}
        users: dict[str, list[Node]] = {}
        for node in self.nodes:
            for tensor in needs(node, nodes):
                users.setdefault(tensor.node, []).append(node)
        pending = [(node, 0) for node in self.nodes if node.op.endswith(("Enter", "Switch"))]
        while pending:
            node, outer = pending.pop()
            depth = outer + _nesting(node, nodes)
            # The bound ends the walk round a malformed loop.
            if depths.get(node.name, 0) < depth <= len(self.nodes):
                depths[node.name] = depth
                pending += ((user, depth) for user in users.get(node.name, ()))
        return depths.keys()


def _standalone(node: Node) -> Message:
    """The node's op and attributes as TensorFlow gets them."""
    if node.callee:
        types = [argument.type for argument in node.callee.function.signature.output_arg]
        return NodeDef(op="IdentityN", attr={"T": {"list": {"type": types}}})
    if node.op == "Print" and "T" in node.proto.attr:
        return NodeDef(op="Identity", attr={"T": node.proto.attr["T"]})
    attributes = {key: value for key, value in node.proto.attr.items() if key[:1] != "_"}
    return NodeDef(op=node.op, attr=attributes)


def _nesting(node: Node, nodes: Mapping[str, Node]) -> int:
    """The Switch and Merge of a loop lie inside it; those of a branch open and close it."""
    producers = {nodes[t.node].op.removeprefix("Ref") for t in node.inputs if t.node in nodes}
    if producers & {"LoopCond", "NextIteration"}:
        return 0
    return {"Enter": 1, "Switch": 1, "Exit": -1, "Merge": -1}.get(node.op.removeprefix("Ref"), 0)


def _widen(proto: Message) -> None:
    wide = type_number("f32")
    for value in proto.attr.values():
        if value.type in _NARROW_FLOATS:
            value.type = wide
        elif value.list.type:
            value.list.type[:] = [wide if t in _NARROW_FLOATS else t for t in value.list.type]
        elif value.tensor.dtype in _NARROW_FLOATS:
            shape = [dim.size for dim in value.tensor.tensor_shape.dim]
            array: Array = read_tensor(value.tensor, int(np.prod(shape))).astype(np.float32)
            value.tensor.CopyFrom(write_tensor(array.reshape(shape)))

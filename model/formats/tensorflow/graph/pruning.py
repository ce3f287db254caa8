"""Finds the part of a graph that inference needs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from ....core.traversal import reach
from ..signatures import signature
from .nodes import Node, TensorRef

PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
PIPELINE_ENDS = re.compile(r"QueueDequeue(Many|UpTo)?(V2)?|IteratorGetNext(Sync)?")
"""Where a training graph takes its data from. Their outputs become inputs of the model."""

_UPKEEP = re.compile(
    r"(Resource)?(Sparse)?Apply[A-Z]\w*|Assign(Add|Sub)?(VariableOp)?|(Resource)?Scatter(Add|Sub)"
    r"|Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints|ShardedFile(name|spec)"
    r"|IsVariableInitialized|VarIsInitializedOp|DisableCopyOnRead|\w*Summary(V2|Writer)?|Assert"
    r"|NoOp|Queue(Enqueue|EnqueueMany|Close|Size|IsClosed)(V2)?|MakeIterator|IteratorToStringHandle"
    r"|InitializeTable\w*|LookupTableImport(V2)?"
)
_LOSSES = re.compile(r"(Sparse)?SoftmaxCrossEntropyWithLogits|CTCLoss(V2)?")
_GRADIENTS = re.compile(r"(^|/)(gradients(_\d+)?|gradient_tape)/")
_UNUSED_BRANCH_ENDS = ("Switch", "Exit")
_HANDLES = {"DT_RESOURCE", "DT_VARIANT"}
_RETURNED = re.compile(r"Identity(_\d+)?")


@lru_cache(maxsize=4096)
def is_upkeep(op: str) -> bool:
    """Whether an op only updates, saves, feeds, checks or logs, or has no output at all."""
    found = signature(op)
    return bool(_UPKEEP.fullmatch(op) or (found and not found.outputs))


def is_pivot(node: Node, nodes: Mapping[str, Node]) -> bool:
    """Whether a control edge from this node says which branch or loop another belongs to."""
    producer = nodes.get(node.inputs[0].node) if node.op == "Identity" and node.inputs else node
    return producer is not None and producer.op in ("Switch", "Merge", "RefSwitch", "RefMerge")


def is_traced_input(node: Node) -> bool:
    """Whether the node is an argument of a traced `tf.function`."""
    return "_user_specified_name" in node.proto.attr


def needs(node: Node, nodes: Mapping[str, Node]) -> list[TensorRef]:
    """The node's inputs, then those of its control inputs that are pivots."""
    pivots = (name for name in node.controls if name in nodes and is_pivot(nodes[name], nodes))
    return [*node.inputs, *map(TensorRef, pivots)] if node.controls else list(node.inputs)


def upstream(
    ends: Iterable[TensorRef], nodes: Mapping[str, Node], fed: Collection[TensorRef]
) -> set[TensorRef]:
    """The given tensors and all that they depend on, as far back as those that are fed."""
    visited: set[str] = set()

    def sources(tensor: TensorRef) -> list[TensorRef]:
        if tensor in fed or tensor.node in visited or tensor.node not in nodes:
            return []
        visited.add(tensor.node)
        return needs(nodes[tensor.node], nodes)

    return set(reach(ends, sources))


def find_ends(nodes: Mapping[str, Node]) -> list[Node]:
    """The nodes that are left without a consumer once training and upkeep are gone."""
    users: dict[str, list[str]] = defaultdict(list)
    for node in nodes.values():
        for tensor in node.inputs:
            users[tensor.node].append(node.name)
    learning = set(reach(filter(lambda name: _is_learning(nodes[name]), nodes), users.__getitem__))
    upkeep = set(reach((name for name in nodes if is_upkeep(nodes[name].op)), users.__getitem__))
    sources = [name for name, node in nodes.items() if _is_source(node, nodes)]
    is_frozen = not learning and all(nodes[name].op in ("NoOp", "Assert") for name in upkeep)
    varying = set() if is_frozen else set(reach(sources, users.__getitem__))
    is_traced = any(is_traced_input(nodes[name]) for name in sources)
    dropped = learning | upkeep
    variables = (name for name, node in nodes.items() if learning and node.op in VARIABLES)
    trained = set(reach(variables, users.__getitem__))

    def ends(gone: set[str]) -> list[Node]:
        kept = [node for name, node in nodes.items() if name not in gone]
        used = {tensor.node for node in kept for tensor in needs(node, nodes)}
        found = [node for node in kept if node.name not in used]
        computed = [node for node in found if node.inputs or node.is_unreadable]
        real = [n for n in computed if is_frozen or n.name in varying or not sources]
        main = [n for n in real if not _is_leftover(n, nodes)]
        # A traced function leaves unused nodes behind, but marks what it returns.
        if is_traced and (returned := [n for n in main if _RETURNED.fullmatch(n.name)]):
            # A custom gradient leaves an Identity of that name beside its IdentityN.
            wrapped = {n.inputs[:1] for n in kept if n.op == "IdentityN"}
            return [n for n in returned if n.inputs not in wrapped] or returned
        # What a training graph computes without a variable only prepares or shows its data.
        return [n for n in main if n.name in trained] or main or real

    return (
        ends(_with_suppliers(dropped, learning, nodes, users))
        or ends(dropped)
        or [node for name, node in nodes.items() if name not in dropped and not users[name]]
    )


def _is_learning(node: Node) -> bool:
    is_gradient = "gradient" in node.name and _GRADIENTS.search(node.name)
    return bool(is_gradient or _LOSSES.fullmatch(node.op))


def _is_source(node: Node, nodes: Mapping[str, Node]) -> bool:
    """A node that a typo has cut off counts too, so that what follows it is still analysed."""
    if node.op.startswith("Placeholder") or PIPELINE_ENDS.fullmatch(node.op) or node.is_unreadable:
        return True
    return any(tensor.node not in nodes for tensor in node.inputs)


def _is_leftover(node: Node, nodes: Mapping[str, Node]) -> bool:
    """Whether an unused node is a handle, or what TF1 adds to every loop and branch."""
    types = {output.type for output in node.outputs or ()}
    is_marker = node.op == "Identity" and is_pivot(node, nodes) and "/switch_" in node.name
    return is_marker or node.op in _UNUSED_BRANCH_ENDS or bool(types and types <= _HANDLES)


def _with_suppliers(
    gone: set[str], learning: set[str], nodes: Mapping[str, Node], users: Mapping[str, list[str]]
) -> set[str]:
    """Adds the nodes that work only for those that are gone: updates, labels, metrics."""
    losses = [nodes[name] for name in learning if _LOSSES.fullmatch(nodes[name].op)]
    predictions = {loss.inputs[0].node for loss in losses if loss.inputs}
    if not losses:
        # The loss is written in plain ops, and the gradients start from it.
        predictions = {tensor.node for name in learning for tensor in nodes[name].inputs}
    gone, pending = set(gone), list(gone)
    waiting = {name: len(consumers) for name, consumers in users.items()}
    while pending:
        for name, _ in nodes[pending.pop()].inputs:
            waiting[name] -= 1
            if not waiting[name] and name in nodes and name not in predictions and name not in gone:
                gone.add(name)
                pending.append(name)
    return gone

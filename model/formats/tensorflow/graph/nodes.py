"""A node of a TensorFlow graph, with its inputs and stored shapes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ....core.source import SourceLayer
from ....core.tensor import TensorInfo
from ..attributes import spell_attributes
from ..protos import Message
from ..signatures import Argument, outputs_of
from ..tensors import element_type, read_shape

OUTPUT_SHAPES = "_output_shapes"
STATED_SHAPES = (OUTPUT_SHAPES, "output_shapes")
"""Any node may have the first; loops, branches and iterators have the second."""


class TensorRef(NamedTuple):
    node: str
    port: int = 0

    @staticmethod
    def parse(text: str) -> TensorRef:
        node, _, port = text.rpartition(":")
        is_port = node and port.isdecimal() and len(port) < 5
        return TensorRef(node, int(port)) if is_port else TensorRef(text)

    def __str__(self) -> str:
        return f"{self.node}:{self.port}" if self.port else self.node


@dataclass(eq=False)
class Call:
    """One call of a function."""

    function: Message
    caller: Node
    tensors: dict[str, TensorRef]
    """What each of the function's own names for a tensor stands for."""
    nodes: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Node:
    name: str
    op: str
    inputs: tuple[TensorRef, ...]
    controls: tuple[str, ...]
    proto: Message
    """The NodeDef. Inside a function, its name and inputs are the function's own."""
    call: Call | None = None
    """The call that brought the node into the graph."""
    callee: Call | None = None
    """For a call that was written out: the node now only passes the function's results on."""
    expansion: Call | None = None
    """For a call, how it was last written out."""
    is_unreadable: bool = False
    layers: dict[object, SourceLayer] = field(default_factory=dict)
    """The layers made of this node so far, which edits elsewhere must not replace."""

    @staticmethod
    def of(proto: Message) -> Node:
        texts = list(proto.input)
        inputs = tuple(TensorRef.parse(text) for text in texts if not text.startswith("^"))
        controls = tuple(text[1:] for text in texts if text.startswith("^"))
        return Node(proto.name, proto.op, inputs, controls, proto)

    @cached_property
    def attributes(self) -> dict[str, str]:
        return spell_attributes(self.proto)

    @cached_property
    def outputs(self) -> Sequence[Argument] | None:
        """None if the op's signature does not tell."""
        return outputs_of(self.proto)

    @cached_property
    def declared(self) -> list[TensorInfo]:
        """What the node says of each of its outputs."""
        attr = self.proto.attr
        shapes = next((attr[key].list.shape for key in STATED_SHAPES if key in attr), ())
        if self.outputs is None:
            return [TensorInfo(None, read_shape(shape)) for shape in shapes]
        # A handle is a scalar to TensorFlow, but here it stands for its variable.
        return [
            TensorInfo(
                element_type(kind),
                read_shape(shapes[port]) if port < len(shapes) and kind != "DT_RESOURCE" else None,
            )
            for port, (_, _, kind) in enumerate(self.outputs)
        ]

"""Keeps the shapes that a graph stores true after a fix.

TensorFlow believes them: it refuses a graph whose `_output_shapes` it can disprove, and folds
the others into constants, so a stale batch would outlive the fix that freed it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from ....core.dims import Shape
from ....core.graph import Graph
from ....core.source import Port, SourceLayer
from ....core.tensor import TensorInfo
from ....inference.propagation import Inference
from ..graph.network import Network, native_of
from ..graph.nodes import OUTPUT_SHAPES, STATED_SHAPES
from ..protos import Message
from ..tensors import write_shape


def changed_shapes(
    before: Graph, after: Network, edited: Collection[str], inference: Inference
) -> Iterator[tuple[SourceLayer, int, Shape | None]]:
    """Each output whose shape the edits have changed, inferred without the stored ones."""
    earlier = {lowered.source.id: lowered for lowered in before.lowered}
    graph = inference.graph(after.scope)
    outputs = [lowered.outputs for lowered in graph.lowered]
    for position in graph.wiring.order:
        layer, sources = after.scope.layers[position], graph.sources[position]
        inputs = tuple(outputs[s.layer][s.port] if s else TensorInfo() for s in sources)
        old = earlier.get(layer.id)
        if old and (native_of(layer).fed or (old.inputs == inputs and layer.id not in edited)):
            new = outputs[position]
        else:
            bare = tuple(Port(port.id, TensorInfo(port.declared.dtype)) for port in layer.outputs)
            new = outputs[position] = inference.lower(replace(layer, outputs=bare), inputs).outputs
        for port, (was, info) in enumerate(zip(old.outputs if old else (), new)):
            if was.shape != info.shape:
                yield layer, port, info.shape


def declare(node: Message, port: int, dims: Shape | None) -> None:
    """Only where the node already stores a shape."""
    for key in STATED_SHAPES:
        if key in node.attr and port < len(shapes := node.attr[key].list.shape):
            shapes[port].CopyFrom(write_shape(dims))


def forget(node: Message) -> None:
    node.attr.pop(OUTPUT_SHAPES, None)
    # A loop without these would take its results for as large as its inputs.
    for shape in node.attr["output_shapes"].list.shape if "output_shapes" in node.attr else ():
        shape.CopyFrom(write_shape(None))


def forget_in_function(function: Message) -> None:
    """Other callers may pass it other shapes, so it states none."""
    function.attr.pop("_input_shapes", None)
    for argument in function.arg_attr.values():
        argument.attr.pop(OUTPUT_SHAPES, None)
    for node in function.node_def:
        if node.input:
            forget(node)

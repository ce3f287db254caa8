"""Adds Transposes around channels-first ops, which TensorFlow's CPU kernels refuse."""

from __future__ import annotations

import numpy as np

from ..protos import Message
from ..tensors import type_number, write_tensor

# The input that is the image, for each op without a channels-first kernel.
_IMAGE_INPUT = {
    **dict.fromkeys(("Conv2D", "Conv3D", "DepthwiseConv2dNative"), 0),
    **dict.fromkeys(("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D"), 0),
    **dict.fromkeys(("SpaceToDepth", "DepthToSpace"), 0),
    **dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInputV2"), 2),
}
_LAST = {b"NCHW": b"NHWC", b"NCDHW": b"NDHWC"}
_PER_AXIS = {"strides": 1, "ksize": 1, "dilations": 1, "explicit_paddings": 2}


def put_channels_last(graph: Message) -> None:
    """The Transpose that turns a result back takes the name of its node."""
    for node in list(graph.node):
        is_first = "data_format" in node.attr and node.attr["data_format"].s in _LAST
        if is_first and _IMAGE_INPUT.get(node.op, len(node.input)) < len(node.input):
            _turn(graph, node)


def _turn(graph: Message, node: Message) -> None:
    name, image, layout = node.name, _IMAGE_INPUT[node.op], node.attr["data_format"].s
    order, index = [0, *range(2, len(layout)), 1], {"type": type_number("i32")}

    def add(suffix: str, op: str, inputs: list[str], **attributes: object) -> str:
        return graph.node.add(name=name + suffix, op=op, input=inputs, attr=attributes).name

    def constant(suffix: str, values: object) -> str:
        # The control edge puts the constant into the loop or branch that the node is in.
        after = [f"^{node.input[image].partition(':')[0]}"]
        value = {"tensor": write_tensor(np.array(values, np.int32))}
        return add(suffix, "Const", after, dtype=index, value=value)

    there, back = constant("/irlens_there", order), constant("/irlens_back", np.argsort(order))
    node.name, node.attr["data_format"].s = f"{name}/irlens_last", _LAST[layout]
    node.input[image] = add("/irlens_in", "Transpose", [node.input[image], there], T=node.attr["T"])
    add("", "Transpose", [node.name, back], T=node.attr["T"])
    if image:
        sizes = [node.input[0], there]
        node.input[0] = add("/irlens_sizes", "Gather", sizes, Tparams=index, Tindices=index)
    for key, each in _PER_AXIS.items():
        if key in node.attr and len(values := node.attr[key].list.i) == each * len(order):
            values[:] = [values[each * axis + at] for axis in order for at in range(each)]

"""OpenVINO nodes by type and opset, for ops and versions that have no Python constructor."""

import numpy as np
from openvino import opset16
from openvino.utils.node_factory import NodeFactory


def node(name, opset, *inputs, **attributes):
    """Arrays among the inputs become constants. Attributes are spelled as in IR."""
    arguments = [
        opset16.constant(each) if isinstance(each, np.ndarray | np.generic) else each
        for each in inputs
    ]
    return NodeFactory(f"opset{opset}").create(name, arguments, attributes)

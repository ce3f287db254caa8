"""OpenVINO's plain reference kernels, for the modes and types that its CPU plugin lacks."""

import numpy as np
import openvino as ov

from .openvino import CORE


def evaluate_openvino(path, inputs):
    model = CORE.read_model(path)
    model.reshape({port: array.shape for port, array in zip(model.inputs, inputs)})
    outputs = [ov.Tensor(port.element_type, port.shape) for port in model.outputs]
    assert model.evaluate(outputs, [ov.Tensor(array) for array in inputs])
    return [np.array(tensor.data) for tensor in outputs]

"""One batch on real OpenVINO, against separate runs of the original."""

import numpy as np
from openvino import opset13

from .openvino import CORE, EXACT, random


def reshape(x, *target):
    return opset13.reshape(x, np.array(target, np.int64), True)


def assert_same_rows(original, fixed, inputs=None, tolerance=1e-4, config=EXACT):
    single, batched = (CORE.compile_model(path, "CPU", config) for path in (original, fixed))
    inputs = inputs or [random(3, *list(port.shape)[1:]) for port in single.inputs]
    runs = [single([array[at : at + 1] for array in inputs]).to_tuple() for at in range(3)]
    results = batched(inputs).to_tuple()
    assert len(results) == len(runs[0])
    for parts, actual in zip(zip(*runs), results):
        # A recurrent layer's last state has the batch second.
        axis = int(parts[0].shape[:2] == (2, 1))
        expected = np.stack(parts) if actual.ndim > parts[0].ndim else np.concatenate(parts, axis)
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())

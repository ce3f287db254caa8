"""Real OpenVINO, with f32 forced, as the independent source of expected values."""

import tempfile
from pathlib import Path

import numpy as np
import openvino as ov
from openvino import opset16

from irlens.model import load
from irlens.model.core.tensor import shapes_conflict
from irlens.runtime import simulate

CORE = ov.Core()
EXACT = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY"}


def run_openvino(model, inputs, batch=None):
    """The outputs of an `ov.Model` or an IR file, in order."""
    model = model if isinstance(model, ov.Model) else CORE.read_model(model)
    if batch:
        model.reshape({port: [batch, *list(port.partial_shape)[1:]] for port in model.inputs})
    results = CORE.compile_model(model, "CPU", EXACT)(inputs)
    return [np.array(result) for result in results.to_tuple()]


def random(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def save_ir(build, *arrays, folder, shapes=None):
    """Saves `build(*parameters)` as IR. The inputs are called x0, x1 and so on."""
    parameters = []
    for index, array in enumerate(arrays):
        shape = shapes[index] if shapes else array.shape
        parameters.append(opset16.parameter(shape, array.dtype, name=f"x{index}"))
    built = build(*parameters)
    nodes = built if isinstance(built, list | tuple) else [built]
    outputs = [o for n in nodes for o in (n.outputs() if isinstance(n, ov.Node) else [n])]
    path = Path(folder) / "model.xml"
    ov.save_model(ov.Model(outputs, parameters), path, compress_to_fp16=False)
    return path


def assert_like_openvino(build, *arrays, shapes=None, tolerance=1e-4):
    """Simulated values, types and inferred shapes of `build(*parameters)` are OpenVINO's.

    `shapes` declares the parameters, with -1 for open dims. Where OpenVINO infers a static
    shape, so must irlens, without leaning on the dims in the file.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = save_ir(build, *arrays, folder=folder, shapes=shapes)
        reference = CORE.read_model(path)
        expected = run_openvino(reference, list(arrays))
        model = load(path)
        assert [layer.lowered.problem for layer in model.layers() if layer.lowered.problem] == []
        inputs = {f"x{index}": array for index, array in enumerate(arrays)}
        outputs = simulate(model, inputs, precision="f32").outputs
    assert len(outputs) == len(expected)
    for (at, port), result, actual, wanted in zip(
        model.graph.outputs, reference.outputs, outputs, expected
    ):
        inferred = model.graph.lowered[at].results[port].info
        assert not shapes_conflict(inferred.shape, wanted.shape), (inferred, wanted.shape)
        if result.partial_shape.is_static:
            assert inferred.shape == wanted.shape
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance)


def refusal(path):
    """Why OpenVINO does not read the model or compile it for the CPU; None if it does.

    Call it through `Isolated`.
    """
    try:
        CORE.compile_model(CORE.read_model(path), "CPU", EXACT)
    except RuntimeError as error:
        return " ".join(str(error).split())
    return None

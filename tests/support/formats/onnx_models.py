"""Small ONNX models written in ONNX's text syntax, and ONNX Runtime run plainly on them."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser

from irlens.model import load
from irlens.model.core.dtypes import storage_type
from irlens.model.core.tensor import shapes_conflict
from irlens.runtime.inputs.prepare import prepare_inputs
from irlens.runtime.options import RunOptions
from irlens.runtime.run.session import RunSession


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def parse(text, opset=17, domains=(), **weights):
    """`text` is a graph, and then its functions. Each keyword is an initializer."""
    imports = "".join(f', "{domain}": 1' for domain in domains)
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{imports}]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in weights.items())
    return model


def saved(model, folder, **options):
    onnx.save(model, path := folder / "model.onnx", **options)
    return path


def loaded(folder, text, *settings, **weights):
    return load(saved(parse(text, *settings, **weights), folder))


def run_plainly(source, inputs):
    """`source` is a path or the bytes of a model, which runs as one optimised session."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(source, options).run(None, inputs)


def run_watching_shapes(model, inputs):
    """The run, and each layer whose inferred shape contradicts the computed one."""
    wrong = []

    def watch(computed, _):
        for info, array in zip(computed.layer.lowered.outputs, computed.outputs):
            if array.dtype != object and shapes_conflict(info.shape, array.shape):
                wrong.append(f"{computed.layer.label}: {info}, not {array.shape}")

    simulation = RunSession(model, RunOptions(), on_layer=watch)
    simulation.execute(prepare_inputs(model, RunOptions(), inputs))
    return simulation.run, wrong


def assert_runs_as_plainly(model, inputs=None, tolerance=1e-5):
    """Inputs that are left out are generated. Returns the run."""
    values = prepare_inputs(model, RunOptions(), inputs)
    inputs = {
        layer.name: values[layer.position].astype(storage_type(layer.lowered.outputs[0].dtype))
        for layer in model.inputs
    }
    run, wrong_shapes = run_watching_shapes(model, inputs)
    assert wrong_shapes == []
    for actual, expected in zip(run.outputs, run_plainly(model.path, inputs), strict=True):
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)
    return run

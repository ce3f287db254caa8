"""Public v10 and v11 models with weights give the outputs of real OpenVINO."""

import numpy as np
import openvino as ov
import pytest
from openvino import opset16
from PIL import Image, ImageDraw

from irlens.model import load
from irlens.runtime import simulate
from irlens.runtime.backends.simulator.runner import Simulator
from support.boxes import uniform
from support.oracles.openvino import CORE, EXACT, run_openvino
from support.shared import SHARED, needs_shared, shared_model

pytestmark = needs_shared

WITH_WEIGHTS = sorted(
    str(path.parent.relative_to(SHARED / "models")) for path in SHARED.glob("models/v1[01]/*/*.bin")
)
WITH_CUSTOM_OPS = ["v11/bge-tokenizer"]
QUANTIZED = [folder for folder in WITH_WEIGHTS if folder.endswith("int8")]
FLOATING = [folder for folder in WITH_WEIGHTS if folder not in QUANTIZED + WITH_CUSTOM_OPS]
OPEN_SIZE = 24


def picture(height, width):
    """Text on noise, so that detectors have something to find."""
    image = Image.fromarray((uniform(height, width) * 60 + 190).astype(np.uint8))
    ImageDraw.Draw(image).text((width // 8, height // 4), "OPEN\nMON 42", font_size=height // 6)
    return np.asarray(image)


def input_for(port):
    shape = [dim.get_length() if dim.is_static else OPEN_SIZE for dim in port.partial_shape]
    if len(shape) == 4 and shape[1] <= 3:
        values = picture(*shape[2:]) + uniform(*shape) * 5
    else:
        values = uniform(*shape) * (1 if port.element_type.is_real() else 5)
    return values.astype(port.element_type.to_dtype())


def assert_close(actual, expected):
    """Sums taken in another order differ by a share of their largest terms, not of the result."""
    assert actual.shape == expected.shape
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * scale)


@pytest.mark.parametrize("folder", FLOATING)
def test_floating_point_models(folder):
    reference = CORE.read_model(shared_model(folder))
    inputs = {port.any_name: input_for(port) for port in reference.inputs}
    outputs = simulate(load(shared_model(folder)), inputs, precision="f32").outputs
    for actual, expected in zip(outputs, run_openvino(reference, inputs), strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize(
    "folder", ["v10/license-plate-detection", "v10/test-model", "v11/gesture-classifier"]
)
def test_what_a_last_layer_hides(folder):
    """On made-up inputs these end in an empty table or a saturated softmax, which prove little."""
    reference = CORE.read_model(shared_model(folder))
    inputs = {port.any_name: input_for(port) for port in reference.inputs}
    last = reference.get_results()[0].input_value(0).node
    names = [value.node.friendly_name for value in last.input_values()]
    outputs = simulate(load(shared_model(folder)), inputs, precision="f32", outputs=names).outputs
    shortened = ov.Model(last.input_values(), reference.get_parameters())
    for actual, expected in zip(outputs, run_openvino(shortened, inputs), strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("folder", QUANTIZED)
def test_quantized_models(folder):
    """A value within rounding error of a FakeQuantize boundary may fall to either side. The next
    layers turn that one step into many, so two correct runs drift apart. OpenVINO therefore gets
    our result of each FakeQuantize as an input: what lies between them must then agree as in any
    other model, and a FakeQuantize may be one step off only where its input is on a boundary.
    """
    reference, model = CORE.read_model(shared_model(folder)), load(shared_model(folder))
    widen_to_f32(reference)
    nodes = {node.friendly_name: node for node in reference.get_ops()}
    inputs = [input_for(port) for port in reference.inputs]
    quantized = {}

    def keep(computed):
        if computed.layer.source.type == "FakeQuantize" and not computed.layer.is_constant:
            quantized[nodes[computed.layer.name]] = computed.outputs[0]

    given = dict(zip(model.graph.inputs, inputs, strict=True))
    outputs = Simulator(model.weights, "f32", keep).infer(model.top, given, model.graph.outputs)
    theirs = run_between_quantizers(reference, inputs, quantized)
    for actual, expected in zip(outputs, theirs):
        assert_close(actual, expected)
    taken, made = theirs[len(outputs) :: 2], theirs[len(outputs) + 1 :: 2]
    for (node, actual), data, expected in zip(quantized.items(), taken, made, strict=True):
        assert_same_levels(actual, expected, node, data)


def run_between_quantizers(reference, inputs, quantized):
    """The model's outputs, then the input and the output of each layer in `quantized`."""
    parameters, results = reference.get_parameters(), reference.get_results()
    for node, values in quantized.items():
        output = node.output(0)
        parameters.append(ov.op.Parameter(output.element_type, ov.Shape(values.shape)))
        for user in output.get_target_inputs():
            user.replace_source_output(parameters[-1].output(0))
        results += [ov.op.Result(node.input_value(0)), ov.op.Result(output)]
    # Otherwise the plugin swaps in integer kernels, whose results depend on the CPU.
    options = EXACT | {"LP_TRANSFORMS_MODE": False}
    compiled = CORE.compile_model(ov.Model(results, parameters), "CPU", options)
    return compiled([*inputs, *quantized.values()], share_outputs=True).to_tuple()


def widen_to_f32(reference):
    """OpenVINO folds the weights of an all-f16 model in f16, even when f32 is forced."""
    for node in reference.get_ops():
        kind = node.get_type_name()
        if kind == "Result" or node.get_output_element_type(0) != ov.Type.f16:
            continue
        if kind == "Constant":
            ov.utils.replace_node(node, opset16.constant(node.data.astype(np.float32)))
        elif kind == "Parameter":
            node.set_element_type(ov.Type.f32)
        elif kind == "Convert":
            node.set_attribute("destination_type", "f32")
    reference.validate_nodes_and_infer_types()


def assert_same_levels(actual, expected, quantizer, data):
    first, last, low, high = (stored_values(quantizer.input_value(at).node) for at in range(1, 5))
    steps = quantizer.get_attributes()["levels"] - 1
    error = np.abs(actual - expected) / (np.abs(high - low) / steps)
    from_boundary = np.abs((data - first) / (last - first) * steps % 1 - 0.5)
    assert (error <= 1.001).all(), quantizer.friendly_name
    assert (from_boundary[error > 0.001] < 0.002).all(), quantizer.friendly_name


def stored_values(node):
    return node.data if node.get_type_name() == "Constant" else node.input_value(0).node.data

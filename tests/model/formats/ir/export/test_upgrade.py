import re

import numpy as np
import pytest

from irlens.model import IrlensError, load
from irlens.model.formats.ir.export.upgrade import upgrade
from irlens.runtime import simulate
from support.formats.legacy_cases import (
    healthy_legacy_models,
    legacy_cases,
    recorded_inputs,
    recorded_legacy_models,
    recorded_samples,
    sample,
)
from support.formats.legacy_net import LegacyNet
from support.networks.bodies import ARRAYS, BUILDERS
from support.networks.examples import example
from support.oracles.exports import named_outputs, saved
from support.oracles.openvino import CORE, EXACT, random, run_openvino, save_ir
from support.shared import needs_shared, shared_model

CASES = [case for case in legacy_cases() if not case.engines_disagree]


def upgraded(path, folder):
    return saved(upgrade(load(path)), folder)


@needs_shared
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_recorded_cases_run_on_openvino(case, tmp_path):
    actual, expected = named_outputs(upgraded(case.path, tmp_path), case.inputs()), case.expected()
    for name in case.outputs:
        case.assert_matches(actual[name], expected[name])


@needs_shared
@pytest.mark.parametrize("path", recorded_legacy_models(), ids=lambda path: path.parent.name)
def test_recorded_models_run_on_openvino(path, tmp_path):
    expected = recorded_samples(path)
    inputs = recorded_inputs(load(path))
    actual = named_outputs(upgraded(path, tmp_path), inputs, also=list(expected))
    for name, wanted in expected.items():
        limit = 1e-3 * np.abs(wanted).max()
        np.testing.assert_allclose(sample(actual[name]), wanted, rtol=1e-3, atol=limit)


@needs_shared
def test_models_without_weights_are_refused():
    paths = [path for path in healthy_legacy_models() if not path.with_suffix(".bin").exists()]
    assert paths
    for path in paths:
        with pytest.raises(IrlensError, match=r"\.bin, which is missing; put it beside"):
            upgrade(load(path))


@needs_shared
def test_dropped_statistics_are_noted():
    notes = upgrade(load(shared_model("v3/face-detection-retail-0004-int8"))).notes
    assert any("<statistics>" in note for note in notes)


@pytest.mark.parametrize("name", BUILDERS)
def test_bodies_are_written_back(name, tmp_path):
    path = save_ir(BUILDERS[name], *ARRAYS, folder=tmp_path)
    expected = run_openvino(path, list(ARRAYS))
    with pytest.raises(IrlensError, match="v11 already"):
        upgrade(load(path))
    path.write_text(path.read_text().replace('version="11"', 'version="10"'))
    for actual, wanted in zip(run_openvino(upgraded(path, tmp_path), list(ARRAYS)), expected):
        np.testing.assert_array_equal(actual, wanted, strict=True)


def two_heads(precision="FP32"):
    """Two dense layers with equal weights, stored twice, on the halves of an input."""
    net, weights = LegacyNet(precision), random(2, 3).astype(np.float16)
    (data,) = net.add("data, raw", "Input", [], (1, 6))
    halves = net.add("split", "Split", [data], (1, 3), (1, 3), axis=1)
    for name, half in zip(("z", "a"), halves):
        net.add(name, "FullyConnected", [half], (1, 2), {"weights": weights}, **{"out-size": 2})
    return net, weights.astype(np.float32)


def test_names_and_order_are_kept(tmp_path):
    net, weights = two_heads()
    model = CORE.read_model(upgraded(net.save(tmp_path), tmp_path))
    assert [port.names for port in (*model.inputs, *model.outputs)] == [{"data, raw"}, {"z"}, {"a"}]
    nodes = {node.friendly_name: node for node in model.get_ops()}
    assert [port.names for port in nodes["split"].outputs()] == [{"split.0"}, {"split.1"}]
    assert {name.partition("/")[0] for name in nodes} == {"data, raw", "split", "z", "a"}
    x = random(1, 6)
    expected = x.reshape(2, 1, 3) @ weights.T
    np.testing.assert_allclose(run_openvino(model, [x]), expected, atol=1e-5)


def test_half_precision_weights_stay_so_and_are_shared(tmp_path):
    text = upgraded(two_heads("FP16")[0].save(tmp_path), tmp_path).read_text()
    offsets = re.findall(r'element_type="f16" shape="2,3" offset="(\d+)" size="12"', text)
    assert len(offsets) == 2 == text.count('name="decompression"')
    assert offsets[0] == offsets[1]


def test_precise_marks_are_kept(tmp_path):
    mark = '<rt_info><attribute name="precise" version="0"/></rt_info>'
    head = 'type="ReLU" version="opset1">'
    path = example("healthy", tmp_path, ('version="11"', 'version="10"'), (head, head + mark))
    nodes = CORE.read_model(upgraded(path, tmp_path)).get_ops()
    marked = [n.friendly_name for n in nodes if "DisablePrecisionConversion_0" in n.rt_info]
    assert marked == ["conv1/relu"]


def test_a_custom_layer_is_kept_and_noted(tmp_path):
    net = LegacyNet()
    data = net.add("data", "Input", [], (1, 4))
    net.add("odd", "Sparkle", data, (1, 4), {"weights": random(5)}, glitter=3)
    export = upgrade(load(net.save(tmp_path)))
    assert "extension for Sparkle 'odd'" in export.notes[0]
    (odd,) = (layer for layer in load(saved(export, tmp_path)).layers() if layer.name == "odd")
    assert (odd.source.version, odd.source.attributes) == ("extension", {"glitter": "3"})
    assert odd.lowered.inputs[1].values == tuple(random(5).tolist())


def test_a_scale_in_pre_process_is_noted(tmp_path):
    net = LegacyNet()
    net.add("out", "ReLU", net.add("data", "Input", [], (1, 1, 2, 2)), (1, 1, 2, 2))
    channel = '<channel id="0"><mean value="0.5"/><scale value="10"/></channel>'
    export = upgrade(load(net.save(tmp_path, f"<pre-process>{channel}</pre-process>")))
    assert "<scale>" in export.notes[0]
    x = random(1, 1, 2, 2)
    actual = named_outputs(saved(export, tmp_path), {"data": x})["out"]
    np.testing.assert_allclose(actual, np.maximum(x - 0.5, 0))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('out-size="2"', 'out-size="5"', "cannot write FullyConnected 'z': expected"),
        ('offset="0"', 'offset="4000"', "past the end of legacy.bin"),
        ("</layer>", "", r"line \d+ is broken"),
        ('version="6"', 'version="9"', "expected IR version 2 to 7, 10 or 11, found 9"),
    ],
)
def test_a_broken_model_is_refused(old, new, message, tmp_path):
    path = two_heads()[0].save(tmp_path)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(IrlensError, match=message):
        upgrade(load(path))


def test_memory_becomes_a_variable(tmp_path):
    net = LegacyNet()
    data = net.add("data", "Input", [], (1, 3))
    earlier = net.add("read", "Memory", [], (1, 3), id="sum", index=1, size=2)
    total = net.add("total", "Eltwise", data + earlier, (1, 3))
    net.add("write", "Memory", total, id="sum", index=0, size=2)
    net.add("out", "Power", total, (1, 3), power=1, scale=2, shift=0)
    path, x = net.save(tmp_path), random(1, 3)
    request = CORE.compile_model(upgraded(path, tmp_path), "CPU", EXACT).create_infer_request()
    results = [request.infer([x])[0] for _ in range(3)]
    np.testing.assert_allclose(results, [2 * x, 4 * x, 6 * x], rtol=1e-6)
    np.testing.assert_allclose(simulate(load(path), {"data": x}, steps=3).outputs, [6 * x], 1e-6)

import re
from pathlib import Path

import numpy as np
import openvino as ov
import pytest
from openvino import opset16 as ops

from irlens.model import IrlensError, load
from irlens.runtime.inputs.prepare import prepare_inputs
from irlens.runtime.options import RunOptions
from irlens.runtime.reduce import cut as cutting
from support.formats.legacy_cases import legacy_cases
from support.networks.bodies import ARRAYS, iterator
from support.networks.examples import example
from support.oracles.exports import named_outputs, saved
from support.oracles.openvino import CORE, EXACT, random, run_openvino, save_ir
from support.shared import SHARED, needs_shared

X = random(2, 8)
PASSIVE = ("Assign", "Constant", "Convert", "Parameter", "ReadValue", "Result")


def cut(model, start, end):
    return cutting.cut(model, start, end, Path("exported.xml"))


def read_as_v11(path):
    """OpenVINO converts the f16 outputs that a v10 file has, but not those that are added."""
    text = re.sub(r'(<net[^>]*version=)"10"', r'\1"11"', path.read_text())
    return CORE.read_model(text.encode(), path.with_suffix(".bin").read_bytes())


def named(node, name):
    node.friendly_name = name
    for index, port in enumerate(node.outputs()):
        port.set_names({f"{name}:{index}"})
    return node


def residual(x):
    first = named(ops.matmul(x, random(8, 16), False, False), "first")
    active = named(ops.relu(first), "active")
    weights = named(ops.convert(ops.constant(random(16, 16, dtype=np.float16)), "f32"), "weights")
    second = named(ops.matmul(active, weights, False, False), "second")
    total = named(second + active, "total")
    halves = named(ops.split(total, 1, 2), "halves")
    return named(ops.concat([halves.output(1), x], 1), "last")


@pytest.fixture
def path(tmp_path):
    return save_ir(residual, X, folder=tmp_path, shapes=[(-1, 8)])


@pytest.mark.parametrize(
    ("start", "end", "inputs", "outputs"),
    [
        ([], [], ["x0"], ["last:0"]),
        ([], ["total", "first"], ["x0"], ["total:0", "first:0"]),
        (["x0"], ["halves:1"], ["x0"], ["halves:1"]),
        (["second"], ["halves"], ["active:0"], ["halves:0", "halves:1"]),
        (["total"], ["total"], ["second:0", "active:0"], ["total:0"]),
        (["first:0"], ["second"], ["first:0"], ["second:0"]),
        (["halves"], [], ["total:0", "x0"], ["last:0"]),
    ],
)
def test_a_part_gives_the_tensors_of_the_whole(start, end, inputs, outputs, path, tmp_path):
    whole = named_outputs(path, [X], also=[n for n in inputs + outputs if n != "x0"]) | {"x0": X}
    part = CORE.read_model(saved(cut(load(path), start, end), tmp_path))
    assert [port.any_name for port in part.inputs] == inputs
    assert [port.any_name for port in part.outputs] == outputs
    assert all(port.partial_shape[0].is_dynamic for port in part.inputs)
    for name, actual in zip(outputs, run_openvino(part, [whole[name] for name in inputs])):
        np.testing.assert_allclose(actual, whole[name], rtol=1e-5, atol=1e-5)


def test_only_the_weights_that_are_needed_are_written(path, tmp_path):
    part = saved(cut(load(path), ["second"], ["second"]), tmp_path)
    assert part.with_suffix(".bin").read_bytes() == random(16, 16, dtype=np.float16).tobytes()


def test_an_input_of_the_whole_that_is_still_needed_is_noted(path):
    assert "Parameter 'x0'" in cut(load(path), ["halves"], []).notes[0]
    assert cut(load(path), ["halves"], ["halves"]).notes == []


def test_extension_layers_and_rt_info_are_kept(path, tmp_path):
    fused = '<rt_info><attribute name="fused_names" version="0" value="a, b"/></rt_info>'
    text = path.read_text().replace('"ReLU" version="opset1">', f'"Sparkle" version="mine">{fused}')
    path.write_text(text.replace("</edges>\n\t<rt_info>", '</edges><rt_info><labels value="a b"/>'))
    text = saved(cut(load(path), ["active"], ["total"]), tmp_path).read_text()
    assert 'type="Sparkle" version="mine"' in text
    assert 'name="fused_names" version="0" value="a, b"' in text
    assert '<labels value="a b"' in text


def test_the_weights_of_a_body_move_too(tmp_path):
    def build(x, h):
        return named(iterator(named(x * random(6, 3), "scaled"), h)[0].get_node(), "steps")

    path = save_ir(build, *ARRAYS, folder=tmp_path)
    whole = named_outputs(path, list(ARRAYS), also=["scaled:0"])
    part = saved(cut(load(path), ["steps"], []), tmp_path)
    actual = named_outputs(part, {"scaled:0": whole["scaled:0"], "x1": ARRAYS[1]})
    np.testing.assert_allclose(actual["steps:1"], whole["steps:1"], atol=1e-6)


def test_state_is_kept_with_the_layer_that_reads_it(tmp_path):
    x = ops.parameter([2, 8], np.float32, name="x")
    total = named(ops.read_value(ops.constant(X * 0), "sum") + x, "total")
    model = ov.Model([ops.result(ops.negative(total))], [ops.assign(total, "sum")], [x])
    ov.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
    part = saved(cut(load(tmp_path / "model.xml"), [], ["total"]), tmp_path)
    request = CORE.compile_model(part, "CPU", EXACT).create_infer_request()
    np.testing.assert_allclose([request.infer([X])[0] for _ in range(2)], [X, 2 * X])


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ([], ["nowhere"], "no layer or tensor called 'nowhere'"),
        (["total"], ["first"], "cannot start at 'total': no output of the part depends on it"),
        (["total:0"], ["first"], "cannot start at 'total:0'"),
        (["weights"], [], "Convert 'weights': it depends on no input"),
    ],
)
def test_an_impossible_cut_is_refused(start, end, message, path):
    with pytest.raises(IrlensError, match=message):
        cut(load(path), start, end)


def test_missing_weights_matter_only_if_the_part_has_some(path, tmp_path):
    path.with_suffix(".bin").unlink()
    with pytest.raises(IrlensError, match=r"model\.bin, which is missing"):
        cut(load(path), [], ["first"])
    part = saved(cut(load(path), ["active"], ["active"]), tmp_path)
    first = random(2, 16)
    np.testing.assert_array_equal(run_openvino(part, [first])[0], np.maximum(first, 0))


@needs_shared
@pytest.mark.parametrize(
    "case",
    [case for case in legacy_cases() if case.name.count("/") == 1 and "stories" in case.name],
    ids=lambda case: case.name,
)
def test_the_halves_of_a_legacy_model_give_the_recorded_tensors(case, tmp_path):
    model, recorded = load(case.path), case.inputs() | case.expected()
    inner = [layer.name for layer in model.top.layers() if layer.name in case.expected()]
    middle = inner[len(inner) // 2]
    for start, end in (([], [middle]), ([middle], [])):
        part = CORE.read_model(saved(cut(model, start, end), tmp_path))
        arrays = run_openvino(part, [recorded[port.node.friendly_name] for port in part.inputs])
        for port, actual in zip(part.outputs, arrays):
            case.assert_matches(actual, recorded[min(port.names & recorded.keys())])


@needs_shared
@pytest.mark.parametrize(
    "weights",
    # OpenVINO reads the tokenizer only with an extension.
    [p for p in sorted(SHARED.glob("models/v1[01]/*/*.bin")) if p.parent.name != "bge-tokenizer"],
    ids=lambda path: path.parent.name,
)
def test_the_first_half_of_a_public_model_gives_its_tensors(weights, tmp_path):
    path = weights.with_suffix(".xml")
    model = load(path)
    assert [x.label for x in model.layers() if x.lowered.problem or not x.lowered.is_known] == []
    whole = read_as_v11(path)
    nodes = [node for node in whole.get_ordered_ops() if node.get_type_name() not in PASSIVE]
    middle = (nodes or whole.get_parameters())[len(nodes) // 2]
    values = prepare_inputs(model, RunOptions())
    inputs = {layer.name: values[layer.position] for layer in model.inputs}
    half = ov.Model(
        [ops.result(port) for port in middle.outputs()], whole.get_sinks(), whole.get_parameters()
    )
    export = cut(model, [], [middle.friendly_name])
    part = read_as_v11(saved(export, tmp_path, model.document.version))
    expected, actual = (
        run_openvino(each, [inputs[port.node.friendly_name] for port in each.inputs])
        for each in (half, part)
    )
    for one, other in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(one, other)


def test_precise_marks_are_kept(tmp_path):
    mark = '<rt_info><attribute name="precise" version="0"/></rt_info>'
    head = 'type="ReLU" version="opset1">'
    model = load(example("healthy", tmp_path, (head, head + mark)))
    nodes = CORE.read_model(saved(cut(model, [], ["conv1/relu"]), tmp_path)).get_ops()
    marked = [n.friendly_name for n in nodes if "DisablePrecisionConversion_0" in n.rt_info]
    assert marked == ["conv1/relu"]

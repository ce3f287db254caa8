"""Every expected verdict here was given by the NPU compiler of OpenVINO 2026.5.1, for NPU 4000."""

from pathlib import Path

import numpy as np
import openvino as ov
import pytest
from openvino import opset13 as ops

from irlens.analyzers import check
from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.verify_precision import numeric_findings
from irlens.model import load
from irlens.runtime.worker.protocol import ModelSource, RunRequest
from support.fixing import fix_model, verdicts
from support.formats.onnx_cases import collect_cases, convert
from support.formats.onnx_models import loaded
from support.networks.numerics import call, setup_of
from support.oracles.openvino import random, run_openvino
from support.shared import SHARED, needs_shared

HELD_OUT = Path(__file__).with_name("npu_held_out.txt")


def findings(path, **settings):
    return check(load(path), **{"select": ["device"], "device": "npu", **settings})


def blamed(path, **settings):
    return [(finding.severity, finding.layer) for finding in findings(path, **settings)]


def parameter(shape, dtype="f32", layout=None, name="x"):
    node = ops.parameter(ov.PartialShape(f"[{shape}]"), getattr(ov.Type, dtype), name=name)
    if layout:
        node.set_layout(ov.Layout(layout))
    return node


def save(folder, build, *inputs):
    """The last layer is called y."""
    node = build(*inputs)
    node.friendly_name = "y"
    ov.save_model(ov.Model(node.outputs(), list(inputs)), path := folder / "model.xml", False)
    return path


def dense(x):
    return ops.matmul(x, random(8, 16), False, False)


def test_held_out_operator_tests(tmp_path):
    """None of these tests was looked at while the profile was built."""
    recorded = dict(line.split() for line in HELD_OUT.read_text().splitlines())
    alarms = {"refused": [], "compiles": []}
    for case in (case for case in collect_cases() if case.name in recorded):
        convert(case.model, path := tmp_path / f"{case.name}.xml")
        alarms[recorded[case.name]].append(bool(findings(path)))
    assert sum(map(len, alarms.values())) > 0.9 * len(recorded)
    assert np.mean(alarms["refused"]) >= 0.9
    assert np.mean(alarms["compiles"]) <= 0.02


@pytest.mark.parametrize(
    ("shape", "layout", "expected"),
    [
        ("1,8", None, []),
        ("?,8", None, [("error", "x")]),
        ("?,8", "NC", []),
        ("?,4,8", "N...", []),
        ("4,?,8", "CNH", [("error", "x")]),
        ("?,?,8", "NCH", [("error", "x")]),
        ("1..8,8", None, []),
        ("1,1..512,8", None, [("error", "y")]),
    ],
)
def test_open_dims(shape, layout, expected, tmp_path):
    assert blamed(save(tmp_path, dense, parameter(shape, layout=layout))) == expected


@pytest.mark.parametrize(("depth", "expected"), [(1, []), (2, [("error", "y")])])
def test_a_classifier_with_a_bounded_batch(depth, expected, tmp_path):
    def build(x):
        for channels in (4, 8)[:depth]:
            x = ops.relu(ops.convolution(x, random(8, channels, 3, 3), *[[1, 1]] * 4))
        return ops.matmul(ops.reshape(x, [0, -1], True), random(5, 128), False, True)

    assert blamed(save(tmp_path, build, parameter("1..8,4,4,4"))) == expected


def test_a_layout_needs_the_batch_in_every_input_and_output(tmp_path):
    inputs = parameter("?,8", layout="NC"), parameter("8", name="bias")
    assert blamed(save(tmp_path, ops.add, *inputs)) == [("error", "x")]
    x = parameter("?,4,8", layout="NCH")
    assert blamed(save(tmp_path, lambda x: ops.transpose(x, [1, 0, 2]), x)) == [("error", "x")]


def test_the_advice_on_open_dims_leads_to_a_clean_model(tmp_path):
    path = save(tmp_path, dense, parameter("1,?,8"))
    assert "--shape NAME" in findings(path)[0].message
    fix_model(path, out := tmp_path / "static.xml", shapes={"x": (1, 4, 8)}, device="npu")
    assert findings(out) == []


def test_the_rank_is_limited_only_at_the_inputs_and_outputs(tmp_path):
    def windows(x):
        return ops.transpose(ops.reshape(x, [1, 4, 7, 4, 7, 16], False), [0, 1, 3, 2, 4, 5])

    x = parameter("1,28,28,16")
    assert blamed(save(tmp_path, windows, x)) == [("error", "y")]
    assert blamed(save(tmp_path, lambda x: ops.reshape(windows(x), [16, -1], False), x)) == []


def test_an_operand_from_shapes_is_constant_and_one_from_an_input_is_not(tmp_path):
    def top(x, k):
        return ops.topk(x, ops.squeeze(k, [0]), 0, "max", "value")

    assert blamed(save(tmp_path, lambda x: top(x, ops.shape_of(x)), parameter("8"))) == []
    (finding,) = findings(save(tmp_path, top, parameter("8"), parameter("1", "i64", name="k")))
    assert (finding.layer, finding.severity) == ("y", "error")
    assert "input 1 (k) of TopK" in finding.message


def test_f32_inside_a_model_converts_like_f16(tmp_path):
    def widen(x):
        return ops.convert(x, "f32")

    assert blamed(save(tmp_path, widen, parameter("4,8", "i16"))) == [("error", "y")]
    assert blamed(save(tmp_path, lambda x: ops.relu(widen(x)), parameter("4,8", "i16"))) == []


@pytest.mark.parametrize(
    ("build", "dtype", "arrays"),
    [
        (ops.less, "u8", [np.uint8([[0, 200, 255]]), np.uint8([[255, 100, 255]])]),
        (lambda x: ops.log_softmax(x, -1), "f32", [random(1, 4, 6, 8)]),
    ],
    ids=["comparison", "axis"],
)
def test_fixes_keep_the_values(build, dtype, arrays, tmp_path):
    shape = ",".join(map(str, arrays[0].shape))
    inputs = [parameter(shape, dtype, name=f"x{index}") for index in range(len(arrays))]
    path, out = save(tmp_path, build, *inputs), tmp_path / "fixed.xml"
    assert blamed(path) == [("error", "y")]
    assert verdicts(fix_model(path, out, select=["device"], device="npu")) == ["verified"]
    assert findings(out) == []
    np.testing.assert_array_equal(run_openvino(out, arrays), run_openvino(path, arrays))


@pytest.mark.parametrize(("dtype", "expected"), [("f8e4m3", [("error", "y")]), ("nf4", [])])
def test_types_of_weights(dtype, expected, tmp_path):
    weights = ov.op.Constant(getattr(ov.Type, dtype), ov.Shape([16, 64]), [1.0, 0.0] * 512)

    def build(x):
        return ops.matmul(x, ops.multiply(ops.convert(weights, "f32"), random(16, 1)), False, True)

    assert blamed(save(tmp_path, build, parameter("1,64"))) == expected


def test_other_releases_and_formats_get_warnings(tmp_path):
    path = save(tmp_path, ops.unique, parameter("8"))
    assert blamed(path) == blamed(path, release="2026.5") == [("error", "y")]
    assert blamed(path, release="2025.0") == [("warning", "y")]
    model = loaded(tmp_path, "g (uint8[4] a, uint8[4] b) => (bool[4] y) { y = Less(a, b) }")
    assert [each.severity for each in check(model, device="npu")] == ["warning"]


def test_no_fix_relies_on_precise_marks_unasked(tmp_path):
    def build(x):
        return ops.divide(x, ops.add(ops.abs(x), ops.constant(np.float32(1e-12))))

    path, marked = save(tmp_path, build, parameter("1,8")), tmp_path / "marked.xml"
    assert [each.fix for each in findings(path, select=["epsilon-lost"])] == ["unsafe"]
    fix_model(path, raised := tmp_path / "raised.xml", unsafe=True, device="npu")
    assert "precise" not in raised.read_text()
    assert check(load(raised), device="npu") == []

    fix_model(path, marked, device="gpu")
    (finding,) = findings(marked)
    assert finding.severity == "warning"
    assert "EXECUTION_MODE_HINT=ACCURACY" in finding.message


@pytest.mark.parametrize(("dtype", "fix"), [("f32", "unsafe"), ("f16", None)])
def test_keeping_layers_in_f32_is_no_safe_fix(dtype, fix, tmp_path):
    path = save(tmp_path, lambda x: ops.sqrt(ops.multiply(x, x)), parameter("1,8", dtype))
    np.save(tmp_path / "input.npy", np.full((1, 8), 1000, f"f{int(dtype[1:]) // 8}"))
    model = load(path)
    result = call(RunRequest(ModelSource.of(model), setup_of(model, "f16")))
    fixes = {
        device: [each.fix for each in numeric_findings(model, result, Settings(device=device))]
        for device in ("gpu", "npu")
    }
    assert fixes == {"gpu": ["safe"], "npu": [fix]}


@needs_shared
@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("refused/npu/healthy-bounded", ["dense"]),
        ("refused/npu/matmul-bounded-seq", ["MatMul_70"]),
        ("refused/npu/matrix-nms", ["MatrixNms_208"]),
        ("refused/npu/multinomial", ["Multinomial_192"]),
        ("refused/npu/rank7", ["Parameter_258", "Transpose_261"]),
        ("refused/npu/reshape-from-input", ["Reshape_165"]),
        ("refused/npu/searchsorted", ["SearchSorted_200"]),
        ("refused/npu/state-growing", ["ReadValue_307"]),
        ("refused/npu/strings", ["Parameter_242", "StringTensorUnpack_243"]),
        ("refused/npu/unique", ["Unique_117"]),
        ("refused/npu-accepts/healthy-dyn-layout", []),
        ("reported/npu-int4-asymmetric/healthy", []),
    ],
)
def test_recorded_verdicts(name, layers):
    assert blamed(SHARED / f"{name}.xml") == [("error", layer) for layer in layers]


@needs_shared
def test_asymmetric_weights_compile_and_so_are_a_warning():
    assert blamed(SHARED / "reported/npu-int4-asymmetric/model.xml") == [("warning", "project")]

import json
from importlib.util import find_spec

import numpy as np
import pytest
from openvino import PartialShape
from openvino import opset13 as ops
from typer.testing import CliRunner

from irlens.analyzers import check
from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import fix_all
from irlens.cli.app import create_app
from irlens.model import load
from irlens.model.files.saving import save_copy
from irlens.model.problems import IrlensError
from support.formats.legacy_net import LegacyNet
from support.formats.onnx_models import loaded, run_plainly
from support.oracles.openvino import random, run_openvino, save_ir
from support.shared import SHARED, needs_shared

X = random(1, 8, 4, 4)
STORIES = SHARED / "legacy" / "stories"


def findings(path, device, release=None):
    return check(load(path), select=["device"], device=device, release=release)


def severities(path, device, release=None):
    return [finding.severity for finding in findings(path, device, release)]


def legacy(folder, kind, shape=X.shape, **attributes):
    net = LegacyNet()
    net.add("layer", kind, net.add("x", "Input", [], X.shape), shape, **attributes)
    return net.save(folder)


@pytest.mark.parametrize(
    ("device", "release", "kind", "shape", "attributes", "is_refused"),
    [
        ("cpu-legacy", None, "Reshape", (1, 128), {"dim": "0,-1"}, True),
        ("cpu-legacy", "2020.2", "Reshape", (1, 128), {"dim": "0,-1"}, False),
        ("cpu-legacy", "2020.2", "Reshape", (8, 16), {"dim": "8,16"}, True),
        ("cpu-legacy", "2020.2", "Flatten", (1, 128), {"axis": 1}, True),
        ("cpu-legacy", None, "Activation", X.shape, {"type": "tanh"}, False),
        ("cpu-legacy", None, "Tile", (1, 16, 4, 4), {"axis": 1, "tiles": 2}, False),
        ("cpu-legacy", "2018R4", "Tile", (1, 16, 4, 4), {"axis": 1, "tiles": 2}, True),
        ("cpu-legacy", None, "Tile", (2, 8, 4, 4), {"axis": 0, "tiles": 2}, True),
        ("cpu-legacy", None, "MVN", X.shape, {"eps": 1}, True),
        ("gpu-legacy", None, "MVN", X.shape, {"eps": 1}, False),
        ("gpu-legacy", None, "Permute", X.shape, {"order": "0,1,3,2"}, True),
        ("gpu-legacy", None, "OurOwnLayer", X.shape, {}, True),
        ("myriad", "2019R2", "Exp", X.shape, {}, True),
        ("myriad", "2019R3", "Exp", X.shape, {}, False),
        ("myriad", None, "ArgMax", (1, 1, 4, 4), {"top_k": 1, "axis": 1}, False),
        ("myriad", "2020.2", "ArgMax", (1, 1, 4, 4), {"top_k": 1, "axis": 1}, True),
        ("cpu", None, "OurOwnLayer", X.shape, {}, False),
    ],
)
def test_legacy_layers_are_judged_by_type(
    device, release, kind, shape, attributes, is_refused, tmp_path
):
    path = legacy(tmp_path, kind, shape, **attributes)
    assert severities(path, device, release) == ["error"] * is_refused


def test_modern_ops_under_dynamic_batching(tmp_path):
    path = save_ir(lambda x: ops.unsqueeze(ops.relu(x), 1), X, folder=tmp_path)
    assert severities(path, "cpu-legacy") == severities(path, "gpu-legacy", "2021.4") == ["error"]
    assert severities(path, "cpu-legacy", "2021.4") == []


def test_myriad_by_release(tmp_path):
    path = save_ir(ops.sin, X, folder=tmp_path)
    assert severities(path, "myriad") == severities(path, "myriad", "2021.4") == ["error"]
    assert severities(path, "myriad", "2022.3") == ["warning"]
    assert [f.layer for f in findings(path, "myriad", "2023.0")] == [None]


def test_what_is_folded_is_not_accused(tmp_path):
    def build(x):
        count = ops.reduce_prod(ops.shape_of(x), [0], True)
        return ops.reshape(ops.add(x, ops.sin(ops.constant(X))), count, False)

    assert findings(save_ir(build, X, folder=tmp_path), "myriad") == []


def test_many_layers_of_one_type_are_one_finding(tmp_path):
    path = save_ir(lambda x: [ops.sin(x) for _ in range(20)], X, folder=tmp_path)
    (finding,) = findings(path, "myriad")
    assert "19 more layers" in finding.message


@pytest.mark.parametrize(
    ("shape", "device", "release", "expected"),
    [
        ([-1, 8, 4, 4], "myriad", None, ["error"]),
        ([-1, 8, 4, 4], "npu", None, ["error"]),
        ([-1, 8, 4, 4], "gpu", None, []),
        ([(1, 4), 8, 4, 4], "npu", None, []),
        ([(1, 4), 8, 4, 4], "npu", "2024.3", ["warning"]),
        ([1] * 7, "gpu", None, []),
        ([1] * 7, "gpu", "2021.4", ["error"]),
        ([1] * 7, "gpu", "2022.3", ["error"]),
        ([1] * 8, "gpu", "2023.0", []),
        ([1] * 9, "gpu", None, ["error"]),
        ([1] * 8, "myriad", None, []),
        ([1] * 9, "myriad", None, ["error"]),
        ([2, 8, 4, 4], "ncsdk", None, ["warning"]),
    ],
)
def test_limits_on_shapes(shape, device, release, expected, tmp_path):
    path = save_ir(ops.relu, X, folder=tmp_path, shapes=[PartialShape(shape)])
    assert severities(path, device, release) == expected


def joined(x):
    shared = ops.relu(x)
    return ops.concat([ops.sigmoid(shared), shared], 1)


def test_a_final_concat_gets_a_pool(tmp_path):
    path = save_ir(joined, X, folder=tmp_path)
    (finding,) = findings(path, "ncsdk")
    assert (finding.severity, finding.fix) == ("warning", "safe")
    fixed = fix_all(load(path), Settings(device="ncsdk"), unsafe=False).after
    save_copy(fixed, result := tmp_path / "pooled.xml")
    assert check(load(result), device="ncsdk") == []
    np.testing.assert_array_equal(run_openvino(result, [X]), run_openvino(path, [X]))


def test_a_final_concat_in_onnx(tmp_path):
    text = "g (float[1,8,4,4] x) => (float[1,16,4,4] y) { a = Relu(x) y = Concat<axis=1>(a, x) }"
    model = loaded(tmp_path, text)
    fixed = fix_all(model, Settings(device="ncsdk"), unsafe=False)
    assert [finding.layer for finding in fixed.applied] == ["y"]
    results = (run_plainly(each.document.contents, {"x": X}) for each in (model, fixed.after))
    np.testing.assert_array_equal(*results)


def test_a_pool_after_the_concat_serves_too(tmp_path):
    def build(x):
        return ops.max_pool(joined(x), [1, 1], [1, 1], [0, 0], [0, 0], [1, 1]).output(0)

    assert findings(save_ir(build, X, folder=tmp_path), "ncsdk") == []


def test_a_scatter_of_constants_becomes_a_select(tmp_path):
    def build(x):
        return ops.scatter_nd_update(x, np.int64([[0, 1], [0, -1]]), random(2, 4, 4))

    path, x = save_ir(build, X, folder=tmp_path), X.copy()
    x[0, 1] = np.inf
    fixed = fix_all(load(path), Settings(device="myriad"), unsafe=False).after
    save_copy(fixed, result := tmp_path / "masked.xml")
    assert check(load(result), ignore=["batch"], device="myriad") == []
    np.testing.assert_array_equal(run_openvino(result, [x]), run_openvino(path, [x]))


def test_a_scatter_of_computed_values_has_no_fix(tmp_path):
    path = save_ir(lambda x: ops.scatter_nd_update(x, [[0]], ops.relu(x)), X, folder=tmp_path)
    assert [finding.fix for finding in findings(path, "myriad")] == [None]


@pytest.mark.parametrize(("eps", "expected"), [(1e-3, ["warning"]), (1e-9, [])])
def test_myriad_has_its_own_eps(eps, expected, tmp_path):
    path = save_ir(lambda x: ops.mvn(x, [2, 3], True, eps, "inside_sqrt"), X, folder=tmp_path)
    assert severities(path, "myriad") == expected


def test_an_inner_concat_is_left_alone(tmp_path):
    assert findings(save_ir(lambda x: ops.relu(joined(x)), X, folder=tmp_path), "ncsdk") == []


@pytest.mark.parametrize(
    ("shape", "fixes"), [((1, 8, 4, 4), [None]), ((1, 4, 4, 4), []), ((1, 8, 1, 1), [])]
)
def test_tanh_gets_advice_only(shape, fixes, tmp_path):
    path = save_ir(ops.tanh, random(*shape), folder=tmp_path)
    assert [finding.fix for finding in findings(path, "ncsdk")] == fixes


def test_an_unknown_device_is_refused():
    with pytest.raises(IrlensError, match="no device called 'tpu'"):
        Settings(device="tpu")


@needs_shared
def test_the_known_scatter_is_fixed(tmp_path):
    path = SHARED / "faults" / "myriad-scatter" / "model.xml"
    fixed = fix_all(load(path), Settings(["device"], device="myriad"), unsafe=False).after
    save_copy(fixed, result := tmp_path / "masked.xml")
    assert findings(result, "myriad") == []
    inputs = list(np.load(path.with_name("input.npz")).values())
    np.testing.assert_allclose(run_openvino(result, inputs), run_openvino(path, inputs), atol=1e-5)


@needs_shared
def test_the_tanh_story():
    found = findings(STORIES / "tanh-lrn" / "model.xml", "ncsdk")
    assert {(f.rule, f.fix) for f in found} == {("device-defect", None)}
    assert all("Tanh" in finding.message for finding in found)


@needs_shared
def test_dynamic_batching_agrees_with_the_recorded_engines():
    cases = json.loads((SHARED / "legacy" / "cases.json").read_text())["cases"]
    recorded, judged = {}, {}
    for case in (case for case in cases if "dynamic_batch" in case):
        verdicts = case["dynamic_batch"]
        for release, verdict in {**verdicts, None: verdicts["2019R3"]}.items():
            path = SHARED / "legacy" / case["path"] / "model.xml"
            recorded[path, release] = verdict == "accepted"
            judged[path, release] = not findings(path, "cpu-legacy", release)
    assert judged == recorded
    assert set(recorded.values()) == {True, False}


@needs_shared
@pytest.mark.parametrize("name", ["model.xml", "model.pbtxt"])
def test_the_concat_story(name, tmp_path):
    if name.endswith(".pbtxt") and not find_spec("tensorflow"):
        pytest.skip("verifying the fix needs TensorFlow")
    path, out = STORIES / "concat-tail" / name, tmp_path / name
    assert [f.layer for f in findings(path, "ncsdk")] == ["TfPoseEstimator/feat_concat"]
    assert findings(STORIES / "concat-tail-proxy" / name, "ncsdk") == []
    options = ["--device", "ncsdk", "--select", "device", "--format", "json"]
    result = CliRunner().invoke(create_app(), ["fix", str(path), "-o", str(out), *options])
    assert [fix["verified"] for fix in json.loads(result.stdout)["fixes"]] == [True]
    assert findings(out, "ncsdk") == []

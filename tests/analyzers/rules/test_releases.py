import numpy as np
import pytest
from openvino import opset1, opset3, opset4, opset7, opset8, opset12, opset14, opset15, opset16

from irlens.analyzers import check
from irlens.analyzers.config.releases import Release
from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import fix_all
from irlens.model import load
from irlens.model.files.saving import save_copy
from irlens.model.problems import IrlensError
from support.formats.legacy_net import LegacyNet
from support.oracles.openvino import random, run_openvino, save_ir
from support.shared import SHARED, needs_shared

X = random(1, 4, 6, 6)
WINDOW = {"strides": [2, 2], "pads_begin": [1, 1], "pads_end": [0, 0], "kernel_shape": [2, 2]}


def max_pool(opset, x, dilation=1, rounding="ceil"):
    return opset.max_pool(x, dilations=[dilation] * 2, rounding_type=rounding, **WINDOW)


def resize(x, target, by, mode="linear_onnx"):
    return opset16.interpolate(x, target, mode, by, axes=np.array([2, 3]))


def too_new(path, release):
    return check(load(path), select=["opset-too-new"], release=release)


EQUIVALENT = {
    "softmax": (lambda x: opset8.softmax(x, -3), "2020.1"),
    "gather": (lambda x: opset8.gather(x, [0, 3], 1), "2020.1"),
    "gather from the end": (lambda x: opset8.gather(x, -1, 2), "2021.4"),
    "max pool 8": (lambda x: max_pool(opset8, x).output(0), "2021.4"),
    "max pool 14": (lambda x: max_pool(opset14, x).output(0), "2021.4"),
    "max pool 14 with indices": (lambda x: max_pool(opset14, x, 2), "2022.1"),
    "average pool": (lambda x: opset14.avg_pool(x, exclude_pad=False, **WINDOW), "2021.4"),
    "average pool 16": (
        lambda x: opset16.avg_pool(x, exclude_pad=True, dilations=[1, 1], **WINDOW),
        "2021.4",
    ),
    "pad": (lambda x: opset12.pad(x, [0, 0, 1, 2], [0, 0, 2, 0], "reflect"), "2022.3"),
    "shape": (lambda x: opset3.shape_of(x), "2020.1"),
    "narrow shape": (lambda x: opset3.shape_of(x, "i32"), "2020.1"),
    "gelu": (lambda x: opset7.gelu(x, "erf"), "2021.3"),
    "broadcast": (lambda x: opset3.broadcast(x, [2, 4, 6, 6]), "2020.1"),
    "top k": (lambda x: opset16.topk(x, 2, 1, "max", "value"), "2020.1"),
    "squeeze": (lambda x: opset15.squeeze(x, [0]), "2024.4"),
    "sizes": (lambda x: resize(x, np.array([9, 13]), "sizes"), "2022.3"),
    "scales": (lambda x: resize(x, np.float32([1.5, 2.2]), "scales"), "2022.3"),
    "slice": (lambda x: opset8.slice(x, [1, -4], [2**63 - 1, -1], [2, 1], [-1, 1]), "2021.4"),
}
DIFFERENT = {
    "dilation": (lambda x: max_pool(opset8, x, 2).output(0), "2021.4"),
    "indices": (lambda x: max_pool(opset8, x), "2021.4"),
    "torch rounding": (lambda x: max_pool(opset14, x, 1, "ceil_torch").output(0), "2023.3"),
    "cropping pad": (lambda x: opset12.pad(x, [0, 0, -1, 0], [0] * 4, "edge"), "2022.3"),
    "tanh gelu": (lambda x: opset7.gelu(x, "tanh"), "2021.3"),
    "computed indices": (lambda x: opset8.gather(x, opset1.convert(x, "i32"), 1), "2021.4"),
    "pillow": (lambda x: resize(x, np.array([9, 9]), "sizes", "bilinear_pillow"), "2022.3"),
    "new op": (lambda x: opset4.mish(x), "2020.4"),
}


@pytest.mark.parametrize("name", EQUIVALENT)
def test_an_older_op_computes_the_same(name, tmp_path):
    build, release = EQUIVALENT[name]
    path = save_ir(build, X, folder=tmp_path)
    assert [(f.severity, f.fix) for f in too_new(path, release)] == [("error", "safe")]
    fixed = fix_all(load(path), Settings(["opset-too-new"], release=release), unsafe=False)
    save_copy(fixed.after, older := tmp_path / "older.xml")
    assert (
        check(load(older), select=["structure", "shape", "type"]) == too_new(older, release) == []
    )
    for actual, wanted in zip(run_openvino(older, [X]), run_openvino(path, [X]), strict=True):
        assert actual.dtype == wanted.dtype
        np.testing.assert_allclose(actual, wanted, atol=1e-6)


@pytest.mark.parametrize("name", DIFFERENT)
def test_no_fix_where_the_older_op_differs(name, tmp_path):
    build, release = DIFFERENT[name]
    path = save_ir(build, X, folder=tmp_path)
    assert [f.fix for f in too_new(path, release)] == [None]
    assert too_new(path, "2024.0") == too_new(path, None) == []


def test_many_layers_of_one_op_are_one_finding(tmp_path):
    path = save_ir(lambda x: [opset8.softmax(x, 1) for _ in range(30)], X, folder=tmp_path)
    (finding,) = too_new(path, "2021.4")
    assert "29 more layers" in finding.message
    assert len(finding.offered_fix.edits()) == 30


def test_a_label_newer_than_its_op_is_corrected(tmp_path):
    path = save_ir(lambda x: opset1.tanh(opset1.relu(x)), X, folder=tmp_path)
    original = path.read_text()
    path.write_text(original.replace('"opset1"', '"opset13"'))
    assert len(too_new(path, "2023.1")) == 1
    assert too_new(path, "2023.2") == []
    fixed = fix_all(load(path), Settings(release="2023.1"), unsafe=False)
    assert fixed.after.document.text.content == original


def versions(path, release):
    return [(f.rule, f.severity) for f in check(load(path), select=["version"], release=release)]


def test_ir_versions(tmp_path):
    net = LegacyNet()
    net.add("relu", "ReLU", net.add("x", "Input", [], (1, 4)), (1, 4))
    legacy, modern = net.save(tmp_path), save_ir(opset1.relu, X, folder=tmp_path)
    assert versions(legacy, None) == [("legacy-version", "warning")]
    assert versions(legacy, "2021.1") == [("legacy-version", "error")]
    assert versions(legacy, "2019R2") == versions(legacy, "2020.4") == []
    assert versions(legacy, "2019R1") == versions(modern, "2021.4") == [("ir-too-new", "error")]
    assert versions(modern, "2022.1") == []


@pytest.mark.parametrize("text", ["2019R1", "2019 R1.1", "2019_r1", "2019.1", "2019.1.144"])
def test_spellings_of_a_release(text):
    assert Release.parse(text) == (2019, 1)


@pytest.mark.parametrize("text", ["", "2021", "2021.9", "1999.1", "latest"])
def test_an_unknown_release_is_refused(text):
    with pytest.raises(IrlensError, match="no OpenVINO release"):
        Settings(release=text)


@needs_shared
@pytest.mark.parametrize(
    ("case", "release", "culprit"),
    [("opset-too-new", "2021.4", "Softmax_17"), ("ir-v5", "2022.1", None)],
)
def test_known_faults(case, release, culprit):
    faulty, healthy = (load(SHARED / "faults" / case / n) for n in ("model.xml", "healthy.xml"))
    findings = check(faulty, select=["version"], release=release)
    assert [(f.layer, f.severity) for f in findings] == [(culprit, "error")]
    assert check(healthy, select=["version"], release=release) == []

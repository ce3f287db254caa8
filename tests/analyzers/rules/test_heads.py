import numpy as np
import pytest
from openvino import opset1

from irlens.analyzers import check
from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import fix_all
from irlens.model import load
from irlens.model.files.saving import save_copy
from support.formats import tf_text
from support.formats.legacy_net import LegacyNet
from support.formats.onnx_models import loaded, run_plainly
from support.oracles.openvino import random, run_openvino, save_ir
from support.shared import SHARED, needs_shared

X = random(1, 2, 4, 4)
FAULTS = ["head", "shape"]


def convolved(x, channels=21):
    return opset1.convolution(x, random(channels, 2, 1, 1), [1, 1], [0, 0], [0, 0], [1, 1])


def region(x, classes, channels=21):
    head = opset1.region_yolo(convolved(x, channels), 4, classes, 6, False, [0, 1, 2], 1, 3)
    return opset1.relu(head)


def only_finding(path):
    (finding,) = check(load(path), select=FAULTS)
    assert (finding.rule, finding.severity) == ("head-channels", "error")
    return finding


def save_fixed(path):
    fixed = fix_all(load(path), Settings(["head"]), unsafe=True)
    save_copy(fixed.after, result := path.with_stem("fixed"))
    assert check(load(result), select=FAULTS) == []
    return result


def test_a_region_with_the_stock_class_count(tmp_path):
    wanted = run_openvino(save_ir(lambda x: region(x, 2), X, folder=tmp_path), [X])
    path = save_ir(lambda x: region(x, 80), X, folder=tmp_path)
    finding = only_finding(path)
    assert "fits 2 classes" in finding.message
    assert finding.fix == "unsafe"
    np.testing.assert_array_equal(run_openvino(save_fixed(path), [X]), wanted)


def test_an_edited_class_count_is_not_also_stale_dims(tmp_path):
    path = save_ir(lambda x: region(x, 2), X, folder=tmp_path)
    path.write_text(path.read_text().replace('classes="2"', 'classes="7"'))
    assert "fits 2 classes" in only_finding(path).message


def test_channels_that_no_class_count_fits(tmp_path):
    assert only_finding(save_ir(lambda x: region(x, 2, 22), X, folder=tmp_path)).fix is None


def test_a_legacy_region(tmp_path):
    net = LegacyNet()
    data = net.add("x", "Input", [], (1, 30, 2, 2))
    net.add("head", "RegionYolo", data, (1, 500), classes=20, coords=4, num=5, end_axis=3)
    path = net.save(tmp_path)
    assert "fits 1 class." in only_finding(path).message
    assert "<dim>120</dim>" in save_fixed(path).read_text()


@pytest.mark.parametrize(
    ("logits", "scores", "advice"),
    [(40, 30, "fits 3 classes"), (40, 35, "No class count"), (48, 210, "No class count")],
)
def test_detection_output(logits, scores, advice, tmp_path):
    net = LegacyNet()
    shapes = [(1, logits), (1, scores), (1, 2, 40)]
    inputs = [net.add(f"x{n}", "Input", [], shape)[0] for n, shape in enumerate(shapes)]
    attributes = {"num_classes": 21, "nms_threshold": 0.5, "keep_top_k": 5}
    net.add("head", "DetectionOutput", inputs, (1, 1, 5, 7), **attributes)
    finding = only_finding(path := net.save(tmp_path))
    assert advice in finding.message
    if finding.fix:
        assert 'num_classes="3"' in save_fixed(path).read_text()


def with_target(build, right, wrong, folder):
    path = save_ir(build, X, folder=folder)
    weights = path.with_suffix(".bin")
    weights.write_bytes(
        weights.read_bytes().replace(*(np.int64(t).tobytes() for t in (right, wrong)))
    )
    return path


@pytest.mark.parametrize(
    ("order", "target"),
    [
        ((0, 1, 2, 3), (1, 3, 7, 4, 4)),
        ((0, 1, 2, 3), (1, 3, 7, 16)),
        ((0, 2, 3, 1), (-1, 4, 4, 3, 7)),
        ((0, 2, 3, 1), (1, 48, 7)),
    ],
)
def test_a_head_that_is_only_a_reshape(order, target, tmp_path):
    def build(x):
        moved = opset1.transpose(convolved(x), np.int64(order))
        return opset1.sigmoid(opset1.reshape(moved, np.int64(target), False))

    wanted = run_openvino(save_ir(build, X, folder=tmp_path), [X])
    path = with_target(build, target, [85 if size == 7 else size for size in target], tmp_path)
    assert "fits 2 classes" in only_finding(path).message
    np.testing.assert_array_equal(run_openvino(save_fixed(path), [X]), wanted)


def test_a_head_in_onnx(tmp_path):
    text = """g (float[1,2,4,4] x) => (float[1,3,4,4,85] y) { c = Conv(x, w, b)
        head = Reshape(c, target) t = Transpose<perm=[0,1,3,4,2]>(head) y = Sigmoid(t) }"""
    weights = {"w": random(21, 2, 1, 1), "b": random(21), "target": np.int64([1, 3, 85, 4, 4])}
    model = loaded(tmp_path, text, **weights)
    assert only_finding(model.path).layer == "head"
    fixed = fix_all(model, Settings(["head"]), unsafe=True).after
    assert check(fixed, select=FAULTS) == []
    assert run_plainly(fixed.document.contents, {"x": X})[0].shape == (1, 3, 4, 4, 7)


def test_a_head_in_tensorflow(tmp_path):
    nodes = [
        tf_text.placeholder("x", [1, 4, 4, 2]),
        tf_text.weights("filters", 1, 1, 2, 21),
        tf_text.weights("bias", 21),
        tf_text.convolution("conv", "x", "filters"),
        tf_text.node("biased", "BiasAdd", "conv", "bias", T=tf_text.FLOAT),
        tf_text.reshape("head", "biased", [1, 4, 4, 3, 85]),
        tf_text.node("scores", "Sigmoid", "head", T=tf_text.FLOAT),
    ]
    model = tf_text.load_text(tmp_path, "".join(nodes))
    assert "fits 2 classes" in only_finding(model.path).message
    scores = tf_text.layer_named(load(save_fixed(model.path)), "scores")
    assert scores.lowered.outputs[0].shape == (1, 4, 4, 3, 7)


@needs_shared
def test_a_retrained_caffe_detector(tmp_path):
    (original,) = (SHARED / "models" / "caffe" / "mobilenet-ssd").glob("*.prototxt")
    path = tmp_path / "net.prototxt"
    path.write_text(original.read_text().replace("num_classes: 21", "num_classes: 91"))
    assert "fits 21 classes" in only_finding(path).message
    assert save_fixed(path).read_text() == original.read_text()


def test_a_channel_shuffle_is_no_head(tmp_path):
    def build(x):
        return opset1.reshape(opset1.relu(convolved(x)), np.int64([1, 3, 7, 4, 4]), False)

    path = with_target(build, [1, 3, 7, 4, 4], [1, 3, 9, 4, 4], tmp_path)
    assert [f.rule for f in check(load(path), select=FAULTS)] == ["shape-mismatch"]


@needs_shared
def test_the_known_fault():
    folder = SHARED / "faults" / "yolo-classes"
    assert only_finding(folder / "model.xml").layer == "RegionYolo_9"
    fixed = fix_all(load(folder / "model.xml"), Settings(["head"]), unsafe=True).after
    assert fixed.document.text.content == (folder / "healthy.xml").read_text()
    assert check(fixed, select=FAULTS) == []

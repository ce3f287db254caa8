import os

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from irlens.analyzers import check
from irlens.model import IrlensError, load
from irlens.runtime import simulate
from support.fixing import fix_model, verdicts

WEIGHTS = np.random.default_rng(0).normal(size=(3, 160, 160)).astype(np.float32) / 12
X = np.ones((1, 160), np.float32)


def save(folder):
    """With a large tensor in each of the places where exporters put them."""
    raw, listed, held = WEIGHTS
    stored = [
        numpy_helper.from_array(raw, "raw"),
        helper.make_tensor("listed", TensorProto.FLOAT, listed.shape, listed.ravel()),
        numpy_helper.from_array(np.int64([1, 160]), "target"),
    ]
    stored[0].doc_string = "comes after the data"
    nodes = [
        helper.make_node("Constant", [], ["held"], value=numpy_helper.from_array(held)),
        helper.make_node("Reshape", ["x", "target"], ["a"]),
        *(helper.make_node("MatMul", [a, w], [b]) for a, w, b in zip("abc", NAMES, "bcy")),
    ]
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, X.shape)] for name in "xy")
    graph = helper.make_graph(nodes, "g", *ends, stored)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, path := folder / "m.onnx")
    return path


NAMES = ("raw", "listed", "held")


def test_they_stay_on_disk_and_are_read_from_there(tmp_path):
    model = load(save(tmp_path))
    assert len(model.document.content) < 2000
    assert not [
        each
        for each in check(model)
        if each.severity in ("error", "warning") and each.category != "batch"
    ]
    expected = X @ WEIGHTS[0] @ WEIGHTS[1] @ WEIGHTS[2]
    np.testing.assert_allclose(simulate(model, {"x": X}).outputs[0], expected, atol=1e-4)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_a_fixed_model_holds_them_again(link, tmp_path):
    path, out = save(tmp_path), tmp_path / "out.onnx"
    if link:
        (tmp_path / "snapshot").mkdir()
        link(path, path := tmp_path / "snapshot" / "model.onnx")
    driver = fix_model(path, out, batch="dynamic")
    assert set(verdicts(driver)) == {"verified"} and "does not run" not in driver.summary()
    (tmp_path / "m.onnx").unlink()
    assert b"irlens" not in out.read_bytes()
    [y] = onnxruntime.InferenceSession(out.read_bytes()).run(None, {"x": X.repeat(2, 0)})
    np.testing.assert_allclose(y[1:], X @ WEIGHTS[0] @ WEIGHTS[1] @ WEIGHTS[2], atol=1e-4)


def test_weights_of_another_version_of_the_file_are_never_mixed_in(tmp_path):
    model = load(path := save(tmp_path))
    path.with_suffix(".new").write_bytes(path.read_bytes()[::-1])
    path.with_suffix(".new").replace(path)
    with pytest.raises(IrlensError, match="changed after it was read"):
        model.document.to_bytes()
    with pytest.raises(IrlensError):
        simulate(model, {"x": X})


def test_a_file_that_is_cut_short_is_called_so(tmp_path):
    path = save(tmp_path)
    path.write_bytes(path.read_bytes()[:200_000])
    assert "200,000 bytes that are cut short" in check(load(path))[0].message

"""What a 16-bit simulation rounds, and what it leaves alone."""

from itertools import pairwise

import ml_dtypes
import numpy as np
import openvino as ov
import pytest

from irlens.analyzers.fixes.apply import Fixed
from irlens.model import load
from irlens.model.edit.edits import MarkPrecise
from irlens.model.files.saving import save_copy
from irlens.model.problems import IrlensError
from irlens.runtime import simulate
from support.formats.onnx_models import random, run_plainly
from support.networks.examples import EXAMPLES, example
from support.networks.numerics import brief, build, found_in_run
from support.oracles.openvino import CORE

FORMS = pytest.mark.parametrize("form", ["onnx", "ir"])
X, W = random(4, 8), random(8, seed=1)


@FORMS
@pytest.mark.parametrize(("precision", "kind"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_values_are_those_of_16_bit_arithmetic(precision, kind, form, tmp_path):
    path = build(tmp_path, "r = Relu(x)  m = Mul(r, w)  y = Add(m, r)", X, form, w=W)
    (actual,) = simulate(load(path), {"x": X}, precision=precision).outputs
    positive = np.maximum(X, 0).astype(kind)
    np.testing.assert_array_equal(actual, positive * W.astype(kind) + positive, strict=True)


@pytest.mark.parametrize(("precision", "kind"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_the_blobs_of_legacy_layers_are_rounded(precision, kind, tmp_path):
    """The weights of each output cancel once they are rounded, and not before."""
    path = example("legacy-flatten", tmp_path)
    ones = np.ones((5, 32), np.float32)
    dense = np.hstack([ones + 2**-12, -ones])
    assert not dense.astype(kind).astype(np.float32).sum()
    # Each window of the convolution has its centre inside the image, so all 64 features are 1.
    conv = np.zeros((4, 3, 3, 3), np.float32)
    conv[:, 0, 1, 1] = 1
    path.with_suffix(".bin").write_bytes(conv.tobytes() + dense.tobytes())
    model, inputs = load(path), {"image": np.ones((1, 3, 8, 8), np.float32)}
    assert simulate(model, inputs, precision="f32").outputs[0].tolist() == [[32 * 2**-12] * 5]
    assert simulate(model, inputs, precision=precision).outputs[0].tolist() == [[0] * 5]


@FORMS
@pytest.mark.parametrize("precision", ["f16", "bf16"])
def test_sizes_computed_in_floats_are_not_damaged(precision, form, tmp_path):
    """Neither 16-bit type holds 2051, nor a scale that gives the same size as 1.0009."""
    body = """
        s = Shape(x)  f = Cast <to = 1> (s)  h = Mul(f, one)  t = Cast <to = 7> (h)
        r = Reshape(x, t)  y = Resize(r, , scales)
    """
    x = random(1, 1, 1, 2051)
    path = build(tmp_path, body, x, form, one=1, scales=[1, 1, 1, 1.0009])
    (expected,) = run_plainly(tmp_path / "model.onnx", {"x": x})
    assert simulate(load(path), {"x": x}, precision=precision).outputs[0].shape == expected.shape


def test_layers_that_take_one_tensor_twice_are_visited_once(tmp_path):
    """Visiting each for both of its inputs would take 2**40 steps."""
    names = ["x", *(f"t{n}" for n in range(39)), "y"]
    body = "  ".join(f"{after} = Add({before}, {before})" for before, after in pairwise(names))
    (actual,) = simulate(load(build(tmp_path, body, X)), {"x": X}, precision="bf16").outputs
    np.testing.assert_allclose(actual.astype(np.float32), X * 2.0**40, rtol=2**-8)


def test_a_precise_layer_stays_f32_until_a_16_bit_layer_takes_its_values(tmp_path):
    body = "s = Mul(x, x)  r = Sqrt(s)  y = Neg(r)"
    model = load(build(tmp_path, body, X * 200, "ir"))
    by_name = {layer.name: layer for layer in model.layers()}

    def marked(*names):
        edits = [MarkPrecise(by_name[name]) for name in names]
        return model.edited(edits)

    assert brief(found_in_run(marked("s"), "f16")) == ["error overflow r"]
    assert found_in_run(marked("s", "r"), "f16") == []


def test_openvino_heeds_the_marks_and_its_own_spelling_is_read(tmp_path):
    body = "m = Mul(x, w)  y = Div(m, w)"
    model = load(build(tmp_path, body, X * 200, "ir", w=abs(W) * 1000))
    fixed = Fixed(model, model)
    fixed.apply(found_in_run(model, "f16"))
    save_copy(fixed.after, tmp_path / "fixed.xml")
    for name, is_kept in (("model", False), ("fixed", True)):
        ov.save_model(CORE.read_model(tmp_path / f"{name}.xml"), out := tmp_path / f"{name}16.xml")
        assert ('element_type="f16"' not in out.read_text()) == is_kept
        assert (found_in_run(load(out), "f16") == []) == is_kept


def test_formats_without_the_mark_refuse_it(tmp_path):
    for path in (EXAMPLES / "legacy-flatten.xml", build(tmp_path, "y = Neg(x)", X)):
        model = load(path)
        with pytest.raises(IrlensError, match="no mark for precise"):
            model.document.patch([MarkPrecise(model.inputs[0])], model.weights)

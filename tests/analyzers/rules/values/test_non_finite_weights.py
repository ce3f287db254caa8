"""NaN and Inf in weights are blamed on the constant; in masks and bounds they are left alone."""

import numpy as np
import pytest

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.engine.check import run_rules
from irlens.analyzers.engine.context import Context
from irlens.model import load
from irlens.model.core.model import Model
from irlens.model.core.weights import Weights
from irlens.model.text import TextEdit
from support.formats.caffe_files import write_case
from support.formats.onnx_models import random
from support.formats.tf_text import classifier, load_text
from support.networks.examples import findings
from support.networks.numerics import brief, build, found_in_run

X = random(4, 8)
FORMS = pytest.mark.parametrize("form", ["onnx", "ir"])


def spoiled(value, *shape):
    array = np.abs(random(*shape))
    array.flat[-1] = value
    return array


FAULTS = {
    "matrix": ("y = MatMul(x, w)", spoiled(np.nan, 8, 8)),
    "transposed": ("t = Transpose(w)  y = MatMul(x, t)", spoiled(-np.inf, 8, 8)),
    "f16": ("c = Cast <to = 1> (w)  y = MatMul(x, c)", spoiled(np.inf, 8, 8).astype(np.float16)),
    "bias": ("m = MatMul(x, good)  y = Add(m, w)", spoiled(np.inf, 8)),
    "gain": ("y = Mul(x, w)", spoiled(np.inf, 8)),
    "variance": ("y = BatchNormalization(x, ones, ones, ones, w)", spoiled(np.inf, 8)),
}
INTENDED = {
    "mask": ("a = Add(x, w)  y = Softmax(a)", np.triu(np.full((4, 8), -np.inf, np.float32), 1)),
    "banned token": ("m = MatMul(x, good)  a = Add(m, w)  y = Softmax(a)", spoiled(-np.inf, 8)),
    "anchors": ("m = MatMul(x, good)  a = Add(m, w)  y = Sigmoid(a)", spoiled(np.inf, 4, 8)),
    "bounds": ("y = Min(x, w)", spoiled(np.inf, 8)),
    "fill": ("k = IsNaN(x)  y = Where(k, w, x)", np.full((4, 8), np.nan, np.float32)),
}


def network(folder, case, form):
    body, w = case
    return build(folder, body, X, form, w=w, good=random(8, 8), ones=np.ones(8, np.float32))


@FORMS
@pytest.mark.parametrize("name", FAULTS)
def test_the_constant_is_blamed_once(name, form, tmp_path):
    path = network(tmp_path, FAULTS[name], form)
    (found,) = findings(path, select=["values"])
    assert (found.rule, found.severity) == ("non-finite-weights", "error")
    assert found.subject.is_constant
    assert [each.layer for each in found_in_run(load(path), "f32")] == [found.layer]


@FORMS
@pytest.mark.parametrize("name", INTENDED)
def test_what_is_meant_to_be_infinite_is_no_fault(name, form, tmp_path):
    path = network(tmp_path, INTENDED[name], form)
    assert findings(path, select=["values"]) == found_in_run(load(path), "f32") == []


@FORMS
def test_a_run_finds_what_lies_past_the_part_that_check_reads(form, tmp_path, monkeypatch):
    monkeypatch.setattr("irlens.analyzers.rules.values.non_finite_weights._MAX_VALUES", 1)
    path = build(tmp_path, "m = MatMul(x, w)  y = Tanh(m)", X, form, w=spoiled(np.inf, 8, 256))
    assert findings(path, select=["values"]) == []
    assert brief(found_in_run(load(path), "f32")) == ["error non-finite-weights w"]


def test_a_keystroke_reads_no_weights_far_from_it(tmp_path, monkeypatch):
    chain = "  ".join(f"t{at + 1} = Tanh(t{at})" for at in range(5))
    body = f"t0 = MatMul(x, w)  {chain}  y = Elu(t5)"
    model = load(build(tmp_path, body, X, "ir", w=random(8, 8)))
    settings, reads, read = Settings(select=["values"]), [], Weights.read
    monkeypatch.setattr(Weights, "read", lambda *given: reads.append(given) or read(*given))
    run_rules(first := Context(model, settings))
    at = model.document.text.content.index('alpha="') + len('alpha="')
    edited = Model(model.path, model.document.edited(TextEdit(at, at, "2")), model.weights, model)
    run_rules(Context(edited, settings, first))
    assert len(reads) == 1


def test_tensorflow_and_caffe_weights(tmp_path):
    text = classifier().replace("float_val: 0.27", "float_val: nan", 1)
    assert brief(findings(load_text(tmp_path, text).path, select=["values"])) == [
        "error non-finite-weights filters"
    ]
    path = write_case(tmp_path, "batch-norm")
    variances = (
        next(each for each in load(path).layers() if each.name == "norm").lowered.nodes[1].op
    )
    with path.with_suffix(".caffemodel").open("r+b") as file:
        file.seek(variances.offset)
        file.write(np.float32(np.inf).tobytes())
    assert brief(findings(path, select=["values"])) == ["error non-finite-weights norm"]

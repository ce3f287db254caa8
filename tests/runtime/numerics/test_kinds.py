"""Each kind of numeric fault, in ONNX and in IR: who is blamed, and that the fix fixes it."""

from typing import NamedTuple

import numpy as np
import pytest

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import Fixed
from irlens.analyzers.fixes.verify_precision import fix_numerics, verify_numerics
from irlens.model import load
from irlens.model.files.saving import save_copy
from irlens.runtime.worker.protocol import ModelSource, RunRequest
from support.formats.onnx_models import random, run_plainly
from support.networks.examples import findings
from support.networks.numerics import brief, build, call, found_in_run, setup_of
from support.oracles.openvino import run_openvino

X = random(4, 8)
LAST = np.array([-1])
ZERO_ROW = X * np.float32([[1], [0], [1], [1]])
PADDED = np.float32(X > -0.5)
MEAN = "ReduceMean <axes = [-1]>"
NORM = f"s = Mul(x, x)  m = {MEAN} (s)  a = Add(m, eps)  r = Sqrt(a)  y = Div(x, r)"
LAYER_NORM = (
    f"u = {MEAN} (x)  d = Sub(x, u)  s = Mul(d, d)  m = {MEAN} (s)  a = Add(m, eps)  "
    "r = Sqrt(a)  y = Div(d, r)"
)
SCALED_MASK = "k = Sub(one, x)  m = Mul(k, big)  a = Add(scores, m)  y = Softmax(a)"
CHOSEN_MASK = "k = Less(x, half)  a = Where(k, big, scores)  y = Softmax(a)"
MASKS = {"one": 1, "scores": X}
SOFTMAX = "e = Exp(x)  s = ReduceSum(e, last)  y = Div(e, s)"


class Case(NamedTuple):
    body: str
    x: np.ndarray
    weights: dict
    blamed: tuple = ()
    precision: str = "f16"
    fixed_in: tuple = ("onnx", "ir")


FAULTS = {
    "exp": Case(SOFTMAX, X + 11, {"last": LAST}, ("error overflow e",)),
    "exp in f32": Case(SOFTMAX, X + 88, {"last": LAST}, ("error nan-origin e",), "f32"),
    "softplus": Case(
        "e = Exp(x)  a = Add(e, one)  y = Log(a)", X * 9, {"one": 1}, ("error overflow e",)
    ),
    "hidden": Case(LAYER_NORM, X * 200, {"eps": 1e-5}, ("error overflow s",)),
    "stored in f16": Case(
        NORM, np.float16(X * 200), {"eps": 1e-4}, ("error overflow s",), "declared"
    ),
    "epsilon": Case(
        NORM, ZERO_ROW, {"eps": 1e-12}, ("error precision-nan y", "warning epsilon-lost a")
    ),
    "scaled mask": Case(
        SCALED_MASK,
        PADDED,
        MASKS | {"big": -1e9},
        ("error precision-nan m", "warning constant-overflow m"),
    ),
    "masked row": Case(
        CHOSEN_MASK,
        PADDED * np.float32([[1], [0], [1], [1]]),
        {"half": 0.5, "big": -1e9, "scores": X},
        ("error precision-nan y", "warning constant-overflow a"),
    ),
    "log of softmax": Case("p = Softmax(x)  y = Log(p)", X * 9, {}, ("error precision-nan y",)),
    "variance": Case(
        f"s = Mul(x, x)  m = {MEAN} (s)  u = {MEAN} (x)  v = Mul(u, u)  y = Sub(m, v)",
        X + 60,
        {},
        ("error cancellation y",),
        fixed_in=("ir",),
    ),
    "offset": Case(
        "p = MatMul(x, w)  y = Add(p, b)",
        X + 500,
        {"w": random(8, 8), "b": -500 * random(8, 8).sum(0)},
        ("error cancellation p",),
        "bf16",
    ),
    "small squares": Case(
        f"s = Mul(x, x)  m = {MEAN} (s)  r = Sqrt(m)  y = Div(x, r)",
        X * 3e-4,
        {},
        ("error underflow s",),
        fixed_in=("ir",),
    ),
    "headroom": Case(
        "m = Mul(x, k)  r = Relu(m)  y = Div(r, k)",
        X / abs(X).max() * 60,
        {"k": 1000},
        ("warning low-headroom m",),
        fixed_in=("ir",),
    ),
    "root": Case(
        "r = Sqrt(x)  t = Tanh(r)  y = Neg(t)", X, {}, ("error nan-origin r",), "declared"
    ),
    "angle": Case("y = Acos(x)", X, {}, ("error nan-origin y",), "declared"),
    "entropy": Case(
        "l = Log(x)  y = Mul(l, x)", np.maximum(X, 0), {}, ("error nan-origin l",), "declared"
    ),
    "input": Case(
        "t = Neg(x)  y = Add(t, x)",
        np.where(X > 1, np.nan, X),
        {},
        ("error nan-origin x",),
        "f32",
        (),
    ),
    "infinite input": Case(
        "y = Sub(x, x)", np.where(X > 1, np.inf, X), {}, ("error nan-origin x",), "f32", ()
    ),
    "weights": Case(
        "y = Mul(x, w)", X, {"w": [np.nan, *range(7)]}, ("error nan-origin w",), "f16", ()
    ),
}
HEALTHY = {
    "mask of -inf": Case(CHOSEN_MASK, PADDED, {"half": 0.5, "big": -np.inf, "scores": X}),
    "absorbed mask": Case(CHOSEN_MASK, PADDED, {"half": 0.5, "big": -1e9, "scores": X}),
    "modest mask": Case(SCALED_MASK, PADDED, MASKS | {"big": -1e4}),
    "mask as input": Case("a = Add(x, s)  y = Softmax(a)", np.where(X > 1, -np.inf, X), {"s": X}),
    "guarded root": Case(
        "k = Greater(x, zero)  r = Sqrt(x)  y = Where(k, r, zero)", X, {"zero": 0}
    ),
    "saturating sigmoid": Case("e = Exp(x)  a = Add(e, one)  y = Div(one, a)", X * 9, {"one": 1}),
    "clamped overflow": Case(
        "m = Mul(x, k)  y = Clip(m, low, high)", X * 100, {"k": 1000, "low": -6, "high": 6}
    ),
    "idle epsilon": Case(LAYER_NORM, X, {"eps": 1e-12}),
    "unlikely classes": Case("y = Sigmoid(x)", X - 17, {}),
}
FORMS = pytest.mark.parametrize("form", ["onnx", "ir"])


def model_of(case, folder, form):
    return load(build(folder, case.body, case.x, form, **case.weights))


@FORMS
@pytest.mark.parametrize("name", FAULTS)
def test_the_culprit_is_blamed_and_fixed(name, form, tmp_path):
    case = FAULTS[name]
    model = model_of(case, tmp_path, form)
    assert tuple(brief(found_in_run(model, case.precision))) == case.blamed
    fixed, setup = Fixed(model, model), setup_of(model, case.precision)
    fix_numerics(fixed, Settings(), setup, call, unsafe=True)
    assert bool(fixed.applied) == (form in case.fixed_in)
    if not fixed.applied:
        return
    verdict = verify_numerics(fixed, Settings(), setup, call)
    assert verdict.status == "verified", verdict
    save_copy(fixed.after, out := tmp_path / f"fixed{model.path.suffix}")
    assert findings(out, ignore=["batch"]) == [] and found_in_run(load(out), case.precision) == []
    run = run_openvino if form == "ir" else run_plainly
    (before,), (after,) = (run(path, {"x": case.x}) for path in (model.path, out))
    assert np.isfinite(after).all()
    if all(finding.fix == "safe" for finding in fixed.applied) and case.x.dtype == np.float32:
        known = np.isfinite(before) & (before != 0)
        np.testing.assert_allclose(after[known], before[known], rtol=1e-3, atol=2e-3)


@FORMS
@pytest.mark.parametrize("name", HEALTHY)
def test_harmless_values_are_no_fault(name, form, tmp_path):
    model = model_of(HEALTHY[name], tmp_path, form)
    for precision in ("declared", "f16", "bf16"):
        assert brief(found_in_run(model, precision)) == []


@FORMS
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (FAULTS["epsilon"], ["warning epsilon-lost a"]),
        (FAULTS["scaled mask"], ["warning constant-overflow m"]),
        (FAULTS["hidden"], []),
        (HEALTHY["modest mask"], []),
        (HEALTHY["mask of -inf"], []),
        (Case("y = Add(x, tiny)", X, {"tiny": 1e-12}), []),
        (Case("y = Min(x, big)", X, {"big": 1e9}), []),
    ],
)
def test_constants_are_checked_for_f16_devices_without_a_run(case, expected, form, tmp_path):
    path = model_of(case, tmp_path, form).path
    assert brief(findings(path, device="gpu", select=["precision"])) == expected
    assert findings(path, select=["precision", "nan"]) == []


def test_weights_that_overflow_are_not_called_a_mask(tmp_path):
    weights = -abs(random(8, 8)) * 1e6
    path = build(tmp_path, "y = MatMul(x, w)", X, w=weights)
    messages = [each.message for each in found_in_run(load(path), "f16")]
    assert messages and all("Rescale" in each and "mask" not in each for each in messages)


def test_the_lowest_f32_is_clamped_and_mentioned(tmp_path):
    path = build(tmp_path, SCALED_MASK, PADDED, big=np.finfo(np.float32).min, **MASKS)
    assert brief(found_in_run(load(path), "f16")) == ["info constant-overflow m"]


def test_a_fix_that_does_not_help_is_not_verified(tmp_path):
    """The output itself is too large for the f16 in which the model gives it."""
    model = load(build(tmp_path, "m = Mul(x, x)  y = Neg(m)", np.float16(X * 200)))
    fixed = Fixed(model, model)
    fixed.apply(found_in_run(model, "declared"))
    assert fixed.applied
    assert (
        verify_numerics(fixed, Settings(), setup_of(model, "declared"), call).status != "verified"
    )


def test_an_overflow_in_a_loop_is_blamed_inside_it(tmp_path):
    body = """
        y = Loop(n, , x) <body = b (int64 i, bool c, float[4,8] h) => (bool d, float[4,8] o) {
            d = Identity(c)  [grow] g = Mul(h, h)  [turn] o = Neg(g) }>
    """
    path = build(tmp_path, body, X * 2, n=np.array(4))
    assert brief(found_in_run(load(path), "f16")) == ["error overflow grow"]


def test_layers_after_an_overflow_are_not_blamed_and_peaks_are_those_of_f32(tmp_path):
    """Only the first row overflows, in the first norm. That makes the second norm's input wrong."""
    x, w = random(64, 64), random(64, 64, seed=1)
    x[0, 0] = 300
    body = (
        f"s = Mul(x, x)  m = {MEAN} (s)  r = Sqrt(m)  n = Div(x, r)  p = MatMul(n, w)  "
        f"g = Mul(p, k)  h = Add(g, x)  t = Mul(h, h)  v = {MEAN} (t)  q = Sqrt(v)  y = Div(h, q)"
    )
    model = load(build(tmp_path, body, x, w=w, k=100))
    result = call(RunRequest(ModelSource.of(model), setup_of(model, "f16")))
    hidden = x / np.sqrt((x * x).mean(1, keepdims=True)) @ w * 100 + x
    peaks = {(each.kind, model.find(each.key).name): each.peak for each in result.observations}
    expected = {("overflow", "s"): 300**2, ("overflow", "t"): (hidden**2).max()}
    assert peaks == pytest.approx(expected, rel=1e-4)


def test_an_overflow_that_only_an_earlier_one_causes_is_not_blamed(tmp_path):
    """The norm gives zeros in place of ones, and so the difference is 100 in place of 0."""
    body = (
        f"s = Mul(x, x)  m = {MEAN} (s)  r = Sqrt(m)  n = Div(x, r)  "
        "d = Sub(one, n)  e = Mul(d, k)  f = Exp(e)  y = Div(one, f)"
    )
    model = load(build(tmp_path, body, np.full((4, 8), 300, np.float32), one=1, k=100))
    assert brief(found_in_run(model, "f16")) == ["error overflow s"]


def test_a_wrong_output_is_named_although_no_layer_is_to_blame(tmp_path):
    """Each squaring doubles the error."""
    steps = "  ".join(f"t{at + 1} = Mul(t{at}, t{at})" for at in range(8))
    x = 1 + random(4, 8) / 1000
    model = load(build(tmp_path, f"t0 = Abs(x)  {steps}  y = Neg(t8)", x))
    rounded = x.astype(np.float16)
    for _ in range(8):
        rounded = rounded * rounded
    error = np.linalg.norm(rounded - x**256) / np.linalg.norm(x**256)
    result = call(RunRequest(ModelSource.of(model), setup_of(model, "f16")))
    assert result.observations == []
    assert f"the output of 'y' is {100 * error:.2g}% off" in result.notes[0]

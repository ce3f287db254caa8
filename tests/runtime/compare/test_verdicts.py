"""The verdict is taken at the outputs, and a pass needs evidence."""

import numpy as np
import onnx
import openvino as ov
import pytest
from openvino import opset13 as ops

from support.command import assert_refused, irlens, irlens_json
from support.formats.onnx_models import parse, random, run_plainly
from support.networks.conversions import IMAGE, WEIGHTS, blame, compared, write_ir, write_onnx
from support.oracles.openvino import CORE, run_openvino

HEADS = """
net (float[1,16] x) => (float[1,8] y, float[1,8] s) {
    h = MatMul(x, first)
    a = Relu(h)
    y = MatMul(a, second)
    s = Sigmoid(y)
}
"""
DENSE = {"first": random(16, 32, seed=1) / 4, "second": random(32, 8, seed=2) / 4}
ONE_HEAD = [(", float[1,8] s", ""), ("s = Sigmoid(y)", "")]
RENAMED = [("[1,8] y", "[1,8] p"), ("[1,8] s", "[1,8] q"), ("y = ", "p = ")]


@pytest.fixture
def pair(tmp_path):
    """Compares the network after the swaps `both` with the one after `swaps` as well."""

    def pair(*swaps, text=HEADS, both=(), weights=DENSE, changed=None, x=None, **options):
        reference = write_onnx(tmp_path / "reference.onnx", *both, text=text, **weights)
        write = write_ir if (kind := options.pop("ir", None)) is not None else write_onnx
        path = tmp_path / ("candidate.onnx" if kind is None else "candidate.xml")
        own = weights | (changed or {}) | (kind or {})
        candidate = write(path, *both, *swaps, text=text, **own)
        if x is not None:
            np.savez(tmp_path / "x.npz", **x)
        return compared(reference, candidate, *([tmp_path / "x.npz"] if x else []), **options)

    return pair


def outcome(result):
    return result.verdict, [cause for _, cause in blame(result)][:1]


def test_a_dropped_output_differs_and_an_added_one_is_noted(pair):
    result = pair(*ONE_HEAD)
    assert (result.verdict, blame(result)) == ("differ", [("s", "missing-output")])
    added = pair(("[1,8] s", "[1,8] s, float[1,32] a"))
    assert added.verdict == "agree"
    assert "the output 'a', which the reference lacks" in added.notes[0]


def test_outputs_under_each_others_names_differ(pair):
    swaps = ("y = MatMul", "s = MatMul"), ("s = Sigmoid(y)", "y = Sigmoid(s)")
    assert outcome(pair(*swaps)) == ("differ", ["swapped-outputs"])


def test_renamed_outputs_are_compared_in_their_order(pair):
    assert pair(*RENAMED, ("s = Sigmoid(y)", "q = Sigmoid(p)")).verdict == "agree"
    assert pair(*RENAMED, ("s = Sigmoid(y)", "q = Tanh(p)")).verdict == "differ"
    turned = ("float[1,8] p, float[1,8] q", "float[1,8] q, float[1,8] p")
    assert pair(*RENAMED, ("s = Sigmoid(y)", "q = Sigmoid(p)"), turned).verdict == "differ"


def test_a_softmax_that_is_added_or_lost_differs(pair):
    add = [("[1,8] y", "[1,8] p"), ("second)", "second) p = Softmax(y)")]
    assert outcome(pair(*add, both=ONE_HEAD)) == ("differ", ["extra-layers"])
    lose = [(new, old) for old, new in add]
    assert outcome(pair(*lose, both=ONE_HEAD + add)) == ("differ", ["missing-layers"])


def test_a_transposed_output_differs(pair):
    text = "net (float[1,6,16] x) => (float[1,A,B] y) { h = MatMul(x, first) y = Tanh(h) }"
    swap = ("y = Tanh(h)", "t = Tanh(h) y = Transpose<perm=[0,2,1]>(t)")
    assert pair(swap, text=text).verdict == "differ"


def test_outputs_that_end_elsewhere_are_inconclusive(pair):
    result = pair(("[1,8] y", "[1,32] a"), both=ONE_HEAD)
    assert result.verdict == "inconclusive"
    assert "'y' of" in result.summary


@pytest.mark.parametrize("kind", [np.int64, np.float32])
def test_ids_are_equal_or_not(kind, pair):
    name, code = ("int64", 7) if kind is np.int64 else ("float", 1)
    text = f"""net (float[1,16] x) => ({name}[1,1] y) {{
        h = MatMul(x, first) i = ArgMax<axis=1>(h) c = Cast<to={code}>(i) y = Add(c, offset) }}"""
    weights = DENSE | {"offset": kind(30000)}
    assert pair(text=text, weights=weights).verdict == "agree"
    assert pair(text=text, weights=weights, changed={"offset": kind(30002)}).verdict == "differ"


def test_a_small_value_with_the_wrong_sign_differs(pair):
    text = "net (float[1,16] x) => (float[1,1] y) { m = ReduceMean(x) y = Mul(m, tiny) }"
    sides = {"weights": {"tiny": np.float32(1e-5)}, "changed": {"tiny": np.float32(-1e-5)}}
    assert pair(text=text, **sides).verdict == "differ"


def test_nan_on_both_sides_shows_nothing(pair):
    both = [*ONE_HEAD, ("a = Relu(h)", "a = Sqrt(h)")]
    result = pair(both=both, changed={"second": DENSE["second"] * 5})
    assert (result.verdict, "gives NaN" in result.summary) == ("inconclusive", True)


def test_an_output_that_inputs_do_not_change_shows_nothing(pair):
    both = [*ONE_HEAD, ("a = Relu(h)", "low = Sub(h, shift) a = Relu(low)")]
    sides = {"weights": DENSE | {"shift": np.float32(50)}, "changed": {"second": -DENSE["second"]}}
    for x in (None, {"x": random(1, 16)}):
        result = pair(both=both, x=x, **sides)
        assert (result.verdict, "do not change" in result.summary) == ("inconclusive", True)
    assert pair(both=both, x={"x": 99 * random(1, 16)}, **sides).verdict == "differ"


def test_scores_beside_boxes_are_judged_by_their_own_range(pair):
    text = """net (float[1,20,16] x) => (float[1,20,12] found) {
        b = MatMul(x, to_boxes) c = MatMul(x, to_scores) s = Sigmoid(c)
        found = Concat<axis=2>(b, s) }"""
    weights = {"to_boxes": 80 * abs(random(16, 4)), "to_scores": random(16, 8) / 9}
    assert pair(text=text, weights=weights, ir={"half": True}).verdict == "agree"
    result = pair(("Sigmoid(c)", "Sub(c, c)"), text=text, weights=weights, ir={"half": True})
    assert (result.verdict, "at most" in result.summary) == ("differ", True)


def quantized(path, low, high, scale=1.0):
    """A classifier on an offset of 100, behind a quantizer unless `low` is None."""
    x = data = ops.parameter([1, 16], np.float32, name="x")
    if low is not None:
        data = ops.fake_quantize(x, *map(np.float32, (low, high, low, high)), 256, name="fq")
    product = ops.matmul(data, 4 * DENSE["first"] * np.float32(scale), False, False, name="dense")
    ov.save_model(ov.Model([ops.add(product, np.float32(100), name="logits")], [x]), path, False)
    return path


def test_quantization_is_judged_without_the_offset_and_explains_only_its_own_error(tmp_path):
    np.save(x := tmp_path / "x.npy", values := random(1, 16, seed=3))
    reference = quantized(tmp_path / "float.xml", None, None)
    good, clipping = quantized(tmp_path / "a.xml", -4, 4), quantized(tmp_path / "b.xml", 0, 0.5)
    expected, actual = (run_openvino(path, [values])[0] for path in (reference, clipping))
    assert expected.argmax() != actual.argmax()
    assert np.linalg.norm(expected - actual) < 0.1 * np.linalg.norm(expected)
    assert compared(reference, good, x).verdict == "agree"
    assert blame(compared(reference, clipping, x)) == [("fq", "quantization")]
    assert compared(reference, quantized(tmp_path / "e.xml", -4, 0.1)).verdict == "inconclusive"
    assert compared(reference, quantized(tmp_path / "c.xml", -4, 4, 1.1), x).verdict == "differ"
    assert compared(good, quantized(tmp_path / "d.xml", -4, 4, 1.02), x).verdict == "differ"


def test_a_mask_of_bytes_is_no_quantization(pair):
    both = [*ONE_HEAD, ("a = Relu(h)", "m = Cast<to=1>(mask) a = Mul(h, m)")]
    weights = DENSE | {"mask": (random(32) > 0).astype(np.uint8)}
    result = pair(both=both, weights=weights, changed={"second": DENSE["second"] * 1.05})
    assert outcome(result) == ("differ", ["weights"])


def test_16_bit_weights_excuse_only_what_they_cause(pair):
    changed = {"second": DENSE["second"] * 1.01}
    assert pair(ir={"half": True}).verdict == "agree"
    assert outcome(pair(ir={"half": True}, changed=changed)) == ("differ", ["weights"])
    assert pair(ir={"half": True}, changed=changed, tolerance=0.02).verdict == "agree"
    assert outcome(pair(ir={"half": True}, tolerance=1e-5)) == ("differ", ["rounding"])


def test_errors_that_only_add_up_still_differ(pair):
    steps = " ".join(f"v{n + 1} = Mul(v{n}, gain)" for n in range(40))
    text = f"net (float[1,16] v0) => (float[1,16] v40) {{ {steps} }}"
    sides = {"weights": {"gain": np.float32(1.1)}, "changed": {"gain": np.float32(1.1005)}}
    result = pair(text=text, **sides)
    assert (result.verdict, blame(result)) == ("differ", [("v40", None)])


def test_generated_pixels_are_bright_enough_to_show_bgr(source, tmp_path):
    swapped = write_ir(tmp_path / "model.xml", half=True, w1=WEIGHTS["w1"][:, ::-1].copy())
    assert outcome(compared(source, swapped)) == ("differ", ["channel-order"])


def test_generated_values_reach_below_zero_where_the_model_takes_that(pair):
    text = "net (float[1,16] x) => (float[1,32] y) { a = Relu(x) y = MatMul(a, first) }"
    assert blame(pair(("Relu", "Abs"), text=text)) == [("a", None)]
    assert pair(both=[("Relu", "Sqrt")], text=text, ir={}).verdict == "agree"


def test_a_scale_that_only_drowns_an_epsilon_is_no_cause(pair):
    text = """net (float[4,16] x) => (float[4,32] y) {
        h = MatMul(x, first) y = LayerNormalization<epsilon=1e-9>(h, ones) }"""
    weights = DENSE | {"ones": np.ones(32, np.float32)}
    result = pair(("1e-9", "1.0"), text=text, weights=weights)
    assert (result.verdict, blame(result)) == ("differ", [("y", None)])


MASKED = """net (float[1,8,16] x, int64[1,8] attention_mask) => (float[1,8,32] y) {
    h = MatMul(x, first) m = Cast<to=1>(attention_mask) u = Unsqueeze(m, last) y = Mul(h, u) }"""


def test_padded_positions_do_not_count_but_generated_masks_have_them(pair):
    sides = {"text": MASKED, "weights": DENSE | {"last": np.int64([2])}}
    x = {"x": random(1, 8, 16), "attention_mask": np.int64([[1] * 5 + [0] * 3])}
    assert pair(("Mul(h, u)", "Identity(h)"), x=x, **sides).verdict == "agree"
    assert pair(x=x, changed={"first": -DENSE["first"]}, **sides).verdict == "differ"
    pooled = [
        ("[1,8,32] y", "[1,1,32] y"),
        ("y = Mul(h, u)", "k = Mul(h, u) y = ReduceMean<axes=[1]>(k)"),
    ]
    assert pair(("Mul(h, u)", "Identity(h)"), both=pooled, **sides).verdict == "differ"


NOISY = """net (float[1,256] x) => (float[1,256] y) {
    n = RandomNormalLike(x) m = Add(x, n) y = Mul(m, gain) }"""


def test_both_sides_get_the_same_noise(pair):
    sides = {"text": NOISY, "weights": {"gain": np.float32(2)}, "ir": {}}
    assert pair(**sides).verdict == "agree"
    assert blame(pair(changed={"gain": np.float32(3)}, **sides)) == [("y", "scale")]
    assert pair(("Like(x)", "Like<scale=3.0>(x)"), **sides).verdict == "differ"


def test_noise_that_cannot_be_shared_is_named(pair, tmp_path):
    model = write_onnx(tmp_path / "model.onnx", text=NOISY, gain=np.float32(2))
    x = {"x": random(1, 256)}
    np.savez(tmp_path / "run.npz", y=run_plainly(model, x)[0], **x)
    result = compared(tmp_path / "run.npz", model)
    assert (result.verdict, "RandomNormalLike 'n'" in result.summary) == ("inconclusive", True)


def test_both_branches_of_an_if_are_compared(pair):
    text = """net (float[1,16] x, bool c) => (float[1,16] y) { y = If(c) <
        then_branch = t () => (float[1,16] a) { a = Tanh(x) },
        else_branch = e () => (float[1,16] b) { b = Neg(x) }> }"""
    assert pair(text=text).verdict == "agree"
    assert [pair(swap, text=text).verdict for swap in (("Tanh", "Sin"), ("Neg", "Abs"))] == [
        "differ"
    ] * 2
    by_data = [
        (", bool c", ""),
        ("y = If", "m = ReduceMax<keepdims=0>(x) c = Greater(m, nine) y = If"),
    ]
    result = pair(("Tanh", "Sin"), text=text, both=by_data, weights={"nine": np.float32(9)})
    assert (result.verdict, "never ran" in result.summary) == ("inconclusive", True)


def accumulator(path, decay):
    x = ops.parameter([1, 4], np.float32, name="x")
    state = ops.read_value(ops.constant(np.zeros((1, 4), np.float32)), "sum", np.float32, [1, 4])
    total = ops.add(state, x, name="total")
    write = ops.assign(ops.multiply(total, np.float32(decay), name="kept"), "sum")
    ov.save_model(ov.Model([ops.result(total)], [write], [x]), path, False)
    return path


def test_state_is_compared_over_a_second_step_and_is_no_output(tmp_path):
    reference = accumulator(tmp_path / "reference.xml", 0.5)
    same = compared(reference, accumulator(tmp_path / "same.xml", 0.5))
    assert (same.verdict, [p.candidate.name for p in same.pairs if p.output]) == (
        "agree",
        ["total"],
    )
    result = compared(reference, accumulator(tmp_path / "other.xml", 0.9))
    assert (result.verdict, blame(result)[0][0]) == ("differ", "kept")
    assert "at step 2" in result.summary


def test_a_recording_must_hold_the_outputs(source, image, tmp_path):
    network = CORE.read_model(source)
    network.add_outputs(["dense"])
    scores, dense = run_openvino(network, [IMAGE])
    np.savez(path := tmp_path / "device.npz", dense=dense, result=-scores)
    assert compared(source, path, image).verdict == "inconclusive"
    np.savez(path, dense=dense, result=scores)
    assert compared(source, path, image).verdict == "agree"
    np.savez(path, image=IMAGE, scores=scores, boxes=random(1, 4))
    assert compared(path, source).verdict == "inconclusive"


def test_numbered_names_may_belong_to_other_layers(image, tmp_path):
    swaps = [("smooth", "AvgPool_791"), ("joined", "Add_792")]
    model = write_ir(tmp_path / "model.xml", *swaps)
    network = CORE.read_model(model)
    network.add_outputs(["AvgPool_791", "Add_792"])
    scores, smooth, joined = run_openvino(network, [IMAGE])
    arrays = {"AvgPool_791": joined, "Add_792": smooth, "scores": scores}
    np.savez(path := tmp_path / "device.npz", **arrays)
    assert compared(model, path, image).verdict == "agree"
    np.savez(path, **arrays | {"scores": scores[:, ::-1]})
    assert blame(compared(model, path, image)) == [("scores", "device")]


def test_the_command_has_one_status_for_each_verdict(tmp_path):
    reference = write_onnx(tmp_path / "reference.onnx", text=HEADS, **DENSE)
    off = write_onnx(
        tmp_path / "off.onnx", text=HEADS, **DENSE | {"second": DENSE["second"] * 1.04}
    )
    cut = write_onnx(tmp_path / "cut.onnx", *ONE_HEAD, ("[1,8] y", "[1,32] a"), text=HEADS, **DENSE)
    answer = irlens_json("compare", reference, off, status=1)
    assert (answer["verdict"], answer["outputs"][0]["error"]) == (
        "differ",
        pytest.approx(0.04, 1e-3),
    )
    assert irlens_json("compare", reference, off, "--tolerance", 0.05)["verdict"] == "agree"
    assert irlens_json("compare", reference, cut, status=2)["verdict"] == "inconclusive"
    assert_refused(irlens("compare", reference, off, "--tolerance", 5), "0.05 for 5%")
    (tmp_path / "irlens.toml").write_text("tolerance = 0.05")
    assert irlens_json("compare", reference, off)["verdict"] == "agree"


def test_16_bits_get_one_verdict(tmp_path):
    text = "net (float[1,256] x) => (float[1,256] y) { a = Add(x, big) y = Sub(a, big) }"
    model = write_onnx(tmp_path / "model.onnx", text=text, big=np.float32(300))
    np.save(x := tmp_path / "x.npy", random(1, 256))
    command = ("compare", model, model, "--precision", "f16", "--input", x)
    assert irlens_json(*command, status=1)["first_divergence"] == {
        "layer": "y",
        "cause": "rounding",
    }
    findings = irlens_json(*command, "--tolerance", 0.2)["findings"]
    assert [each["severity"] for each in findings] == ["warning"]


def test_fix_is_verified_only_if_the_outputs_agree(source, image, tmp_path):
    swaps = ("count_include_pad=0", "count_include_pad=1"), ("Tanh(dense)", "Sin(dense)")
    flags = ("--source", source, "--unsafe", "--select", "drift", "-o", tmp_path / "out.xml")
    answer = irlens_json("fix", write_ir(tmp_path / "two.xml", *swaps), *flags, status=1)
    assert [(fix["layer"], fix["verified"]) for fix in answer["fixes"]] == [("smooth", False)]
    result = irlens("fix", write_ir(tmp_path / "one.xml", swaps[1]), *flags)
    assert (result.returncode, "Nothing to fix" in result.stdout) == (1, False)


def test_an_antialiased_resize_is_fixed_for_the_real_engine(tmp_path):
    text = """net (float[1,3,32,32] x) => (float[1,3,8,8] y) {
        y = Resize<mode="linear", antialias=1, exclude_outside=1>(x, , quarter) }"""
    onnx.save(
        parse(text, 18, quarter=np.float32([1, 1, 0.25, 0.25])), source := tmp_path / "s.onnx"
    )
    ov.save_model(CORE.read_model(source), model := tmp_path / "model.xml", False)
    flags = ("--source", source, "--unsafe", "-o", out := tmp_path / "out.xml")
    (verification,) = irlens_json("fix", model, *flags)["verifications"]
    assert (verification["status"], verification["engines"]) == (
        "verified",
        ["simulator", "openvino"],
    )
    x = random(1, 3, 32, 32)
    np.testing.assert_allclose(
        run_openvino(out, [x])[0], run_plainly(source, {"x": x})[0], atol=1e-5
    )


def test_scores_count_beside_boxes_however_unlikely_they_are(pair):
    text = """net (float[1,20,16] x) => (float[1,20,12] found) {
        b = MatMul(x, to_boxes) c = MatMul(x, to_scores) d = Add(c, bias) s = Sigmoid(d)
        found = Concat<axis=2>(b, s) }"""
    weights = {"to_boxes": 80 * abs(random(16, 4)), "to_scores": random(16, 8) / 9}
    sides = {"text": text, "weights": weights | {"bias": np.float32(-9)}, "ir": {"half": True}}
    assert pair(**sides).verdict == "agree"
    assert pair(("Sigmoid(d)", "Sub(d, d)"), **sides).verdict == "differ"


def test_engines_may_round_a_sigmoid_near_zero_in_their_own_way(pair):
    text = "net (float[1,1] x) => (float[1,1] y) { y = Sigmoid(x) }"
    assert pair(text=text, ir={}, x={"x": np.float32([[-15.4]])}).verdict == "agree"


@pytest.mark.parametrize("masked", [1, 5])
def test_masked_logits_hide_no_fault_in_the_others(masked, tmp_path):
    text = "net (float[1,16] x) => (float[1,8] y) { h = MatMul(x, w) y = Add(h, mask) }"
    mask, x = np.float32(-1e9) * (np.arange(8) < masked), {"x": random(1, 16)}
    model = write_onnx(tmp_path / "model.onnx", text=text, w=random(16, 8), mask=mask)
    for sign, verdict in ((1, "agree"), (-1, "differ")):
        np.savez(tmp_path / "run.npz", y=sign * x["x"] @ random(16, 8) + mask, **x)
        assert compared(model, tmp_path / "run.npz").verdict == verdict


def test_tags_of_padding_do_not_count(pair):
    both = [
        ("float[1,8,32] y", "int64[1,8] tags"),
        ("y = Mul(h, u)", "y = Mul(h, u) tags = ArgMax<axis=2, keepdims=0>(y)"),
    ]
    x = {"x": random(1, 8, 16), "attention_mask": np.int64([[0] * 3 + [1] * 5])}
    sides = {"text": MASKED, "both": both, "weights": DENSE | {"last": np.int64([2])}, "x": x}
    assert pair(("Mul(h, u)", "Identity(h)"), **sides).verdict == "agree"
    assert pair(changed={"first": -DENSE["first"]}, **sides).verdict == "differ"


@pytest.mark.parametrize(
    ("kind", "entrance"),
    [
        ("float", "q = QuantizeLinear(x, step) p = DequantizeLinear(q, step)"),
        ("int32", "p = Cast<to=1>(x)"),
    ],
)
def test_pixels_that_are_made_whole_are_bright_enough(kind, entrance, pair):
    text = f"""net ({kind}[1,3,12,12] x) => (float[1,8,1,1] y) {{
        {entrance} c = Conv(p, w1, b1) y = GlobalAveragePool(c) }}"""
    sides = {"text": text, "weights": {"step": np.float32(1), "w1": WEIGHTS["w1"] / 255}}
    assert pair(**sides).verdict == "agree"
    assert pair(changed={"w1": WEIGHTS["w1"] / 250}, **sides).verdict == "differ"


@pytest.mark.parametrize(
    ("kind", "head"),
    [
        ("bool", "y = Greater(s, middle)"),
        ("uint8", "m = Mul(s, white) y = Cast<to=2>(m)"),
        ("float", "m = Mul(s, white) y = Round(m)"),
    ],
)
def test_rounding_may_tip_a_few_values_of_a_map(kind, head, pair):
    text = f"""net (float[400,16] x) => ({kind}[400,32] y) {{
        h = MatMul(x, first) s = Sigmoid(h) {head} }}"""
    weights = DENSE | {"middle": np.float32(0.5), "white": np.float32(255)}
    sides = {"text": text, "weights": weights, "ir": {"half": True}, "x": {"x": random(400, 16)}}
    healthy = pair(**sides)
    assert (healthy.verdict, healthy.outputs[0].error > 0) == ("agree", True)
    changed = {"middle": np.float32(0.505), "white": np.float32(253)}
    assert pair(changed=changed, **sides).verdict == "differ"


@pytest.mark.parametrize(("name", "code", "offset"), [("int64", 7, 2**60), ("float", 1, 150000)])
def test_large_ids_are_equal_or_not(name, code, offset, pair):
    text = f"""net (float[1,16] x) => ({name}[1,1] y) {{
        i = ArgMax<axis=1>(x) c = Cast<to={code}>(i) y = Add(c, offset) }}"""
    one, other = (np.array(offset + n, np.int64 if code == 7 else np.float32) for n in (0, 2))
    assert pair(text=text, weights={"offset": one}, changed={"offset": other}).verdict == "differ"

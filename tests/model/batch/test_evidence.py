"""Another batch is called verified only if a run could have shown it to be wrong."""

import numpy as np
import pytest
from openvino import opset13 as ops

from irlens.cli.output.fix_report import exit_status
from support.fixing import fix_model, verdicts
from support.formats.onnx_models import parse, random, run_plainly, saved
from support.networks.examples import EXAMPLES, findings
from support.oracles.openvino import save_ir

PLACES = np.arange(6)
CONSTANTS = {
    "row": np.array([1, 6]),
    "flat": np.array([-1]),
    "zero": np.array(0),
    "none": np.array(0, np.float32),
    "large": np.array(1000, np.float32),
    "five": np.array(5, np.float32),
    "places": PLACES,
    "first_row": np.stack([0 * PLACES, PLACES], 1),
    "table": random(2),
}
# Every row reads the values of the first one, by indices that the analysis cannot know.
FIRST_ROW = "z = Mul(k, zero)  at = Add(z, places)  f = Reshape(k, flat)  [pick] g = Gather(f, at)"
BRANCH = """[choose] y = If(c) <then_branch = a () => (float[] p) {{ p = Neg(x) }},
                                else_branch = b () => (float[] q) {{ {} }}>"""
# The analysis takes integers that span the batch for lengths, and does not accuse them.
HIDDEN_MAX = "s = Mul(x, large)  i = Cast<to=7>(s)  j = ReduceMax(i)  m = Cast<to=1>(j)"
MIXING = BRANCH.format(f"{HIDDEN_MAX}  q = Sub(x, m)")


def model(folder, body, others="", batch=1, result="float[]"):
    inputs = f"float[{batch},6] x{others and ', '}{others}"
    used = {name: array for name, array in CONSTANTS.items() if name in body}
    return saved(parse(f"g ({inputs}) => ({result} y) {{ {body} }}", **used), folder)


def outcome(driver):
    return verdicts(driver), bool(driver.refusal), exit_status(driver, [], strict=False)


def test_one_of_two_blockers_verifies_no_batch(tmp_path):
    body = "[view] r = Reshape(x, row)  [pick] g = GatherND(x, first_row)  y = Add(r, g)"
    driver = fix_model(model(tmp_path, body), select=["batch"])
    assert outcome(driver) == (["not-run"], False, 0)
    assert [fix["verified"] for fix in driver.fixes_json()] == [False]
    assert "still blocked by GatherND 'pick'" in driver.summary()
    # With an open batch, what used to fail would now give wrong rows.
    driver = fix_model(model(tmp_path, body, batch="N"), select=["batch"])
    assert outcome(driver) == (["incomplete"], False, 1)


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("attention_mask", "w = Cast<to=1>(g)"),
        ("position_ids", "w = Cast<to=1>(g)"),
        ("token_type_ids", "w = Gather(table, g)"),
    ],
)
def test_rows_that_share_the_first_row_of_an_input_are_never_written(name, use, tmp_path):
    body = f"k = Identity({name})  {FIRST_ROW}  {use}  y = Mul(x, w)"
    driver = fix_model(model(tmp_path, body, f"int64[1,6] {name}"), batch="dynamic")
    assert driver.refusal and "verified" not in verdicts(driver)
    assert "Gather 'pick'" in driver.summary() + driver.refusal


def test_a_lost_batch_is_a_finding_but_no_noise(tmp_path):
    def found(declared, **settings):
        path = model(tmp_path, MIXING, "bool c", declared)
        return [(f.rule, f.layer, f.severity) for f in findings(path, **settings)]

    assert found(1) == found("N", batch=2) == [("batch-untracked", "choose", "info")]
    assert found(1, batch=2) == [("batch-untracked", "choose", "warning")]
    assert found("N") == []


@pytest.mark.parametrize(
    ("body", "others", "expected"),
    [
        (BRANCH.format("q = Tanh(x)"), "bool c", (["verified"], False, 0)),
        (MIXING, "bool c", (["failed"], True, 1)),
        (f"c = Less(level, five)  {MIXING}", "float level", (["not-run"], True, 1)),
    ],
    ids=["sound", "mixing", "never run"],
)
def test_both_branches_must_run(body, others, expected, tmp_path):
    assert outcome(fix_model(model(tmp_path, body, others), batch="dynamic")) == expected


def test_a_blocker_inside_a_branch_is_found_and_fixed(tmp_path):
    path = model(tmp_path, BRANCH.format("[view] q = Reshape(x, row)"), "bool c")
    assert [(f.rule, f.layer) for f in findings(path)] == [("batch-pinned-reshape", "view")]
    out = tmp_path / "out.onnx"
    assert set(verdicts(fix_model(path, out, batch=3))) == {"verified"}
    x = random(3, 6)
    np.testing.assert_array_equal(run_plainly(out, {"x": x, "c": np.array(False)})[0], x)


def test_a_branch_that_gave_every_sample_one_result_shows_nothing(tmp_path):
    """Its rows look right, since the mixing is multiplied away."""
    body = BRANCH.format(f"{HIDDEN_MAX}  d = Sub(x, m)  q = Mul(d, none)")
    assert outcome(fix_model(model(tmp_path, body, "bool c"), batch=2)) == (["not-run"], True, 1)


def test_unsafe_writes_what_no_run_could_decide_but_does_not_pass(tmp_path):
    path = model(tmp_path, f"c = Less(level, five)  {MIXING}", "float level")
    driver = fix_model(path, batch="dynamic", unsafe=True)
    assert outcome(driver) == (["not-run"], False, 2)
    assert "the else_branch of If 'choose'" in driver.summary()


def test_a_loop_that_never_turns_verifies_nothing(tmp_path):
    body = """y = Loop(zero, , x) <body = b (int64 i, bool c, float[] h) => (bool d, float[] o) {
        d = Identity(c)  o = Neg(h) }>"""
    assert verdicts(fix_model(model(tmp_path, body), batch=2)) == ["not-run"]


def test_samples_with_one_result_verify_nothing(tmp_path):
    driver = fix_model(model(tmp_path, "y = Mul(x, none)"), batch="dynamic")
    assert verdicts(driver) == ["not-run"]
    assert "'y' was the same for every sample" in driver.summary()


def test_it_is_the_batch_that_was_asked_for_that_runs(tmp_path):
    """The model keeps at most four rows, by a size that is known only when it runs."""
    body = """m = ReduceMax<keepdims=0>(k)  z = Mul(m, zero)  s = Unsqueeze(z, axis)
              e = Add(s, four)  y = Slice(x, s, e, axis)"""
    graph = f"g (float[1,6] x, int64 k) => (float[] y) {{ {body} }}"
    path = saved(parse(graph, zero=np.array(0), axis=np.array([0]), four=np.array([4])), tmp_path)
    out, x = tmp_path / "out.onnx", random(4, 6)
    assert verdicts(fix_model(path, out, batch=4)) == ["verified"]
    np.testing.assert_array_equal(run_plainly(out, {"x": x, "k": np.array(1)})[0], x)
    assert outcome(fix_model(path, batch=5)) == (["failed"], True, 1)


def test_quantization_excuses_no_mixing(tmp_path):
    """The rows are 2% off, which is as much as rounding may do to a quantized model."""

    def build(x, k):
        low, high = np.float32(-1), np.float32(1)
        steps = ops.fake_quantize(x, low, high, low, high, 256)
        first = ops.gather(ops.reshape(x, [-1], False), k * np.int64(0) + PLACES, np.int64(0))
        return steps + first * np.float32([0.02])

    path = save_ir(build, random(1, 6), PLACES[None], folder=tmp_path)
    driver = fix_model(path, batch="dynamic", select=["batch"])
    assert verdicts(driver) == ["failed"]
    assert "the rows change each other" in driver.summary()


def test_a_summary_leads_with_the_outcome_and_names_the_engines():
    summary = fix_model(EXAMPLES / "pinned-batch.xml").summary()
    assert summary.startswith(
        "Applied and verified. flatten: Free the batch: reshape to [0,128] "
        "[batch-pinned-reshape]. Verified: one batch gives the same rows as 3 separate runs "
        "in the simulator and on OpenVINO"
    )

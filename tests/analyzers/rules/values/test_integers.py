"""Indices and int64 values are reported exactly where real OpenVINO gives other values."""

import numpy as np
import pytest
from openvino import opset7
from openvino import opset13 as ops

from irlens.model import load
from support.fixing import fix_model
from support.formats.onnx_models import random, run_plainly
from support.formats.tf_text import FLOAT, INT, constant, load_text, node, placeholder
from support.networks.examples import findings
from support.networks.numerics import brief, build, found_in_run
from support.oracles.openvino import run_openvino, save_ir

IDS = np.array([3, 70_001, 5, 81_234])
TABLE = random(7, 2)
NUMBERS = {
    "prime": 1_000_003,
    "seven": 7,
    "big": 2**33,
    "one": [1],
    "end": [2**63 - 1],
    "table": TABLE,
    "hashes": np.arange(300) + 2**40,
}
# What `check` and a run blame.
WIDE = {
    "hash": ("h = Mul(x, prime)  y = Mod(h, seven)", IDS, None, "h"),
    "small hash": ("r = Mod(x, seven)  h = Mul(r, prime)  y = Mod(h, seven)", IDS, None, None),
    "input": ("y = Mod(x, seven)", IDS + 2**35, None, "x"),
    "constant": ("a = Add(x, big)  y = Mod(a, seven)", IDS, "a", "big"),
    "table": ("y = Gather(hashes, x)", IDS % 7, "y", "hashes"),
    "folded": ("d = Mul(big, seven)  q = Div(d, big)  y = Add(x, q)", IDS, None, None),
    "bound": ("y = Min(x, big)", IDS, None, None),
    "slice": ("y = Slice(x, one, end)", IDS, None, None),
    "made float": (
        "c = Cast <to = 1> (x)  g = Log(c)  y = Cast <to = 7> (g)",
        IDS + 2**35,
        None,
        None,
    ),
}


@pytest.mark.parametrize("name", WIDE)
def test_int64_is_reported_if_and_only_if_openvino_is_wrong(name, tmp_path):
    body, x, stated, computed = WIDE[name]
    source, path = (build(tmp_path, body, x, form, **NUMBERS) for form in ("onnx", "ir"))
    is_right = np.array_equal(run_openvino(path, [x])[0], run_plainly(source, {"x": x})[0])
    assert is_right == (computed is None)
    for file, severity in ((source, "warning"), (path, "error")):
        assert [f.layer for f in findings(file, select=["values"])] == ([stated] if stated else [])
        expected = [f"{severity} int64-overflow {computed}"] if computed else []
        assert brief(found_in_run(load(file), "f32")) == expected


@pytest.mark.parametrize("backend", ["simulator", "openvino"])
@pytest.mark.parametrize(("ids", "is_outside"), [([0, 7], True), ([-8, 1], True), ([-7, 6], False)])
def test_a_run_reports_given_indices_that_give_zeros(ids, is_outside, backend, tmp_path):
    x = np.array(ids)
    path = build(tmp_path, "y = Gather(table, x)", x, "ir", "float[2,2]", table=TABLE)
    assert (not run_openvino(path, [x])[0].all()) == is_outside
    assert findings(path, select=["values"]) == []
    expected = ["error index-out-of-range y"] if is_outside else []
    assert brief(found_in_run(load(path), "f32", backend=backend)) == expected


PICKS = {
    "few": lambda x, last: ops.gather(x, np.array([0, last]), np.int64(0)),
    "many": lambda x, last: ops.gather(x, np.array([0] * 300 + [last]), np.int64(0)),
    "elements": lambda x, last: ops.gather_elements(x, ops.constant(np.array([[0, last]])), 0),
    "rows": lambda x, last: ops.gather_nd(x, ops.constant(np.array([[last, 1]]))),
}


@pytest.mark.parametrize("name", PICKS)
def test_check_reports_constant_indices(name, tmp_path):
    path = save_ir(lambda x: PICKS[name](x, 6), TABLE, folder=tmp_path)
    assert findings(path, select=["values"]) == []
    path = save_ir(lambda x: PICKS[name](x, 7), TABLE, folder=tmp_path)
    (found,) = findings(path, select=["values"])
    assert "from 0 to 6 for axis 0 of its table, found 7" in found.message


def test_constant_indices_in_tensorflow(tmp_path):
    types = {"Tparams": FLOAT, "Tindices": INT, "Taxis": INT}
    text = placeholder("x", [7, 2]) + constant("ids", [0, 9]) + constant("axis", 0)
    path = load_text(tmp_path, text + node("y", "GatherV2", "x", "ids", "axis", **types)).path
    assert brief(findings(path, select=["values"])) == ["error index-out-of-range y"]


def test_negative_indices_need_opset_8_unless_there_is_only_one(tmp_path):
    def pick(*indices):
        given = np.array(indices)
        return save_ir(lambda x: opset7.gather(x, given, np.int64(0)), TABLE, folder=tmp_path)

    np.testing.assert_array_equal(run_openvino(path := pick(-1), [TABLE])[0], TABLE[-1:])
    assert findings(path, select=["values"]) == []
    path = pick(-2, -1)
    assert not run_openvino(path, [TABLE])[0].any()
    fix_model(path, fixed := tmp_path / "fixed.xml", unsafe=True, select=["values"])
    np.testing.assert_array_equal(run_openvino(fixed, [TABLE])[0], TABLE[-2:])

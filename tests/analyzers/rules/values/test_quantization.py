"""What `check` finds in the constants of quantizers."""

import numpy as np
import openvino as ov
import pytest
from openvino import opset16 as ops

from irlens.analyzers import check
from irlens.model import load
from support.networks import quantized as q
from support.networks.quantized import FITTING, IMAGES, fake_quantize, save_mlp
from support.oracles.openvino import random

DETECTOR = """net (float[1,3,12,12] x) => (float[1,16,10,10] found) {
    a = Conv(x, w) scores = Sigmoid(a) boxes = Mul(scores, side)
    found = Concat<axis=1>(boxes, scores) }"""


def found(path):
    return [(each.rule, each.layer) for each in check(load(path), select=["quantization"])]


@pytest.mark.parametrize(
    ("form", "layer"), [("QDQ", "found_QuantizeLinear"), ("QOperator", "make_found_quant")]
)
@pytest.mark.parametrize("side", [640, 4])
def test_scores_that_are_joined_with_pixels(form, layer, side, tmp_path):
    weights = {"w": q.CNN_WEIGHTS["w1"], "side": np.float32(side)}
    model = q.quantize_static(
        q.save_onnx(tmp_path / "source.onnx", DETECTOR, weights), IMAGES, form
    )
    are_scores_lost = not q.run_engine(model, IMAGES[0])[:, 8:].any()
    assert are_scores_lost == (side == 640)
    assert found(model) == [("concat-ranges", layer)] * are_scores_lost


def test_unlike_ranges_in_ir(tmp_path):
    x = ops.parameter([1, 4], np.float32, name="x")
    parts = [
        fake_quantize(x, 0, 1, "scores"),
        fake_quantize(ops.multiply(x, np.float32([640])), 0, 640, "boxes"),
    ]
    joined = fake_quantize(ops.concat(parts, 1), 0, 640, "joined")
    ov.save_model(ov.Model([joined], [x]), path := tmp_path / "model.xml")
    assert found(path) == [("concat-ranges", "joined")]


def test_a_range_of_no_width(tmp_path):
    assert found(save_mlp(tmp_path / "a.xml", [(0, 0), *FITTING[1:]])) == [("empty-range", "fq0")]
    assert found(save_mlp(tmp_path / "b.xml", FITTING)) == []
    text = (
        "net (float[4] x) => (float[4] y) { q = QuantizeLinear(x, s) y = DequantizeLinear(q, s) }"
    )
    model = q.save_onnx(tmp_path / "c.onnx", text, {"s": np.float32(0)})
    assert found(model) == [("empty-range", "make_q")]


@pytest.mark.parametrize(
    ("weights", "largest", "expected"),
    [
        (np.abs(random(32, 32)) + 4, 127, [("weights-saturate", "dense0")]),
        (np.abs(random(32, 32)) + 4, 63, []),
        (random(32, 32), 127, []),
    ],
)
def test_weights_that_can_saturate(weights, largest, expected, tmp_path):
    stores = [lambda _: q.compressed(weights, largest=largest), None, None]
    assert found(save_mlp(tmp_path / "model.xml", [(0, 4), None, None], stores)) == expected

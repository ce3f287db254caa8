import numpy as np
import onnx
import onnx.parser
import openvino as ov
import pytest
from openvino import opset13 as ops

from irlens.analyzers import check
from irlens.model import IrlensError, load
from support.fixing import fix_model, verdicts
from support.networks.decoders import cached_attention, masked_decoder


def request_for(path):
    config = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
    return ov.Core().compile_model(path, "CPU", config).create_infer_request()


def is_static(path):
    outputs = (out for op in ov.Core().read_model(path).get_ops() for out in op.outputs())
    return all(each.partial_shape.is_static for each in outputs)


def device_findings(path):
    return [each for each in check(load(path), device="npu") if each.category == "device"]


@pytest.mark.parametrize("count", [1, 3])
def test_a_decoder_gets_a_cache_of_a_fixed_length(count, tmp_path):
    path, out = masked_decoder(tmp_path), tmp_path / "static.xml"
    shapes = {"input_ids": (1, count), "attention_mask": (1, 12)}
    assert verdicts(fix_model(path, out, shapes=shapes, device="npu")) == ["verified"]
    assert is_static(out) and not device_findings(out)
    growing, fixed = request_for(path), request_for(out)
    for seen in range(count, 13, count):
        positions = np.arange(seen - count, seen)[None]
        inputs = {"input_ids": positions * 7 % 50, "position_ids": positions}
        inputs["beam_idx"] = np.int32([0])
        expected = growing.infer(inputs | {"attention_mask": np.ones((1, seen), np.int64)})[0]
        padded = np.int64(np.arange(12) >= 12 - seen)[None]
        actual = fixed.infer(inputs | {"attention_mask": padded})[0]
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_the_finding_offers_it_as_an_unsafe_fix(tmp_path):
    path, out = masked_decoder(tmp_path), tmp_path / "static.xml"
    assert [each.fix for each in device_findings(path)] == ["unsafe"]
    assert not fix_model(path, device="npu").has_changed
    driver = fix_model(path, out, device="npu", unsafe=True)
    assert verdicts(driver) == ["verified"] and "pad the mask" in driver.summary()
    assert is_static(out)


def test_positions_that_are_counted_from_the_cache_are_caught(tmp_path):
    path = masked_decoder(tmp_path, takes_positions=False)
    driver = fix_model(path, shapes={"attention_mask": (1, 12)}, device="npu")
    assert driver.refusal and verdicts(driver) == ["failed"]


def test_a_state_that_grows_without_a_mask_is_refused(tmp_path):
    with pytest.raises(IrlensError, match=r"ReadValue .* no mask"):
        fix_model(cached_attention(tmp_path), shapes={"x": (1, 2, 1, 32)}, device="npu")


def test_a_state_follows_the_batch(tmp_path):
    x = ops.parameter([-1, 4], np.float32, name="x")
    zeros = ops.broadcast(np.float32(0), ops.shape_of(x))
    total = ops.add(ops.read_value(zeros, "sum", np.float32, ov.PartialShape([-1, 4])), x)
    model = ov.Model([ops.result(total)], [ops.assign(total, "sum")], [x])
    ov.save_model(model, path := tmp_path / "model.xml")
    driver = fix_model(path, out := tmp_path / "static.xml", batch=2, device="npu")
    assert verdicts(driver) == ["verified"] and is_static(out)
    request, ones = request_for(out), np.ones((2, 4), np.float32)
    assert [request.infer([ones])[0].max() for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(("length", "size"), [(ov.Dimension(1, 32), 32), (ov.Dimension(), None)])
def test_a_bound_is_the_size_and_none_is_made_up(length, size, tmp_path):
    x = ops.parameter(
        ov.PartialShape([ov.Dimension(1), length, ov.Dimension(8)]),
        np.float32,
        name="x",
    )
    ov.save_model(ov.Model([ops.matmul(x, x, False, True)], [x]), path := tmp_path / "model.xml")
    driver = fix_model(path, device="npu", unsafe=True)
    assert driver.model.inputs[0].lowered.outputs[0].static_shape == (size and (1, size, 8))


def test_dims_of_one_name_get_one_size(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17]>
    g (float[N,L,8] a, float[N,L,1] b) => (float[N,L,8] y) { y = Mul(a, b) }"""
    onnx.save(onnx.parser.parse_model(text), path := tmp_path / "m.onnx")
    fix_model(path, out := tmp_path / "out.onnx", shapes={"a": (2, 5, 8)}, device="npu")
    assert [d.dim_value for d in onnx.load(out).graph.input[1].type.tensor_type.shape.dim] == [
        2,
        5,
        1,
    ]
    with pytest.raises(IrlensError, match="--shape a=SIZE,SIZE,8"):
        fix_model(path, batch=1, device="npu")

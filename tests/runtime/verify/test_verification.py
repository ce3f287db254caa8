"""The check of a fix can fail."""

import sys
from dataclasses import replace

import numpy as np
import openvino as ov
import pytest
from openvino import opset16 as ops

from irlens.analyzers.fixes.rebatching import rebatch
from irlens.model import load
from irlens.runtime.options import RunOptions
from irlens.runtime.verify.engines import EngineSession
from irlens.runtime.verify.job import verify
from irlens.runtime.verify.requests import BatchPlan, Probe, VerifyRequest
from irlens.runtime.worker.protocol import ModelSource
from support.formats.onnx_models import loaded, random, run_plainly
from support.networks.examples import EXAMPLES, example
from support.oracles.openvino import CORE, save_ir


def verdict(request):
    return verify(request, lambda fraction, message: None)


def test_other_outputs_fail(tmp_path):
    changed = load(example("healthy", tmp_path, ("ReLU", "Tanh")))
    result = verdict(VerifyRequest(*map(ModelSource.of, (load(EXAMPLES / "healthy.xml"), changed))))
    assert (result.status, result.detail[:11]) == ("failed", "'scores' is")


def test_a_batch_fix_that_does_nothing_fails():
    model = load(EXAMPLES / "pinned-batch.xml")
    source, output = ModelSource.of(model), model.graph.wiring.ids[model.graph.outputs[0].layer]
    plan = BatchPlan(source, {"0": 0}, [Probe(output, 0, 0)])
    assert verdict(VerifyRequest(source, source)).status == "verified"
    assert verdict(VerifyRequest(source, source, batch=plan)).status == "failed"


def test_an_unchanged_model_runs_once_for_each_sample_and_the_batch_on_each_engine(monkeypatch):
    batches, run = [], EngineSession.run

    def counted(self, inputs, steps):
        batches.extend(len(array) for array in inputs.values())
        return run(self, inputs, steps)

    monkeypatch.setattr(EngineSession, "run", counted)
    (request,) = rebatch(load(EXAMPLES / "healthy.xml"), "dynamic", {}, RunOptions()).verifications
    assert (verdict(request).status, batches) == ("verified", [1, 1, 1, 3] * 2)


def verdict_between(before, after, folder):
    sources = []
    for name, build in (("before", before), ("after", after)):
        (folder / name).mkdir()
        sources.append(ModelSource.of(load(save_ir(build, np.int64([0]), folder=folder / name))))
    return verdict(VerifyRequest(*sources))


def test_an_index_that_is_off_by_one_fails(tmp_path):
    sides = (lambda x: x + np.int64(50_000)), (lambda x: x + np.int64(50_001))
    assert verdict_between(*sides, tmp_path).status == "failed"


def test_nothing_but_nan_verifies_nothing(tmp_path):
    def build(x):
        return ops.convert(x, "f32") + np.float32([np.nan])

    assert verdict_between(build, build, tmp_path).status == "not-run"


def test_a_model_that_cannot_run_is_not_called_verified():
    source = ModelSource.of(load(EXAMPLES / "misspelt-type.xml"))
    assert verdict(VerifyRequest(source, source)).status == "not-run"


def onnx_source(folder, name, text, **weights):
    (folder / name).mkdir()
    return ModelSource.of(loaded(folder / name, text, **weights))


def test_a_file_that_onnx_runtime_refuses_fails_although_its_nodes_run(tmp_path):
    """Only the whole file has declared types for the tensors between the nodes."""
    text = "g (float[1,4] x) => (float[1,4] y) {} {{ t = Neg(x)  y = Abs(t) }}"
    sound = onnx_source(tmp_path, "sound", text.format(""))
    refused, again = (onnx_source(tmp_path, n, text.format("<int64[1,4] t>")) for n in "ab")
    with pytest.raises(Exception, match="Type"):
        run_plainly(refused.path, {"x": random(1, 4)})
    assert verdict(VerifyRequest(sound, refused)).status == "failed"
    assert verdict(VerifyRequest(refused, sound)).status == "verified"
    both = verdict(VerifyRequest(refused, again))
    assert both.status == "not-run" and "does not run the original either" in both.detail


def test_openvino_has_the_last_word(tmp_path):
    """A layout changes no number, so the simulator does not mind one that is cut short."""
    before = ModelSource.of(load(EXAMPLES / "healthy.xml"))
    layout = '<rt_info><attribute name="layout" version="0" layout="[N,C,H"/></rt_info>'
    text = before.content.replace("</port>", f"{layout}</port>", 1)
    after = replace(before, content=text)
    with pytest.raises(RuntimeError):
        CORE.read_model(text.encode(), (EXAMPLES / "healthy.bin").read_bytes())
    result = verdict(VerifyRequest(before, after))
    assert (result.status, result.engines) == ("failed", ("simulator", "openvino"))


def test_without_openvino_the_verdict_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    source = ModelSource.of(load(EXAMPLES / "healthy.xml"))
    result = verdict(VerifyRequest(source, source))
    assert (result.status, result.engines) == ("verified", ("simulator",))
    assert "in the simulator only, since OpenVINO is not installed" in result.detail


def test_a_tolerance_replaces_the_default(tmp_path):
    text = "g (float[1,4] x) => (float[1,4] y) { y = Mul(x, k) }"
    sides = [onnx_source(tmp_path, str(k), text, k=np.float32([k])) for k in (1, 1.01)]
    statuses = [
        verdict(VerifyRequest(*sides, RunOptions(tolerance=t))).status for t in (None, 0.005, 0.02)
    ]
    assert statuses == ["failed", "failed", "verified"]


def test_a_state_that_is_written_wrongly_fails(tmp_path):
    """The first step gives the same on both sides."""
    sources = []
    for name, decay in (("before", 0.5), ("after", 0.6)):
        x = ops.parameter([1, 4], np.float32)
        state = ops.read_value(ops.constant(np.zeros((1, 4), np.float32)), "v", np.float32, [1, 4])
        total = state + x
        write = ops.assign(total * np.float32([decay]), "v")
        ov.save_model(ov.Model([ops.result(total)], [write], [x]), path := tmp_path / f"{name}.xml")
        sources.append(ModelSource.of(load(path)))
    assert verdict(VerifyRequest(*sources)).status == "failed"


@pytest.mark.parametrize(("limit", "status"), [(0, "failed"), (1000, "not-run")])
def test_a_change_in_a_branch_needs_a_run_that_reaches_it(limit, status, tmp_path):
    text = """g (float[1,4] x) => (float[1,4] y) {{
        m = ReduceMax<keepdims=0>(x)  n = Neg(m)  c = Greater(n, limit)
        y = If(c) <then_branch = a () => (float[1,4] p) {{ p = {}(x) }},
                   else_branch = b () => (float[1,4] q) {{ q = Neg(x) }}> }}"""
    sides = (
        onnx_source(tmp_path, op, text.format(op), limit=np.array(limit, np.float32))
        for op in ("Abs", "Tanh")
    )
    assert verdict(VerifyRequest(*sides)).status == status


@pytest.mark.parametrize(
    ("nodes", "status"),
    [("y = Sub(x, x)", "not-run"), ("s = Shape(x)  y = Cast<to=1>(s)", "verified")],
)
def test_equal_outputs_verify_only_what_no_value_can_change(nodes, status, tmp_path):
    source = onnx_source(tmp_path, "model", f"g (float[1,4] x) => (float[] y) {{ {nodes} }}")
    assert verdict(VerifyRequest(source, source)).status == status

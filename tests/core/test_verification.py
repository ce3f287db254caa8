"""The check of a fix can fail."""

import numpy as np
from openvino import opset16 as ops

from irlens.analyzers.rebatching import rebatch
from irlens.model import load
from irlens.runtime.engines import Session
from irlens.runtime.inputs import InputOptions
from irlens.runtime.messages import ModelSource
from irlens.runtime.verification import verify
from irlens.runtime.verify_requests import BatchTrial, Probe, VerifyRequest
from support.models import EXAMPLES, example
from support.oracle import save_ir


def verdict(request):
    return verify(request, lambda fraction, message: None)


def test_other_outputs_fail(tmp_path):
    changed = load(example("healthy", tmp_path, ("ReLU", "Tanh")))
    result = verdict(VerifyRequest(*map(ModelSource.of, (load(EXAMPLES / "healthy.xml"), changed))))
    assert (result.status, result.detail[:11]) == ("failed", "'scores' is")


def test_a_batch_fix_that_does_nothing_fails():
    model = load(EXAMPLES / "pinned-batch.xml")
    source, output = ModelSource.of(model), model.graph.wiring.ids[model.graph.outputs[0].layer]
    trial = BatchTrial(source, {"0": 0}, [Probe(output, 0, 0)])
    assert verdict(VerifyRequest(source, source)).status == "verified"
    assert verdict(VerifyRequest(source, source, batch=trial)).status == "failed"


def test_an_unchanged_model_runs_once_for_each_sample_and_the_batch_on_each_engine(monkeypatch):
    batches, run = [], Session.run

    def counted(self, inputs, steps):
        batches.extend(len(array) for array in inputs.values())
        return run(self, inputs, steps)

    monkeypatch.setattr(Session, "run", counted)
    (request,) = rebatch(
        load(EXAMPLES / "healthy.xml"), "dynamic", {}, InputOptions()
    ).verifications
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

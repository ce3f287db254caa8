"""The check of a fix can fail."""

from irlens.analyzers.fixing import Fixed
from irlens.model import load
from irlens.runtime.inputs import InputOptions
from irlens.runtime.messages import BatchTrial, ModelSource, Probe, VerifyRequest
from irlens.runtime.verification import verify
from support.models import EXAMPLES, example


def verdict(request):
    return verify(request, lambda fraction, message: None)


def test_other_outputs_fail(tmp_path):
    changed = load(example("healthy", tmp_path, ("ReLU", "Tanh")))
    result = verdict(Fixed(load(EXAMPLES / "healthy.xml"), changed).verification(InputOptions()))
    assert (result.status, result.detail[:16]) == ("failed", "'scores' differs")


def test_a_batch_fix_that_does_nothing_fails():
    model = load(EXAMPLES / "pinned-batch.xml")
    source, output = ModelSource.of(model), model.graph.wiring.ids[model.graph.outputs[0].layer]
    trial = BatchTrial(source, {"0": 0}, [Probe(output, 0, 0)])
    assert verdict(VerifyRequest(source, source)).status == "verified"
    assert verdict(VerifyRequest(source, source, batch=trial)).status == "failed"


def test_a_model_that_cannot_run_is_not_called_verified():
    source = ModelSource.of(load(EXAMPLES / "misspelt-type.xml"))
    assert verdict(VerifyRequest(source, source)).status == "not-run"

"""Real legacy files raise no alarm, and compute what Intel's engines computed."""

import numpy as np
import pytest

from irlens.model import load
from irlens.model.core.dims import mentions, symbol
from irlens.model.core.model import Model
from irlens.model.core.weights import Weights
from irlens.runtime import simulate
from support.formats.legacy_cases import (
    healthy_legacy_models,
    legacy_cases,
    recorded_inputs,
    recorded_legacy_models,
    recorded_samples,
    sample,
)
from support.formats.legacy_texts import faults
from support.shared import SHARED, needs_shared

pytestmark = needs_shared

CASES = legacy_cases()


def folder_name(path):
    return "/".join(path.parts[-3:-1])


@pytest.mark.parametrize(
    "path", [*healthy_legacy_models(), *(case.path for case in CASES)], ids=folder_name
)
def test_a_healthy_file_has_no_fault_with_or_without_its_weights(path):
    model = load(path)
    assert faults(model) == []
    assert faults(Model(path, model.document, Weights())) == []


@pytest.mark.parametrize(
    "case", [case for case in CASES if not case.engines_disagree], ids=lambda case: case.name
)
def test_a_small_case_matches_its_recording(case):
    expected = case.expected()
    run = simulate(load(case.path), case.inputs(), outputs=list(expected))
    for actual, wanted in zip(run.outputs, expected.values(), strict=True):
        case.assert_matches(actual, wanted)


@pytest.mark.parametrize("path", recorded_legacy_models(), ids=folder_name)
def test_a_public_model_matches_its_recording(path):
    model, expected = load(path), recorded_samples(path)
    run = simulate(model, recorded_inputs(model), outputs=list(expected))
    for actual, wanted in zip(run.outputs, expected.values(), strict=True):
        np.testing.assert_allclose(sample(actual), wanted, atol=1e-4 * np.abs(wanted).max())


@pytest.mark.parametrize("story", ["caffe-lenet", "concat-tail", "yolo-three-heads"])
def test_a_symbolic_batch_reaches_the_outputs(story):
    model = load(SHARED / "legacy" / "stories" / story / "model.xml")
    supplied = {
        layer.source.id: info.with_shape((symbol("N", 1), *info.dims[1:]))
        for layer in model.inputs
        for info in layer.lowered.outputs
    }
    graph = model.inference.graph(model.graph.scope, supplied)
    assert all(mentions(graph.lowered[at].outputs[port].dims[0], "N") for at, port in graph.outputs)

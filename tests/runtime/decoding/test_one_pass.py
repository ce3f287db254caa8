"""Without a reference, a decoder's steps are held against one pass over the whole text."""

import numpy as np
import pytest

from support.command import irlens
from support.networks.language import FAULTS, PROMPT, decode, findings_of, save_decoder

# OpenVINO names a layer after the output that it gives.
STORED = {"store_values1": "present.1.value", "store_keys0": "present.0.key"}


@pytest.mark.parametrize("form", ["onnx", "stateful"])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_faulty_layer_is_blamed(fault, form, tmp_path):
    path = save_decoder(tmp_path, form, fault=fault)
    culprit = STORED.get(fault, fault) if form == "stateful" else fault
    assert findings_of(path, prompts=[PROMPT], steps=4) == [("cache-mismatch", culprit)]


@pytest.mark.parametrize("fault", ["positions", "steps", "join_keys1", "store_values1"])
def test_these_faults_show_on_the_real_engine_only_after_the_first_step(fault, tmp_path):
    tokens, healthy = decode(save_decoder(tmp_path, "onnx"), 2)
    _, faulty = decode(save_decoder(tmp_path, "onnx", "bad", fault=fault), 2, forced=tokens)
    assert np.allclose(healthy[0], faulty[0], atol=1e-5)
    assert not np.allclose(healthy[1], faulty[1], atol=0.1)


@pytest.mark.parametrize("form", ["onnx", "ir", "stateful", "uncached"])
@pytest.mark.parametrize("options", [{}, {"precision": "f16"}, {"backend": "openvino"}])
def test_a_healthy_decoder_is_clean(form, options, tmp_path):
    assert findings_of(save_decoder(tmp_path, form), prompts=[PROMPT], steps=5, **options) == []


@pytest.mark.parametrize("seed", [0, 1])
def test_generated_tokens_will_do(seed, tmp_path):
    assert findings_of(save_decoder(tmp_path, "stateful"), steps=3, seed=seed) == []
    path = save_decoder(tmp_path, "stateful", fault="offset")
    assert findings_of(path, steps=3, seed=seed) == [("cache-mismatch", "offset")]


def test_a_step_that_does_not_run_is_a_fault_of_the_model(tmp_path):
    path = save_decoder(tmp_path, "onnx", fault="store_keys0")
    result = irlens("run", path, "--prompt", PROMPT, "--steps", 3)
    assert result.returncode == 1 and "at step 2, cannot run" in result.stderr
    assert "5 positions, where 6 tokens came before" in result.stdout

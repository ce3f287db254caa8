"""A causal mask over a KV cache, on which the CPU plugin departs from the specification."""

import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.runtime import simulate
from support.command import irlens_json
from support.networks.decoders import cached_attention
from support.networks.examples import findings
from support.oracles.openvino import CORE, EXACT, random, save_ir


@pytest.mark.parametrize("causal", [False, True])
def test_there_is_a_finding_where_the_plugin_and_the_simulator_differ(causal, tmp_path):
    path = cached_attention(tmp_path, causal=causal)
    inputs = {"x": random(1, 2, 3, 32), "b": np.zeros(1, np.int32)}
    request = CORE.compile_model(path, "CPU", EXACT).create_infer_request()
    for steps in (1, 2):
        expected = request.infer(list(inputs.values()))[0]
        (actual,) = simulate(load(path), inputs, steps=steps).outputs
        assert np.allclose(actual, expected, atol=1e-4) == (steps == 1 or not causal)
    rules = ["causal-with-cache"] if causal else []
    assert [finding.rule for finding in findings(path)] == rules
    assert [each["rule"] for each in irlens_json("run", path, "--steps", 2)["findings"]] == rules


def test_a_causal_attention_without_state_is_the_same_everywhere(tmp_path):
    def build(x, past):
        keys = ops.concat([past, x], 2)
        return ops.scaled_dot_product_attention(x, keys, keys, causal=True)

    assert findings(save_ir(build, random(1, 2, 3, 8), random(1, 2, 5, 8), folder=tmp_path)) == []

"""On random graphs, the verdict is that of running a batch of 3 against three single runs."""

import numpy as np
import pytest
from onnxruntime import InferenceSession, SessionOptions

from support.fixing import fix_model
from support.networks.chains import SHAPE, Chain
from support.networks.examples import findings

QUIET = SessionOptions()
QUIET.log_severity_level = 4
QUIET.intra_op_num_threads = 1


def gives_the_right_rows(original, batched):
    """Whether the result is the single ones, joined along an axis that holds nothing else."""
    x = np.random.default_rng(0).standard_normal((3, *SHAPE[1:]), np.float32)
    single = InferenceSession(original, QUIET)
    parts = [single.run(None, {"x": sample[None]})[0] for sample in x]
    try:
        (actual,) = InferenceSession(batched, QUIET).run(None, {"x": x})
    except Exception:
        return False
    shape = parts[0].shape
    axes = [a for a, size in enumerate(shape) if size == 1 or shape[0] != 1]
    joined = [np.stack(parts), *(np.concatenate(parts, axis) for axis in axes)]
    return any(j.shape == actual.shape and np.allclose(j, actual, atol=1e-4) for j in joined)


@pytest.mark.parametrize("seeds", [range(start, start + 100) for start in (0, 100, 200)], ids=str)
def test_the_verdict_agrees_with_brute_force(seeds, tmp_path):
    path, fixed = tmp_path / "model.onnx", tmp_path / "fixed.onnx"
    disagreed, wrongly_fixed, outcomes = [], [], set()
    for seed in seeds:
        chain = Chain(seed)
        path.write_bytes(chain.model(1))
        is_accused = bool(findings(path, select=["batch"], ignore=["batch-untracked"]))
        if is_accused == gives_the_right_rows(chain.model(1), chain.model("batch")):
            disagreed.append(seed)
        is_fixed = (
            is_accused and not fix_model(path, fixed, batch="dynamic", select=["batch"]).refusal
        )
        if is_fixed and not gives_the_right_rows(chain.model(1), fixed.read_bytes()):
            wrongly_fixed.append(seed)
        outcomes.add((is_accused, is_fixed))
    assert (disagreed, wrongly_fixed) == ([], [])
    assert len(outcomes) == 3

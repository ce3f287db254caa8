"""A run past a limit is refused quickly, under a cap on memory and time, and names its layer."""

import resource

import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.core.tensor import TensorInfo
from support.command import irlens
from support.layers import infer, ints
from support.networks.bodies import around
from support.networks.examples import example
from support.oracles.openvino import random, save_ir

VAST = 10**12
ONE = random(1)


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def refusal(path, *flags):
    result = irlens("run", path, *flags, preexec_fn=capped)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    return line


def measured(x, size):
    """A size that only the run can tell."""
    return ops.convert(x - x, "i64") + np.array([size])


def many_at_once(x):
    parts = [ops.broadcast(x, np.array([10**8 + n]), name="wide") for n in range(4)]
    return ops.concat(parts, 0)


CASES = {
    "broadcast": (
        lambda x: ops.broadcast(x, np.array([10**6] * 2), name="wide"),
        "Broadcast 'wide': a tensor of the shape [1000000,1000000] has more elements than",
    ),
    "computed size": (
        lambda x: ops.tile(x, measured(x, VAST), name="wide"),
        f"Tile 'wide': a tensor of the shape [{VAST}] has more elements than",
    ),
    "one large tensor": (
        lambda x: ops.tile(x, np.array([10**9]), name="wide"),
        "'wide': a tensor of the shape [1000000000] needs more memory than the limit of 1.0 GB",
    ),
    "many tensors": (many_at_once, "still needed, it needs more memory than the limit of 1.0 GB"),
    "inside a kernel": (
        lambda x: ops.max_pool(
            ops.reshape(x, [1, 1, 1], False), [10**9], [1], [10**9], [0], [1], name="wide"
        ),
        "MaxPool 'wide': it needs more memory than the limit of 1.0 GB",
    ),
    "nested endless loops": (
        lambda x: around(lambda y: around(ops.abs, y, -1), x, -1),
        "it never ends, and the limit is 100,000 iterations",
    ),
    "trip count": (lambda x: around(ops.abs, x, VAST), "it makes 1,000,000,000,000 iterations"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_run_past_a_limit_is_refused(tmp_path, case):
    build, words = CASES[case]
    assert words in refusal(save_ir(build, ONE, folder=tmp_path))


def test_a_huge_input_is_refused(tmp_path):
    path = example("healthy", tmp_path, ("1,3,16,16", "1000000000,3,16,16"))
    assert "input 'image': a tensor of the shape [1000000000,3,16,16] has more" in refusal(path)


def test_typing_lays_out_nothing_large():
    """Each result is small, but the plain way to it takes terabytes."""
    assert infer("Pad", ints(1, 2), ints(VAST), ints(-VAST), pad_mode="edge").values == (1, 1)
    assert infer("Pad", ints(1, 2), ints(-VAST), ints(VAST)).values == (0, 0)
    depth, on = (TensorInfo("i64", (), (number,)) for number in (VAST, 1))
    assert infer("OneHot", ints(), depth, on, on).shape == (0, VAST)
    assert infer("Eye", depth, depth, on, ints(0), output_type="i64").shape == (0, VAST, VAST)
    assert infer("Tile", ints(1), ints(0, VAST)).shape == (0, VAST)
    pixel = TensorInfo("i64", (1, 1, 1, 1), (1,))
    window = {"sizes": (2, 2), "strides": (1, 1), "rates": (10**6,) * 2, "auto_pad": "same_upper"}
    assert infer("ExtractImagePatches", pixel, **window).shape == (1, 4, 1, 1)

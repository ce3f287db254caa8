"""A token that is broadcast to a constant batch is blamed there, however it reaches the Concat."""

import numpy as np
import pytest
from openvino import opset13 as ops

from support.fixing import fix_model, verdicts
from support.networks.examples import findings
from support.oracles.batches import assert_same_rows
from support.oracles.openvino import random, save_ir


def expand(*shape, dtype=np.float32):
    token = ops.constant(random(8).astype(dtype))
    return ops.broadcast(token, ops.constant(np.array(shape)), name="expand")


TOKENS = {
    "as it is": lambda: expand(1, 1, 8),
    "with its position": lambda: expand(1, 1, 8) + ops.constant(random(1, 1, 8)),
    "converted": lambda: ops.convert(expand(1, 1, 8, dtype=np.float16), "f32"),
    "unsqueezed": lambda: ops.unsqueeze(expand(1, 8), np.int64(1)),
    "beside registers": lambda: ops.concat([expand(1, 1, 8), ops.constant(random(1, 4, 8))], 1),
}


@pytest.mark.parametrize("name", TOKENS)
def test_the_broadcast_is_blamed_and_the_concat_linked(name, tmp_path):
    def build(x):
        return ops.concat([TOKENS[name](), x], 1, name="join")

    path, fixed = save_ir(build, random(1, 4, 8), folder=tmp_path), tmp_path / "fixed.xml"
    (found,) = findings(path)
    assert (found.rule, found.layer) == ("batch-fixed-constant", "expand")
    assert found.related[0].layer == "join"
    assert verdicts(fix_model(path, fixed, batch="dynamic")) == ["verified", "verified"]
    assert_same_rows(path, fixed)

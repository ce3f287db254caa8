import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.core.dims import symbol
from irlens.model.problems import ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)


@pytest.mark.parametrize("op", [ops.depth_to_space, ops.space_to_depth])
@pytest.mark.parametrize("mode", ["blocks_first", "depth_first"])
@pytest.mark.parametrize("shape", [(2, 6, 4), (2, 12, 4, 6), (1, 16, 2, 4, 6)])
def test_depth_blocks_match_openvino(op, mode, shape):
    assert_like_openvino(lambda x: op(x, mode, 2), random(*shape))


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.space_to_batch(x, [1, 1, 3, 2], [0, 0, 1, 0], [0, 0, 1, 2]),
        lambda x: ops.space_to_batch(x, [1, 2, 1, 4], [0, 0, 0, 0], [0, 0, 0, 0]),
        lambda x: ops.batch_to_space(x, [1, 1, 3, 2], [0, 0, 1, 0], [0, 0, 1, 2]),
        lambda x: ops.extract_image_patches(x, [3, 2], [2, 1], [1, 3], "valid"),
        lambda x: ops.extract_image_patches(x, [2, 3], [1, 2], [1, 1], "same_upper"),
        lambda x: ops.extract_image_patches(x, [4, 3], [3, 2], [1, 2], "same_lower"),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, random(12, 2, 7, 8))


@pytest.mark.parametrize("batch", [(), (2,)])
def test_col2im_matches_openvino(batch):
    sizes = np.array([6, 7]), np.array([2, 3])
    assert_like_openvino(
        lambda x: ops.col2im(x, *sizes, [2, 1], [1, 2], [1, 0], [1, 1]), random(*batch, 12, 16)
    )


def test_the_batch_survives_a_round_trip():
    lists = ints(1, 2, 2), ints(0, 0, 0), ints(0, 1, 0)
    batched = infer("SpaceToBatch", tensor(N, 5, 4), *lists)
    assert batched.shape == (4 * N, 3, 2)
    assert infer("BatchToSpace", batched, *lists).shape == (N, 5, 4)


@pytest.mark.parametrize(
    ("name", "others", "attributes"),
    [
        ("DepthToSpace", [], {"block_size": 4}),
        ("SpaceToDepth", [], {"block_size": 2}),
        ("SpaceToBatch", [ints(1, 1, 2), ints(0, 0, 0), ints(0, 0, 0)], {}),
        ("BatchToSpace", [ints(1, 1, 2), ints(0, 0, 0), ints(0, 0, 0)], {}),
        ("BatchToSpace", [ints(1, 0, 1), ints(0, 0, 0), ints(0, 0, 0)], {}),
        ("Col2Im", [ints(4, 4), ints(2, 1)], {}),
    ],
)
def test_refuses(name, others, attributes):
    with pytest.raises(ShapeProblem):
        infer(name, tensor(1, 6, 5), *others, **attributes)

import numpy as np
import pytest
from openvino import opset3
from openvino import opset16 as ops

from irlens.model.problems import AttributeProblem, ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

INDICES, OFFSETS, PACKED = np.array([0, 4, 2, 2, 1]), np.array([0, 2, 2, 4]), np.array([[0, 4]] * 3)
SEGMENTS, WEIGHTS = np.array([0, 0, 2, 2, 3]), random(5)


def constants(*arrays):
    return [ops.constant(np.asarray(array)) for array in arrays]


@pytest.mark.parametrize(
    "build",
    [
        lambda x: opset3.embedding_bag_offsets_sum(x, *constants(INDICES, OFFSETS)),
        lambda x: opset3.embedding_bag_offsets_sum(x, *constants(INDICES, OFFSETS, 3, WEIGHTS)),
        lambda x: ops.embedding_bag_offsets(x, INDICES, OFFSETS, np.array(-1), reduction="mean"),
        lambda x: opset3.embedding_bag_packed_sum(x, PACKED, random(3, 2)),
        lambda x: ops.embedding_bag_packed(x, PACKED, reduction="mean"),
        lambda x: ops.embedding_segments_sum(x, *constants(INDICES, SEGMENTS, 5)),
        lambda x: ops.embedding_segments_sum(x, *constants(INDICES, SEGMENTS, 4, 1, WEIGHTS)),
        lambda x: ops.segment_max(x, SEGMENTS, fill_mode="ZERO"),
        lambda x: ops.segment_max(x, SEGMENTS, np.array(3), fill_mode="LOWEST"),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, random(5, 2, 3))


def test_sparse_fill_empty_rows_matches_openvino():
    others = np.array([5, 4]), np.array([[0, 1], [0, 3], [3, 2]]), np.float32(9)
    assert_like_openvino(lambda x: ops.sparse_fill_empty_rows(x, *constants(*others)), random(3))


def test_refusals():
    packed = tensor(3, 2, dtype="i64")
    with pytest.raises(ShapeProblem, match="weights"):
        infer("EmbeddingBagPackedSum", tensor(5, 2), packed, tensor(3, 3))
    with pytest.raises(AttributeProblem):
        infer("EmbeddingBagPacked", tensor(5, 2), packed, tensor(3, 2), reduction="mean")
    with pytest.raises(ShapeProblem, match="segment ids"):
        infer("SegmentMax", tensor(5, 2), ints(0, 1))

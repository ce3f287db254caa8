import numpy as np
import pytest

from irlens.model.core.dims import between
from irlens.model.problems import ShapeProblem
from support.boxes import random_boxes, uniform
from support.layers import infer, ints, tensor
from support.oracles.nodes import node
from support.oracles.openvino import assert_like_openvino

BOXES, SCORES = random_boxes(2, 300), uniform(2, 3, 300)


def assert_suppresses(name, opset, most, *thresholds, inputs=(BOXES, SCORES), **attributes):
    limits = [np.int64(most), *map(np.float32, thresholds)]
    assert_like_openvino(lambda *x: node(name, opset, *x, *limits, **attributes), *inputs)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("encoding", ["corner", "center"])
@pytest.mark.parametrize("most", [5, 1000])
@pytest.mark.parametrize("opset", [5, 9])
def test_matches_openvino(opset, most, encoding, descending):
    attributes = {"box_encoding": encoding, "sort_result_descending": descending}
    assert_suppresses("NonMaxSuppression", opset, most, 0.5, 0.05, **attributes)


@pytest.mark.parametrize("opset", [1, 3, 4])
def test_fixed_size_versions(opset):
    assert_suppresses("NonMaxSuppression", opset, 4, 0.5, 0.1, inputs=(BOXES[:1], SCORES[:1]))


@pytest.mark.parametrize("opset", [5, 9])
def test_soft(opset):
    assert_suppresses("NonMaxSuppression", opset, 20, 0.3, 0.2, 0.5)


@pytest.mark.parametrize("iou", [0, 0.5, 1])
def test_overlaps_and_scores_at_the_thresholds(iou):
    boxes = np.float32([[[0, 0, 2, 2], [0, 0, 2, 1], [2, 2, 0, 0], [5, 5, 6, 6], [8, 8, 9, 9]]])
    scores = np.float32([[[1, 0.75, 0.75, 0.75, 0.5]]])
    assert_suppresses("NonMaxSuppression", 9, 9, iou, 0.5, inputs=(boxes, scores))


@pytest.mark.parametrize("clockwise", [False, True])
def test_rotated(clockwise):
    boxes = np.concatenate([BOXES, uniform(2, 300, 1) * 6], -1)[:, :60] * np.float32(10)
    inputs = (boxes, SCORES[..., :60])
    assert_suppresses("NMSRotated", 13, 50, 0.4, 0.1, inputs=inputs, clockwise=clockwise)


def test_the_number_of_rows_is_bounded():
    shape = infer("NonMaxSuppression", tensor(2, 50, 4), tensor(2, 3, 50), ints(10)).shape
    assert shape == (between(0, 60), 3)


def test_refuses_scores_of_other_boxes():
    with pytest.raises(ShapeProblem, match="expected 50 scores for each class"):
        infer("NonMaxSuppression", tensor(1, 50, 4), tensor(1, 50, 3))

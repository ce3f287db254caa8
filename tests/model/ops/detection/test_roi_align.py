import numpy as np
import pytest

from irlens.model.ops import find_op
from irlens.model.problems import ShapeProblem
from support.boxes import random_boxes, uniform
from support.oracles.nodes import node
from support.oracles.openvino import assert_like_openvino, random

DATA, IMAGES = random(2, 3, 10, 12), np.array([0, 1, 1, 0, 1, 0], np.int32)
BOXES = random_boxes(6, scale=40) - 5
BOXES[0] = 3, 3, 3.5, 4
GRID = {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5}


@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize(
    ("opset", "aligned"),
    [(3, "asymmetric"), (9, "asymmetric"), (9, "half_pixel"), (9, "half_pixel_for_nn")],
)
def test_matches_openvino(opset, aligned, mode, ratio):
    attributes = GRID | {"mode": mode, "sampling_ratio": ratio, "aligned_mode": aligned}
    assert_like_openvino(lambda *x: node("ROIAlign", opset, *x, **attributes), DATA, BOXES, IMAGES)


@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("clockwise", [False, True])
def test_rotated(clockwise, ratio):
    attributes = GRID | {"sampling_ratio": ratio, "clockwise_mode": clockwise}
    regions = uniform(6, 5) * 20
    assert_like_openvino(
        lambda *x: node("ROIAlignRotated", 15, *x, **attributes), DATA, regions, IMAGES
    )


def test_no_regions():
    assert find_op("ROIAlign")(**GRID).compute(DATA, BOXES[:0], IMAGES[:0]).shape == (0, 3, 2, 3)


def test_refuses_a_region_of_a_missing_image():
    with pytest.raises(ShapeProblem, match="images 0 to 1, found one of image 2"):
        find_op("ROIAlign")(**GRID).compute(DATA, BOXES, IMAGES + 1)

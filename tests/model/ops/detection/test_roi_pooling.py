import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.problems import ShapeProblem
from support.boxes import random_boxes
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random

DATA = random(2, 36, 10, 12)


def regions(scale, shift=0):
    return np.insert(random_boxes(8, scale=scale) + shift, 0, [0, 1] * 4, axis=1)


@pytest.mark.parametrize("size", [[1, 1], [3, 2], [7, 7]])
@pytest.mark.parametrize(
    ("method", "boxes"), [("max", regions(40, -5)), ("bilinear", regions(1.5, -0.2))]
)
def test_roi_pooling(method, boxes, size):
    assert_like_openvino(lambda *x: ops.roi_pooling(*x, size, 0.5, method), DATA, boxes)


@pytest.mark.parametrize(
    ("build", "boxes"),
    [
        (lambda *x: ops.psroi_pooling(*x, 4, 3, 0.5, 1, 1, "average"), regions(40, -5)),
        (lambda *x: ops.psroi_pooling(*x, 6, 4, 1.0, 3, 2, "bilinear"), regions(1)),
        (lambda *x: ops.psroi_pooling(*x, 6, 1, 0.5, 2, 3, "bilinear"), regions(3, -0.3)),
    ],
)
def test_position_sensitive(build, boxes):
    assert_like_openvino(build, DATA, boxes)


@pytest.mark.parametrize("offsets", [None, random(8, 2, 3, 3), random(8, 4, 3, 3)])
def test_deformable(offsets):
    options = {"spatial_bins_x": 2, "spatial_bins_y": 3, "trans_std": 0.1, "part_size": 3}
    assert_like_openvino(
        lambda *x: ops.deformable_psroi_pooling(*x, 4, 0.5, 3, offsets=offsets, **options),
        DATA,
        regions(30, -3),
    )


def test_refuses_channels_that_do_not_fill_the_bins():
    attributes = {"output_dim": 4, "group_size": 3, "spatial_scale": 1.0}
    with pytest.raises(ShapeProblem, match="expected 36 channels"):
        infer("PSROIPooling", tensor(1, 30, 8, 8), tensor(5, 5), **attributes)

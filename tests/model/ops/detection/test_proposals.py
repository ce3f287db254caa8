import numpy as np
import pytest

from irlens.model.problems import ShapeProblem
from support.boxes import random_boxes, uniform
from support.layers import infer, tensor
from support.oracles.nodes import node
from support.oracles.openvino import assert_like_openvino, random

FASTER_RCNN = {
    "base_size": 16,
    "pre_nms_topn": 100,
    "post_nms_topn": 20,
    "nms_thresh": 0.6,
    "feat_stride": 16,
    "min_size": 8,
    "ratio": [0.5, 1.0, 2.0],
    "scale": [2.0, 3.0],
}
COUNTS = {"min_size": 9.0, "nms_threshold": 0.5, "pre_nms_count": 40}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"clip_before_nms": False, "clip_after_nms": True, "normalize": True},
        {"framework": "tensorflow", "box_size_scale": 5.0, "box_coordinate_scale": 10.0},
    ],
    ids=str,
)
@pytest.mark.parametrize("opset", [1, 4])
def test_proposal(opset, changes):
    assert_proposes(opset, changes)


def test_a_list_that_is_not_full():
    # Opset 4 cannot be compared: OpenVINO leaves the spare scores uninitialised.
    assert_proposes(1, {"post_nms_topn": 150})


def assert_proposes(opset, changes):
    assert_like_openvino(
        lambda *x: node("Proposal", opset, *x, **FASTER_RCNN | changes),
        uniform(2, 12, 5, 6),
        random(2, 24, 5, 6) * 0.3,
        np.float32([80, 96, 1.5]),
    )


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("count", [5, 50])
def test_generate_proposals(count, normalized):
    attributes = COUNTS | {"post_nms_count": count, "normalized": normalized}
    assert_like_openvino(
        lambda *x: node("GenerateProposals", 9, *x, **attributes),
        np.float32([[80, 96, 1], [70, 60, 1.5]]),
        random_boxes(4, 5, 3, scale=90),
        random(2, 12, 4, 5) * 0.3,
        uniform(2, 3, 4, 5),
    )


@pytest.mark.parametrize("count", [5, 50])
def test_single_image(count):
    name = "ExperimentalDetectronGenerateProposalsSingleImage"
    assert_like_openvino(
        lambda *x: node(name, 6, *x, post_nms_count=count, **COUNTS),
        np.float32([70, 60, 1]),
        random_boxes(60, scale=90),
        random(12, 4, 5) * 0.3,
        uniform(3, 4, 5),
    )


def test_refuses_deltas_of_other_anchors():
    with pytest.raises(ShapeProblem, match=r"box deltas of shape \[1,24,5,6\]"):
        infer("Proposal", tensor(1, 12, 5, 6), tensor(1, 36, 5, 6), tensor(3), **FASTER_RCNN)

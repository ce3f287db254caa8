import numpy as np
import pytest

from irlens.model.core.dims import symbol
from irlens.model.problems import Problem
from support.boxes import random_boxes, uniform
from support.layers import infer, tensor
from support.oracles.nodes import node
from support.oracles.openvino import assert_like_openvino, random

PRIORS, CLASSES = 30, 4
SSD = {
    "keep_top_k": [25],
    "nms_threshold": 0.45,
    "confidence_threshold": 0.3,
    "normalized": True,
    "code_type": "caffe.PriorBoxParameter.CENTER_SIZE",
}


def inputs_for(attributes):
    boxes = random_boxes(PRIORS)
    if not attributes["normalized"]:
        boxes = np.insert(boxes * 100, 0, 0, axis=1)
    rows = [boxes.ravel(), uniform(boxes.size) * 0.2]
    locations = 1 if attributes.get("share_location", True) else CLASSES
    return (
        random(2, PRIORS * locations * 4) * 0.5,
        uniform(2, PRIORS * CLASSES),
        np.array([rows[:1] if attributes.get("variance_encoded_in_target") else rows]),
    )


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"keep_top_k": [200], "top_k": 10},
        {"keep_top_k": [-1], "top_k": 5},
        {"keep_top_k": [-1], "background_label_id": -1},
        {"code_type": "caffe.PriorBoxParameter.CORNER", "clip_after_nms": True},
        {"share_location": False, "background_label_id": 2},
        {"variance_encoded_in_target": True, "clip_before_nms": True},
        {"decrease_label_id": True, "top_k": 20},
        {"normalized": False, "input_height": 90, "input_width": 110},
    ],
    ids=str,
)
@pytest.mark.parametrize("opset", [1, 8])
def test_matches_openvino(opset, changes):
    attributes = SSD | changes | {"num_classes": CLASSES}
    assert_like_openvino(
        lambda *x: node("DetectionOutput", opset, *x, **attributes), *inputs_for(attributes)
    )


def test_refined_priors():
    assert_like_openvino(
        lambda *x: node("DetectionOutput", 8, *x, objectness_score=0.4, **SSD),
        *inputs_for(SSD),
        uniform(2, PRIORS * 2),
        random(2, PRIORS * 4, seed=1),
    )


def test_the_rows_follow_the_batch():
    batch = symbol("N", 1)
    inputs = tensor(batch, 40), tensor(batch, 30), tensor(1, 2, 40)
    assert infer("DetectionOutput", *inputs, **SSD).shape == (1, 1, 25 * batch, 7)


@pytest.mark.parametrize(
    ("logits", "scores", "priors", "message"),
    [
        (44, 30, (1, 2, 40), "expected 40 box logits"),
        (40, 20, (1, 2, 40), r"expected 30 scores \(3 classes for 10 priors\), found 20"),
        (40, 30, (1, 1, 40), "boxes and variances"),
        (40, 30, (1, 2, 41), "4 numbers for each prior"),
    ],
)
def test_refuses(logits, scores, priors, message):
    inputs = tensor(1, logits), tensor(1, scores), tensor(*priors)
    with pytest.raises(Problem, match=message):
        infer("DetectionOutput", *inputs, opset=1, num_classes=3, **SSD)

import numpy as np
import pytest

from support.boxes import random_boxes, uniform
from support.oracles.nodes import node
from support.oracles.openvino import assert_like_openvino


@pytest.mark.parametrize(
    "attributes",
    [
        {"sort_result_type": "score"},
        {"sort_result_type": "score", "nms_top_k": 10, "background_class": 1},
        {"sort_result_type": "score", "sort_result_across_batch": True, "keep_top_k": 7},
        {"sort_result_type": "classid", "sort_result_across_batch": True, "normalized": False},
        {"keep_top_k": 9, "output_type": "i32"},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("MatrixNms", {"post_threshold": 0.3}),
        ("MatrixNms", {"decay_function": "gaussian", "gaussian_sigma": 1.5}),
        ("MulticlassNms", {"iou_threshold": 0.4}),
        ("MulticlassNms", {"iou_threshold": 0.8, "nms_eta": 0.9}),
    ],
)
def test_matches_openvino(name, own, attributes):
    assert_like_openvino(
        lambda *x: node(name, 8, *x, score_threshold=0.2, **own, **attributes),
        random_boxes(2, 20, scale=30),
        uniform(2, 3, 20),
    )


@pytest.mark.parametrize("order", ["score", "classid"])
def test_boxes_for_each_class(order):
    assert_like_openvino(
        lambda *x: node("MulticlassNms", 9, *x, iou_threshold=0.4, sort_result_type=order),
        random_boxes(3, 20),
        uniform(3, 20),
        np.array([8, 12], np.int32),
    )

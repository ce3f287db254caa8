import numpy as np
import pytest

from support.boxes import random_boxes, uniform
from support.oracles.nodes import node
from support.oracles.openvino import assert_like_openvino, random


def assert_op(name, *arrays, **attributes):
    assert_like_openvino(
        lambda *x: node(f"ExperimentalDetectron{name}", 6, *x, **attributes), *arrays
    )


@pytest.mark.parametrize("most", [8, 60])
def test_detection_output(most):
    assert_op(
        "DetectionOutput",
        random_boxes(20, scale=100),
        random(20, 12) * 3,
        uniform(20, 3),
        np.float32([[70, 80, 1]]),
        score_threshold=0.2,
        nms_threshold=0.4,
        max_delta_log_wh=0.5,
        num_classes=3,
        post_nms_count=9,
        max_detections_per_image=most,
        class_agnostic_box_regression=False,
        deltas_weights=[10.0, 10.0, 5.0, 5.0],
    )


@pytest.mark.parametrize(("flatten", "stride"), [(True, 0.0), (False, 4.0)])
def test_prior_grid(flatten, stride):
    inputs = random_boxes(3), random(1, 2, 4, 5), random(1, 3, 32, 30)
    assert_op(
        "PriorGridGenerator", *inputs, flatten=flatten, h=0, w=0, stride_x=stride, stride_y=stride
    )


@pytest.mark.parametrize("aligned", [False, True])
def test_feature_extractor(aligned):
    scales = [16, 32, 64]
    pyramid = [random(1, 2, 640 // scale, 640 // scale) for scale in scales]
    attributes = {"output_size": 3, "sampling_ratio": 2, "pyramid_scales": scales}
    regions = random_boxes(20, scale=640)
    assert_op("ROIFeatureExtractor", regions, *pyramid, aligned=aligned, **attributes)


@pytest.mark.parametrize("most", [4, 9])
def test_top_regions(most):
    assert_op("TopKROIs", random_boxes(9), uniform(9), max_rois=most)

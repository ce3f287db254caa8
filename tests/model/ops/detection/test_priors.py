import numpy as np
import pytest

from irlens.model.problems import Problem
from support.layers import infer, ints
from support.oracles.nodes import node
from support.oracles.openvino import assert_like_openvino

SSD = {"min_size": [30.0, 50.0], "max_size": [60.0, 90.0], "aspect_ratio": [2.0, 3.0]}


def assert_priors(name, opset, **attributes):
    grid, image = np.array([3, 4]), np.array([120, 200])
    assert_like_openvino(lambda x: node(name, opset, grid, x, **attributes), image)


@pytest.mark.parametrize(
    "attributes",
    [
        SSD | {"flip": True, "step": 16.0, "offset": 0.3, "variance": [0.1, 0.1, 0.2, 0.2]},
        SSD | {"clip": True, "offset": 0.3},
        SSD | {"min_max_aspect_ratios_order": False, "variance": [0.3]},
        {"min_size": [30.0], "aspect_ratio": [1.0, 2.0, 0.5], "flip": True},
        {"min_size": [0.2, 0.4], "aspect_ratio": [2.0], "scale_all_sizes": False, "step": -1.0},
        {"min_size": [0.2], "aspect_ratio": [2.0], "scale_all_sizes": False, "step": 0.1},
        {"fixed_size": [33.0, 64.0], "density": [4.0, 2.0], "fixed_ratio": [2.0], "step": 32.0},
        {"fixed_size": [32.0], "density": [2.0], "aspect_ratio": [2.0], "flip": True},
    ],
)
@pytest.mark.parametrize("opset", [1, 8])
def test_prior_box(opset, attributes):
    assert_priors("PriorBox", opset, **attributes)


@pytest.mark.parametrize(
    "attributes",
    [{}, {"step": 16.0, "clip": False}, {"step_w": 8.0, "step_h": 9.0, "variance": [0.2] * 4}],
)
def test_clustered(attributes):
    assert_priors(
        "PriorBoxClustered", 1, width=[9.0, 90.0], height=[20.0, 70.0], offset=0.5, **attributes
    )


@pytest.mark.parametrize(
    ("name", "attributes", "message"),
    [
        ("PriorBox", {"aspect_ratio": (0.0,)}, "positive numbers in 'aspect_ratio'"),
        ("PriorBox", {"variance": (0.1, 0.2)}, "1 or 4 values"),
        ("PriorBoxClustered", {"width": (1.0,), "height": ()}, "as many heights as widths"),
    ],
)
def test_refuses(name, attributes, message):
    with pytest.raises(Problem, match=message):
        infer(name, ints(3, 3), ints(30, 30), **attributes)

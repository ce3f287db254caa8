import numpy as np
import pytest

from irlens.model.problems import ShapeProblem
from support.boxes import uniform
from support.layers import infer, tensor
from support.oracles.nodes import node
from support.oracles.openvino import assert_like_openvino


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("target", ["RGB", "BGR"])
@pytest.mark.parametrize(
    ("source", "shapes"),
    [
        ("NV12", [(2, 9, 8, 1)]),
        ("NV12", [(2, 6, 8, 1), (2, 3, 4, 2)]),
        ("I420", [(2, 9, 8, 1)]),
        ("I420", [(2, 6, 8, 1), (2, 3, 4, 1), (2, 3, 4, 1)]),
    ],
)
def test_matches_openvino(source, shapes, target, dtype):
    planes = [(uniform(*shape, seed=at) * 255).astype(dtype) for at, shape in enumerate(shapes)]
    assert_like_openvino(lambda *x: node(f"{source}to{target}", 8, *x), *planes)


def test_refuses_a_frame_without_room_for_its_colors():
    with pytest.raises(ShapeProblem, match="multiple of 3 rows"):
        infer("NV12toRGB", tensor(1, 8, 8, 1))

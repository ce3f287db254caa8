import pytest
from openvino import opset16 as ops

from irlens.model.ops import find_op
from irlens.model.problems import ShapeProblem
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.region_yolo(x, 4, 7, 3, True, [], 1, 3),
        lambda x: ops.region_yolo(x, 4, 4, 4, True, [], 2, -1),
        lambda x: ops.region_yolo(x, 4, 7, 9, False, [3, 4, 5], 1, 3),
        lambda x: ops.reorg_yolo(x, [2]),
        lambda x: ops.reorg_yolo(x, [3]),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, random(2, 36, 6, 12))


def test_only_the_kernel_refuses_a_wrong_channel_count():
    attributes = {"coords": 4, "classes": 80, "num": 9, "do_softmax": False, "mask": (0, 1, 2)}
    assert infer("RegionYolo", tensor(1, 18, 2, 2), **attributes).shape == (1, 255, 2, 2)
    with pytest.raises(ShapeProblem, match=r"expected 255 channels.* found 18"):
        find_op("RegionYolo")(**attributes).compute(random(1, 18, 2, 2))


def test_reorg_refuses_an_odd_size():
    with pytest.raises(ShapeProblem, match="multiples of the stride 2"):
        infer("ReorgYolo", tensor(1, 4, 13, 13), stride=(2,))

import pytest

from irlens.model.problems import ShapeProblem
from support.layers import infer, tensor
from support.oracles.nodes import node
from support.oracles.openvino import assert_like_openvino, random

WINDOW = {"strides": [2, 1], "pads_begin": [1, 0], "pads_end": [1, 1], "dilations": [1, 2]}


@pytest.mark.parametrize(("group", "deformable_group"), [(1, 1), (2, 1), (2, 4)])
@pytest.mark.parametrize(("opset", "fades"), [(1, False), (8, False), (8, True)])
def test_matches_openvino(opset, fades, group, deformable_group):
    taps = 6 * deformable_group
    inputs = [random(2, 4, 7, 6), random(2, 2 * taps, 4, 5), random(6, 4 // group, 3, 2)]
    inputs += [random(2, taps, 4, 5)] if opset == 8 else []
    attributes = WINDOW | {"group": group, "deformable_group": deformable_group}
    assert_like_openvino(
        lambda *x: node(
            "DeformableConvolution", opset, *x, bilinear_interpolation_pad=fades, **attributes
        ),
        *inputs,
    )


def test_refuses_offsets_for_another_kernel():
    with pytest.raises(ShapeProblem, match=r"offsets of shape \[1,18,3,3\]"):
        infer("DeformableConvolution", tensor(1, 2, 5, 5), tensor(1, 8, 3, 3), tensor(4, 2, 3, 3))

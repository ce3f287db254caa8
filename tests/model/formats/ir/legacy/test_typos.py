"""A typo shows on the layer that has it, in that layer's own words."""

import numpy as np
import pytest

from irlens.model.core.dims import symbol
from irlens.model.core.model import Model
from irlens.model.core.weights import Weights
from irlens.model.problems import Part
from support.formats.legacy_texts import const, faults, last_layer, one_layer


def zeros(*shape):
    return np.zeros(shape, np.float32)


IMAGE = zeros(1, 4, 8, 8)
WEIGHTS = zeros(6, 4, 3, 3)
OLD_WINDOW = 'kernel-x="3" kernel-y="3" output="6"'


def convolution(folder, data, weights=WEIGHTS):
    return last_layer(
        one_layer(folder, "Convolution", data, [IMAGE], [(1, 6, 6, 6)], weights=weights)
    )


@pytest.mark.parametrize(
    ("kind", "data", "inputs", "declared"),
    [
        ("Pooling", 'kernel="2,2" strides="1,2"', [IMAGE], (1, 4, 4, 4)),
        ("Pooling", 'kernel="3,3" strides="2,2"', [IMAGE], (1, 4, 3, 4)),
        ("Pooling", 'kernel="3,3" strides="2,2" rounding_type="ceil"', [IMAGE], (1, 4, 3, 3)),
        ("Concat", 'axis="2"', [IMAGE, IMAGE], (1, 8, 8, 8)),
        ("TanH", "", [IMAGE], (1, 2, 8, 8)),
        ("Reshape", 'dim="1,16,16"', [IMAGE], (1, 8, 32)),
        ("Interp", 'factor="2"', [IMAGE], (1, 4, 16, 17)),
        ("Flatten", 'axis="2"', [IMAGE], (1, 256)),
    ],
)
def test_dims_that_do_not_follow_are_stale(tmp_path, kind, data, inputs, declared):
    assert last_layer(one_layer(tmp_path, kind, data, inputs, [declared])).stale_outputs == (0,)


@pytest.mark.parametrize(
    ("data", "attribute"),
    [
        (f'{OLD_WINDOW} stride-x="-1"', "stride-x"),
        (f'{OLD_WINDOW} dilation-y="5"', "kernel-y"),
        ('kernel-x="3" output="6"', "kernel-y"),
        ('kernel="3,3" strides="1,0" output="6"', "strides"),
        ('kernel="3,3" strides="1" output="6"', "strides"),
        ('kernel="3,3" output="5"', "output"),
        ('kernel="3,3" output="6" group="3"', "group"),
    ],
)
def test_a_convolution_points_at_its_own_attribute(tmp_path, data, attribute):
    assert convolution(tmp_path, data).problem.part == Part("attribute", attribute)


@pytest.mark.parametrize(
    ("kind", "data", "outputs", "attribute"),
    [
        ("Reshape", 'dim="1,100"', [(1, 100)], "dim"),
        ("Permute", 'order="0,1,1,2"', [IMAGE.shape], "order"),
        ("Crop", 'axis="2" offset="5" dim="4"', [(1, 4, 4, 8)], "dim"),
        ("Split", 'axis="1"', [(1, 1, 8, 8), (1, 2, 8, 8)], "axis"),
        ("SoftMax", 'axis="4"', [IMAGE.shape], "axis"),
        ("Activation", 'type="sigmod"', [IMAGE.shape], "type"),
        ("Norm", 'alpha="1" beta="1" region="across"', [IMAGE.shape], "local-size"),
        ("ArgMax", 'axis="1" top_k="5"', [(1, 5, 8, 8)], "top_k"),
        ("RegionYolo", 'classes="2" coords="4" num="1"', [(1, 256)], "classes"),
    ],
)
def test_other_layers_point_at_their_own_attribute(tmp_path, kind, data, outputs, attribute):
    problem = last_layer(one_layer(tmp_path, kind, data, [IMAGE], outputs)).problem
    assert problem.part == Part("attribute", attribute)


def test_weights_of_another_size_say_what_they_would_fit(tmp_path):
    problem = convolution(tmp_path, OLD_WINDOW, zeros(6, 3, 3, 3)).problem
    assert problem.part == Part("blob", "weights")
    assert problem.message.endswith("found 162, which would fit 3 input channels")
    problem = convolution(tmp_path, OLD_WINDOW, zeros(6, 4, 5, 5)).problem
    assert problem.message.endswith("which would fit a 5x5 kernel")


def test_a_dense_layer_blames_out_size_when_its_port_fits_the_weights(tmp_path):
    weights = zeros(3, 256)
    model = one_layer(
        tmp_path, "FullyConnected", 'out-size="4"', [IMAGE], [(1, 3)], weights=weights
    )
    assert last_layer(model).problem.part == Part("attribute", "out-size")


def test_a_reshape_that_loses_elements_shows_without_the_weights(tmp_path):
    model = one_layer(tmp_path, "Reshape", "", [IMAGE, const([1, -1])], [(1, 255)])
    assert last_layer(Model(model.path, model.document, Weights())).problem.part.kind == "output"


def test_a_mean_for_only_some_channels_is_the_inputs_problem(tmp_path):
    footer = '<pre-process><channel id="0"><mean value="1"/></channel></pre-process>'
    model = one_layer(tmp_path, "Copy", "", [IMAGE], [IMAGE.shape], footer=footer)
    assert "each of its 4 channels" in model.graph.lowered[0].problem.message


@pytest.mark.parametrize("kind", ["SimplerNMS", "Unpooling", "ExperimentalDetectronTopKROIs"])
def test_a_type_without_a_rule_is_known_and_trusted(tmp_path, kind):
    model = one_layer(tmp_path, kind, "", [IMAGE], [(7, 5)])
    assert faults(model) == []
    assert last_layer(model).outputs[0].shape == (7, 5)


@pytest.mark.parametrize(
    ("kind", "data", "declared", "blobs"),
    [
        ("Convolution", OLD_WINDOW, (1, 6, 6, 6), {"weights": WEIGHTS, "biases": zeros(6)}),
        ("FullyConnected", 'out-size="3"', (1, 3), {"weights": zeros(3, 256)}),
        ("Pooling", 'kernel="3,3" strides="2,2"', (1, 4, 3, 3), {}),
        ("ScaleShift", "", IMAGE.shape, {"weights": zeros(4)}),
        ("Flatten", 'axis="1"', (1, 256), {}),
        ("Reshape", 'dim="0,-1"', (1, 256), {}),
        ("Interp", 'height="3" width="5"', (1, 4, 3, 5), {}),
        ("ArgMax", 'top_k="2"', (1, 1, 2, 1), {}),
        ("SpaceToDepth", 'block_size="2"', (1, 16, 4, 4), {}),
    ],
)
def test_the_batch_stays_a_symbol(tmp_path, kind, data, declared, blobs):
    model = one_layer(tmp_path, kind, data, [IMAGE], [declared], **blobs)
    batch, lowered = symbol("N", 1), last_layer(model)
    image = lowered.inputs[0].with_shape((batch, 4, 8, 8))
    (result,) = model.inference.lower(lowered.source, (image,)).results
    assert result.dims == (batch, *declared[1:])

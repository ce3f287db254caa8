"""Movidius' own toolkit for the Neural Compute Stick. It read Caffe and TensorFlow files.

An IR is judged as the model that it was converted from. Nothing here was tried on a device.
"""

from __future__ import annotations

from itertools import islice

from ...model.core.graph import Layer, Node
from ...model.core.traversal import reach
from ...model.core.weights import Weights
from ...model.edit.edits import Apply, Feed
from ...model.edit.rewiring import source_of
from ...model.formats.ir.format import IR
from ...model.formats.onnx.format import ONNX
from ...model.formats.tensorflow.format import TENSORFLOW
from ...model.ops.nn.pooling import MaxPool, MaxPool8
from ..config.releases import Release
from ..engine.finding import Fix
from .profile import Profile, Restriction, inputs, is_open, ops, ops_other_than
from .work import Work

_NOTES = "movidius/ncsdk, docs/release_notes, 1.12 to 2.10"
_LISTED_OPS = """Convolution GroupConvolution ConvolutionBackpropData GroupConvolutionBackpropData
    MaxPool AvgPool LRN Relu Clamp PRelu Elu Sigmoid Tanh Softmax Split VariadicSplit Slice
    StridedSlice Add Multiply Maximum MatMul Reshape Squeeze Unsqueeze Power BatchNormInference
    NormalizeL2 Concat"""
_GLOBAL_POOLS = "ReduceMean ReduceMax"
_UNIT_WINDOW = {"kernel": (1, 1), "strides": (1, 1), "pads_begin": (0, 0), "pads_end": (0, 0)}


def _is_bare_final_concat(work: Work, _: Release | None) -> bool:
    layer = work.layer
    return (
        [node.op.name for node in work.nodes] == ["Concat"]
        and layer.view.owner is None
        and _ends_the_model(layer)
        and not any(producer and _is_unit_pool(producer) for producer in layer.producers)
    )


def _ends_the_model(layer: Layer) -> bool:
    """Whether nothing but outputs follows, perhaps under another name."""
    later = islice(reach([layer], lambda each: [user for user, _ in each.consumers()]), 1, None)
    return all(
        each.lowered.results is not None and each.lowered.op_names <= {"Result", "Identity"}
        for each in later
    )


def _is_unit_pool(layer: Layer) -> bool:
    pools = (node.op for node in layer.lowered.nodes if isinstance(node.op, MaxPool | MaxPool8))
    return any({*pool.kernel, *pool.strides} == {1} for pool in pools)


def _add_unit_pools(work: Work, _: Weights) -> Fix | None:
    """The input that needed the pool in the report fed another layer too, so those get one."""
    layer = work.layer
    sources = {
        index: source_of(layer, index)
        for index, producer in enumerate(layer.producers)
        if producer and index in work.varying and len(layer.lowered.inputs[index].shape or ()) == 4
    }
    if not sources or layer.lowered.outputs[0].dtype not in ("f32", "f16"):
        return None
    shared = [at for at, end in sources.items() if len(end.layer.consumers(end.port)) > 1]
    chosen = shared or [min(sources)]
    names = ", ".join(f"'{sources[at].layer.name}'" for at in chosen)
    return Fix(
        f"Put a 1x1 max pool after {names}",
        lambda: [Feed(layer, at, Apply("MaxPool", [sources[at]], _UNIT_WINDOW)) for at in chosen],
    )


def _may_lose_channels(node: Node) -> bool:
    """Reported wrong: (128,32,32) and (256,16,16). Right: (64,64,64) and (256,1,1)."""
    shape = node.outputs[0].info.shape or ()
    return len(shape) == 4 and len(set(shape[1:])) > 1 and shape[1:].count(1) < 2


def _multiplies_channels(node: Node) -> bool:
    weights = node.inputs[1].info.static_shape or ()
    return len(weights) == 5 and weights[0] > 1 and weights[1] > 1 and weights[2] == 1


PROFILE = Profile(
    computes_in_f16=True,
    layers=(
        Restriction(
            ops_other_than(f"{_LISTED_OPS} {_GLOBAL_POOLS}"),
            "this is not among the layers that NCSDK is reported to support. If mvNCCompile "
            "refuses it, end the network before it with -on and do the rest on the host.",
            _NOTES,
            is_confirmed=False,
        ),
    ),
    shapes=(
        Restriction(
            inputs(lambda shape: is_open(shape and shape[1:])),
            "its shape is {shape}, and NCSDK is reported to take only static shapes. Give the "
            "input fixed dims.",
            _NOTES,
            is_confirmed=False,
        ),
        Restriction(
            inputs(lambda s: s is not None and len(s) == 4 and not is_open(s) and s[0] != 1),
            "its shape is {shape}, and NCSDK is reported to assume a batch of 1. Export the "
            "model for one sample.",
            _NOTES,
            is_confirmed=False,
        ),
    ),
    bugs=(
        Restriction(
            _is_bare_final_concat,
            "on NCSDK a Concat that ends the network is reported to give NaN, although its inputs "
            "are right. A 1x1 max pool on an input avoids that and changes no value; from 2.04 "
            "on, -ec also turns off the optimisation of Concat.",
            'Intel forum, "[TF] NANs appear after concat"; movidius/ncsdk, docs/tools/check.html',
            is_confirmed=False,
            fix=_add_unit_pools,
        ),
        Restriction(
            ops("Tanh", _may_lose_channels),
            "NCSDK 1.12 is reported to give TensorFlow's Tanh its height for a channel count, "
            'which for {shape} ends in "cannot reshape array". The same network passed with ReLU, '
            "but that is another model and needs retraining.",
            'Intel forum, "Wrong output shape in compiled tanh layer"',
            is_confirmed=False,
            formats=(*IR, ONNX, TENSORFLOW),
        ),
        Restriction(
            ops("GroupConvolution", _multiplies_channels),
            "on NCSDK a depthwise convolution with a channel multiplier above 1 is reported to "
            "fail at times. Check this layer with mvNCCheck.",
            _NOTES,
            is_confirmed=False,
        ),
        Restriction(
            ops(
                "GroupConvolutionBackpropData",
                lambda node: (node.inputs[1].info.shape or (1,))[0] != 1,
            ),
            "the parser of NCSDK 2.08 is reported not to support grouped deconvolution. Use "
            "another release, or one deconvolution for each group.",
            _NOTES,
            is_confirmed=False,
        ),
    ),
)

"""The CPU plugin's allow list for dynamic batching (`DYN_BATCH_ENABLED`), 2018 to 2021."""

from __future__ import annotations

from ..config.releases import Release
from .profile import (
    LEGACY,
    NOT_LEGACY,
    Profile,
    Restriction,
    moving_the_batch,
    ops,
    ops_other_than,
    types,
    types_other_than,
)

_SOURCE = "opencv/dldt, CanProcessDynBatch in mkldnn_plugin, tags 2018_R3 to 2021.4"
_MEASURED = "measured with openvino 2021.4.2 on a CPU"

# Each activation counts from the release after the last one that is known to lack it.
_ACCEPTED_TYPES = {
    Release(2018, 3): """Input Const Output Convolution Deconvolution ScaleShift PReLU Norm LRN
        Pooling FullyConnected InnerProduct SoftMax Split Slice Concat Power Eltwise Crop
        BatchNormalization Copy Activation ReLU ReLU6 ELU Sigmoid Logistic TanH Clamp""",
    Release(2018, 5): "Gemm Tile",
    Release(2019, 1): "Exp Not",
    Release(2020, 1): "GELU Swish",
    Release(2020, 2): "Reshape",
    Release(2020, 4): "HSwish Mish HSigmoid Round Mod",
}
_ACCEPTED_OPS = """Convolution GroupConvolution ConvolutionBackpropData GroupConvolutionBackpropData
    LRN MaxPool AvgPool MatMul Softmax Split VariadicSplit Concat Tile Reshape Squeeze Unsqueeze
    Add Subtract Multiply Divide SquaredDifference Maximum Minimum Mod FloorMod Power Equal NotEqual
    Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr LogicalXor LogicalNot Relu Gelu Elu
    Tanh Sigmoid Abs Sqrt Clamp Exp Swish HSwish Mish HSigmoid Round PRelu Erf SoftPlus"""
_REWRITTEN_BEFORE_THE_CHECK = "BatchNormInference ReduceMean ReduceSum Pad"
_REFUSED_OPS = """Transpose StridedSlice MVN NormalizeL2 Gather RegionYolo DepthToSpace Interpolate
    FakeQuantize Convert LogSoftmax Floor Sin"""

_REFUSAL = "the CPU plugin of {release} refuses dynamic batching for a network with"
_CUT = "Remove it, compute it in the application, or reshape the network to a fixed batch."
_TYPE = f"{_REFUSAL} this layer type. {_CUT}"
_RESHAPE = f"{_REFUSAL} any Reshape; from 2020.2 on it takes one that keeps the first dim. {_CUT}"
_MOVED = f"{_REFUSAL} a layer that changes the first dim, here to give {{shape}}. {_CUT}"
_BEFORE_RESHAPE = Release(2020, 1)

PROFILE = Profile(
    default_release=Release(2019, 3),
    examined_until=Release(2021, 4),
    batching=(
        Restriction(types("Reshape"), _RESHAPE, _SOURCE, formats=LEGACY, until=_BEFORE_RESHAPE),
        Restriction(types_other_than(_ACCEPTED_TYPES), _TYPE, _SOURCE, formats=LEGACY),
        Restriction(moving_the_batch(types("Reshape Tile")), _MOVED, _SOURCE, formats=LEGACY),
        Restriction(
            ops("Reshape Squeeze Unsqueeze"),
            _RESHAPE,
            _SOURCE,
            formats=NOT_LEGACY,
            until=_BEFORE_RESHAPE,
        ),
        Restriction(
            moving_the_batch(ops("Reshape Squeeze Unsqueeze Tile Split VariadicSplit")),
            _MOVED,
            _MEASURED,
            formats=NOT_LEGACY,
        ),
        Restriction(ops(_REFUSED_OPS), _TYPE, _MEASURED, formats=NOT_LEGACY),
        Restriction(
            ops("Pad", lambda node: node.op.spelled()["pad_mode"] == "reflect"),
            _TYPE,
            _MEASURED,
            formats=NOT_LEGACY,
        ),
        Restriction(
            ops_other_than(f"{_ACCEPTED_OPS} {_REWRITTEN_BEFORE_THE_CHECK}"),
            "this type is not on the list that the CPU plugin of {release} accepts for dynamic "
            f"batching, so it is refused unless the plugin rewrites it first. {_CUT}",
            _SOURCE,
            is_confirmed=False,
            formats=NOT_LEGACY,
        ),
    ),
)

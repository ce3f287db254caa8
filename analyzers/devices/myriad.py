"""OpenVINO's MYRIAD plugin, for the Neural Compute Sticks. It says what compiles, no more."""

from __future__ import annotations

from ...model.core.graph import Node
from ...model.formats.ir.format import MODERN_IR
from ..config.releases import Release
from .masking import select_by_mask
from .profile import (
    LEGACY,
    NOT_LEGACY,
    Profile,
    Restriction,
    inputs,
    is_open,
    ops,
    rank_above,
    rank_of,
    types,
    types_other_than,
)
from .work import Work

_PARSER = "opencv/dldt, the parser table in vpu/frontend/frontend.cpp, tags 2019_R1.1 to 2021.4"
_MEASURED = "compiled for Myriad X with openvino 2021.4.2, without a device"

# The source was first published in 2019 R1.1; earlier releases get the benefit of the doubt.
# So do the other spellings of its types, and TensorIterator, which may become an LSTMSequence.
_PARSED_TYPES = {
    Release(2018, 3): """ArgMax BatchNormalization Bias CTCGreedyDecoder Clamp Concat Convolution
        Copy Crop Custom Deconvolution DetectionOutput ELU Eltwise Flatten FullyConnected GRN Interp
        LSTMCell LSTMSequence MTCNN MVN Norm Normalize PReLU PSROIPooling Pad Permute Pooling Power
        PriorBox PriorBoxClustered Proposal ROIPooling ReLU RegionYolo ReorgYolo Reshape ScaleShift
        Sigmoid Slice SoftMax Split TanH Tile
        Input InnerProduct LRN Logistic ReLU6 TensorIterator""",
    Release(2018, 5): "Resample",
    Release(2019, 2): "GEMM Gather Log ReduceAnd ReverseSequence Squeeze Unsqueeze",
    Release(2019, 3): "Exp Floor ReduceMin Select StridedSlice TopK",
    Release(2020, 1): """Convert Erf NonMaxSuppression OneHot ReduceMax ReduceMean ReduceSum
        ExperimentalDetectronDetectionOutput ExperimentalDetectronROIFeatureExtractor
        ExperimentalDetectronGenerateProposalsSingleImage
        ExperimentalDetectronPriorGridGenerator""",
    Release(2020, 4): """ROIAlign ScatterElementsUpdate ScatterUpdate ExperimentalDetectronTopKROIs
        Broadcast NonZero""",
}
_UNSUPPORTED_OPS = """Abs Acos Acosh Asin Asinh Atan Atanh Bucketize ConvertLike Cos Cosh CTCLoss
    CumSum DeformableConvolution DFT EmbeddingBagOffsetsSum EmbeddingBagPackedSum
    EmbeddingSegmentsSum FakeQuantize GatherTree GRUCell GRUSequence HardSigmoid IDFT Mod Range
    ReduceL1 ReduceLogicalOr ReduceProd RNNCell RNNSequence Roll ScatterNDUpdate Selu Sign Sin Sinh
    Tan"""

_ADVICE = "Write it with supported layers, or cut the model here and do the rest on the host."
_UNSUPPORTED = f"the Myriad compiler of 2021.4 does not support this op. {_ADVICE}"


def _has_varying_weights(work: Work, _: Release | None) -> bool:
    convolutions = (node for node in work.nodes if node.op.name == "Convolution")
    return any(node.inputs[1].slot in work.varying for node in convolutions)


def _has_noticeable_eps(node: Node) -> bool:
    """A smaller one is below what f16 holds as a normal number, and so matters little."""
    return float(node.op.spelled()["eps"]) > 2**-14


PROFILE = Profile(
    computes_in_f16=True,
    examined_until=Release(2021, 4),
    dropped_in=Release(2023, 0),
    layers=(
        Restriction(
            types_other_than(_PARSED_TYPES),
            f"this layer type is not in the Myriad compiler of {{release}}. {_ADVICE}",
            _PARSER,
            formats=LEGACY,
        ),
        Restriction(
            types("ArgMax"),
            "the Myriad compiler lost this layer type in 2020.2. Use TopK, or an earlier release.",
            _PARSER,
            formats=LEGACY,
            since=Release(2020, 2),
        ),
        Restriction(
            ops("ScatterNDUpdate"),
            _UNSUPPORTED,
            _MEASURED,
            formats=(MODERN_IR,),
            fix=select_by_mask,
        ),
        Restriction(ops(_UNSUPPORTED_OPS), _UNSUPPORTED, _MEASURED, formats=NOT_LEGACY),
        Restriction(
            ops("Assign ReadValue BinaryConvolution"), _UNSUPPORTED, _PARSER, formats=NOT_LEGACY
        ),
        Restriction(
            ops("Interpolate", lambda node: node.op.spelled()["mode"] == "cubic"),
            "the Myriad compiler has no cubic interpolation. Use nearest or linear, which changes "
            "the results.",
            _MEASURED,
        ),
        Restriction(
            ops("MVN", lambda node: node.op.since < 6),
            "the Myriad compiler of 2021.4 failed on the opset2 form of MVN. If it does here, "
            "use the form of opset6, which has the axes as an input.",
            _MEASURED,
            is_confirmed=False,
            formats=(MODERN_IR,),
        ),
        Restriction(
            ops("Pad", lambda node: rank_of(node) not in (None, 3, 4)),
            "it gives {shape}, and the Myriad compiler pads only tensors of 3 or 4 dims. Reshape "
            "before and after it.",
            _MEASURED,
            formats=NOT_LEGACY,
        ),
        Restriction(
            ops(
                "NonMaxSuppression",
                lambda node: node.op.spelled()["sort_result_descending"] == "true",
            ),
            "the Myriad compiler takes this op only with sort_result_descending=false. Sort the "
            "boxes on the host.",
            _MEASURED,
            formats=(MODERN_IR,),
        ),
        Restriction(
            _has_varying_weights,
            f"the Myriad compiler takes a convolution only with constant weights. {_ADVICE}",
            _MEASURED,
        ),
        Restriction(
            ops("ConvolutionBackpropData", lambda node: rank_of(node) == 5),
            f"the Myriad compiler does not support 3-D deconvolution. {_ADVICE}",
            _MEASURED,
        ),
    ),
    shapes=(
        Restriction(
            inputs(is_open),
            "its shape is {shape}, and the Myriad compiler takes only static inputs. Give the "
            "input fixed dims.",
            _MEASURED,
            is_about_open_dims=True,
        ),
        Restriction(
            rank_above(8),
            "it gives {shape}, and the Myriad compiler takes at most 8 dims. Merge axes that "
            "stay together.",
            _MEASURED,
        ),
    ),
    bugs=(
        Restriction(
            ops("MVN NormalizeL2", _has_noticeable_eps),
            "the Myriad plugin is reported to use an eps of 1e-9 here, whatever the layer says. "
            "Results differ where its input is nearly constant: compare them with a CPU's.",
            "openvinotoolkit/openvino 2021.4, VPU.md",
            is_confirmed=False,
        ),
    ),
)

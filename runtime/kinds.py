"""What a layer does to the values that pass through it, told from its core ops."""

from __future__ import annotations

from ..model.core.dtypes import is_float
from ..model.core.graph import Layer

RESHAPING = frozenset(("Reshape", "Squeeze", "Unsqueeze"))
MOVING = RESHAPING | {"Transpose"}
AFFINE = frozenset(("Add", "Subtract", "Multiply", "Divide", "BatchNormInference"))
WEIGHTED = frozenset(
    (
        *("Convolution", "GroupConvolution", "MatMul"),
        *("ConvolutionBackpropData", "GroupConvolutionBackpropData"),
    )
)
RECTIFYING = frozenset(("Relu", "PRelu", "Clamp"))
SATURATING = frozenset(("Softmax", "Sigmoid", "Tanh", "HardSigmoid", "HSigmoid"))
_DECIDING = frozenset(
    (
        *("TopK", "DetectionOutput", "Proposal", "GenerateProposals", "NonZero", "Bucketize"),
        *("NonMaxSuppression", "MatrixNms", "MulticlassNms", "NMSRotated", "Unique"),
        *("CTCGreedyDecoder", "CTCGreedyDecoderSeqLen", "Floor", "Ceiling", "Round", "Sign"),
        *("Greater", "GreaterEqual", "Less", "LessEqual", "Equal", "NotEqual", "FakeQuantize"),
    )
)
NOISE_TYPES = frozenset(
    (
        *("RandomUniform", "RandomUniformLike", "RandomUniformInt", "RandomNormal"),
        *("RandomNormalLike", "RandomStandardNormal", "TruncatedNormal"),
    )
)
"""Types of layers, in any format, that draw values whatever their inputs hold."""
_SAMPLING_TYPES = frozenset(
    ("Multinomial", "Bernoulli", "RandomShuffle", "RandomGamma", "RandomPoisson", "RandomPoissonV2")
)
_PASSIVE = frozenset(("Constant", "Convert", "Identity"))


def ops_of(layer: Layer) -> set[str]:
    return layer.lowered.op_names - _PASSIVE


def does_only(layer: Layer, ops: frozenset[str]) -> bool:
    return layer.lowered.results is not None and ops_of(layer) <= ops


def is_random(layer: Layer) -> bool:
    return layer.source.type in NOISE_TYPES or layer.source.type in _SAMPLING_TYPES


def is_deciding(layer: Layer) -> bool:
    """Whether the least change of an input can change the output outright."""
    sides = (layer.lowered.inputs, layer.lowered.outputs)
    takes_floats, gives_floats = (any(is_float(info.dtype) for info in side) for side in sides)
    is_made_whole = takes_floats and not gives_floats and "ShapeOf" not in ops_of(layer)
    return is_made_whole or not _DECIDING.isdisjoint(ops_of(layer))

"""Every Caffe layer type that irlens knows of, by its name in either syntax."""

from __future__ import annotations

from . import arithmetic, detection, normalization, shaping, windows  # noqa: F401 (they fill TYPES)
from .base import TYPES

OLD_SYNTAX = "V1"
"""The version of a layer that is written `layers { type: RELU }`."""
OLDEST_SYNTAX = "V0"
"""That of `layers { layer { ... } }`, of which only the names and the wiring are read."""
EXTENSION = "extension"
"""That of a fork's type, which shows by having a parameter block named after itself."""

_UNDEFINED_NAMES = """
    Python Data DummyData HDF5Data HDF5Output ImageData MemoryData WindowData AnnotatedData
    Accuracy ContrastiveLoss EuclideanLoss HingeLoss InfogainLoss MultinomialLogisticLoss
    SigmoidCrossEntropyLoss SoftmaxWithLoss Filter Im2col LSTM RNN SPP Parameter
    BN CReLU RReLU SReLU SELU GELU CELU GRN LRN2D HSwish HSigmoid Sigmoid2 Reorg Region Resize
    Normalization Convolution1D Convolution3D Deconvolution3D NdConvolution CConvolution
    DetectionOutputV2 ROIPooling3D Resample L2Normalize BatchRenorm Flip
"""
UNDEFINED_TYPES = frozenset(_UNDEFINED_NAMES.split())
"""Types of Caffe and its forks that irlens does not define. They are no misspellings."""

BLOCKS = frozenset(each.block for each in TYPES.values())

_OLD_NAMES = """
    ABSVAL ACCURACY ARGMAX BNLL CONCAT CONTRASTIVE_LOSS CONVOLUTION CROP DATA DECONVOLUTION DROPOUT
    DUMMY_DATA ELTWISE EUCLIDEAN_LOSS EXP FLATTEN HDF5_DATA HDF5_OUTPUT HINGE_LOSS IM2COL IMAGE_DATA
    INFOGAIN_LOSS INNER_PRODUCT LRN MEMORY_DATA MULTINOMIAL_LOGISTIC_LOSS MVN POOLING POWER PRELU
    RELU SIGMOID SIGMOID_CROSS_ENTROPY_LOSS SILENCE SLICE SOFTMAX SPLIT TANH THRESHOLD WINDOW_DATA
"""
_BY_CAPITALS = {name.upper(): name for name in (*TYPES, *UNDEFINED_TYPES)}
OLD_TYPES = {old: _BY_CAPITALS[old.replace("_", "")] for old in _OLD_NAMES.split()} | {
    "SOFTMAX_LOSS": "SoftmaxWithLoss"
}
"""The new name of each type of the old syntax."""


def new_name(old: str) -> str:
    """A type of the old syntax as the new one spells it, also one that a fork added to both."""
    added = _BY_CAPITALS.get(old)
    return OLD_TYPES.get(old) or (added if added in UNDEFINED_TYPES else old)

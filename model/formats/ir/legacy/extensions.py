"""Types that only some converters and plugins knew. None of them is a misspelling."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.graph import Value
from ....core.tensor import shapes_conflict
from ....inference.builder import Builder
from ....problems import Problem, Undecided
from .base import LegacyLayer, all_layer_types, layer_type
from .values import add_spelled

_KEPT_UNCHANGED = """
    Bucketize EmbeddingBagOffsetsSum EmbeddingBagPackedSum EmbeddingSegmentsSum
    ExperimentalDetectronDetectionOutput ExperimentalDetectronGenerateProposalsSingleImage
    ExperimentalDetectronPriorGridGenerator ExperimentalDetectronROIFeatureExtractor
    ExperimentalDetectronTopKROIs ExtractImagePatches GatherND NonZero ROIAlign Round
    ScatterNDUpdate
"""
_WITHOUT_EQUIVALENT = """
    Accum Correlation CTCDecoder Custom DataAugmentation ExperimentalSparseWeightedSum Generic
    Interpolate PredictionHeatMap Reorder Reverse RNN SimplerNMS SparseFillEmptyRows
    SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum SparseToDense Unique Unpooling
"""


@layer_type(*_KEPT_UNCHANGED.split())
class Forerunner(LegacyLayer):
    """A layer that became the op of the same name, and is read as that op where it fits."""

    def lower(self, b: Builder, *inputs: Value) -> Sequence[Value]:
        name, _ = all_layer_types()[b.layer.type.lower()]
        try:
            results = add_spelled(b, name, b.layer.attributes, *inputs)
        except Problem:
            # Its ports and attributes changed on the way, so a misfit proves nothing.
            raise Undecided from None
        ports = b.layer.outputs
        if len(ports) > len(results) or any(
            shapes_conflict(port.declared.shape, value.info.shape)
            for port, value in zip(ports, results)
        ):
            raise Undecided
        return results


@layer_type(*_WITHOUT_EQUIVALENT.split())
class Opaque(LegacyLayer):
    """A layer that no core op computes. Its declared outputs are trusted."""

    def lower(self, b: Builder, *inputs: Value) -> Sequence[Value]:
        raise Undecided

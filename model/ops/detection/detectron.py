"""The ExperimentalDetectron ops of Mask R-CNN. The one that proposes regions is in `proposals`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...core.attributes import Floats, Ints
from ...core.dims import UNKNOWN, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem
from ..base import Op
from ..checks import expect_positive, expect_shape
from ..registry import register
from .boxes import areas, best_first, filled, overlaps, shifted, sizes, suppress
from .priors import cell_centers
from .roi_align import ROIAlign

# A box with sides of this length is read from this level of the pyramid.
_CANONICAL_SIDE, _CANONICAL_LEVEL = 224, 2


@register("ExperimentalDetectronDetectionOutput", since=6)
class DetectronDetectionOutput(Op):
    """The outputs are the boxes, their classes and their scores, filled up with zeros."""

    score_threshold: float
    nms_threshold: float
    max_delta_log_wh: float
    num_classes: int
    post_nms_count: int
    max_detections_per_image: int
    class_agnostic_box_regression: bool = False
    deltas_weights: Floats
    output_count = 3
    is_foldable = False

    def infer(
        self, regions: TensorInfo, deltas: TensorInfo, scores: TensorInfo, image_info: TensorInfo
    ) -> Sequence[TensorInfo]:
        expect_positive(self.num_classes, "num_classes")
        expect_positive(rows := self.max_detections_per_image, "max_detections_per_image")
        if len(self.deltas_weights) != 4:
            raise AttributeProblem(
                f"expected 4 values in 'deltas_weights', found {len(self.deltas_weights)}",
                attribute="deltas_weights",
            )
        count, _ = expect_shape(regions, (UNKNOWN, 4), "regions", 0)
        expect_shape(deltas, (count, 4 * self.num_classes), "box deltas", 1)
        expect_shape(scores, (count, self.num_classes), "scores", 2)
        expect_shape(image_info, (1, 3), "image information", 3)
        return regions.with_shape((rows, 4)), TensorInfo("i32", (rows,)), regions.with_shape([rows])

    def compute(
        self, regions: Array, deltas: Array, scores: Array, image_info: Array
    ) -> Sequence[Array]:
        moves = deltas.reshape(*scores.shape, 4) / np.array(self.deltas_weights, deltas.dtype)
        boxes = shifted(regions[:, None], moves, 1, self.max_delta_log_wh)
        boxes[..., 2:] -= 1
        boxes = np.maximum(boxes, 0)
        is_likely = (scores > self.score_threshold) & (sizes(regions) > 0).all(1, keepdims=True)
        tables = [np.zeros((0, 6))]
        for label in range(1, self.num_classes):
            kept = suppress(
                boxes[:, label],
                best_first(scores[:, label], is_likely[:, label]),
                self.nms_threshold,
                limit=self.post_nms_count,
                measure=partial(overlaps, extra=1),
            )
            labels = np.full(len(kept), label)
            tables.append(np.column_stack([boxes[kept, label], labels, scores[kept, label]]))
        table = np.concatenate(tables)
        if len(table) > self.max_detections_per_image:
            table = table[best_first(table[:, 5])]
        table = filled(table, self.max_detections_per_image)
        return table[:, :4], table[:, 4], table[:, 5]


@register("ExperimentalDetectronPriorGridGenerator", since=6)
class DetectronPriorGrid(Op):
    """A size or a stride of 0 is taken from the feature map and the image."""

    flatten: bool = True
    h: int = 0
    w: int = 0
    stride_x: float = 0.0
    stride_y: float = 0.0
    is_foldable = False

    def infer(self, priors: TensorInfo, features: TensorInfo, image: TensorInfo) -> TensorInfo:
        count, _ = expect_shape(priors, (UNKNOWN, 4), "priors", 0)
        dims = (*expect_shape(features, (UNKNOWN,) * 4, "a feature map", 1)[2:], count)
        expect_shape(image, (UNKNOWN,) * 4, "an image", 2)
        return priors.with_shape((product(dims), 4) if self.flatten else (*dims, 4))

    def compute(self, priors: Array, features: Array, image: Array) -> Array:
        height, width = self.h or features.shape[2], self.w or features.shape[3]
        steps = (self.stride_x or image.shape[3] / width, self.stride_y or image.shape[2] / height)
        boxes = (cell_centers((height, width), steps, 0.5) + priors).reshape(-1, 4)
        dims = (*features.shape[2:], len(priors))
        boxes = filled(boxes, int(np.prod(dims)))
        return boxes if self.flatten else boxes.reshape(*dims, 4)


@register("ExperimentalDetectronROIFeatureExtractor", since=6)
class DetectronFeatureExtractor(Op):
    """ROIAlign on the level of a pyramid that suits each region's size."""

    output_size: int
    sampling_ratio: int = 0
    pyramid_scales: Ints
    aligned: bool = False
    output_count = 2
    is_foldable = False

    def infer(
        self, regions: TensorInfo, finest: TensorInfo, *coarser: TensorInfo
    ) -> Sequence[TensorInfo]:
        expect_positive(self.output_size, "output_size")
        expect_positive(self.pyramid_scales, "pyramid_scales")
        if len(self.pyramid_scales) <= len(coarser):
            raise AttributeProblem(
                f"expected a scale for each of {len(coarser) + 1} feature maps, "
                f"found {len(self.pyramid_scales)}",
                attribute="pyramid_scales",
            )
        count, _ = expect_shape(regions, (UNKNOWN, 4), "regions", 0)
        channels = UNKNOWN
        for index, level in enumerate((finest, *coarser), 1):
            wanted = (1, channels, UNKNOWN, UNKNOWN)
            channels = expect_shape(level, wanted, "a feature map", index)[1]
        features = regions.with_shape((count, channels, self.output_size, self.output_size))
        return features, regions.with_shape((count, 4))

    def compute(self, regions: Array, *pyramid: Array) -> Sequence[Array]:
        side, area = self.output_size, areas(regions, 1)
        levels = np.log2(np.sqrt(area) / _CANONICAL_SIDE + 1e-6) + _CANONICAL_LEVEL
        levels = np.floor(levels).clip(0, len(pyramid) - 1)
        result = np.zeros((len(regions), pyramid[0].shape[1], side, side), regions.dtype)
        align = ROIAlign(
            pooled_h=side, pooled_w=side, sampling_ratio=self.sampling_ratio, spatial_scale=1
        )
        for level, (features, scale) in enumerate(zip(pyramid, self.pyramid_scales)):
            is_here = (levels == level) & (area > 0)
            boxes = regions[is_here] / scale - 0.5 * self.aligned
            result[is_here] = align.compute(features, boxes, np.zeros(len(boxes)))
        return result, regions


@register("ExperimentalDetectronTopKROIs", since=6)
class DetectronTopRegions(Op):
    max_rois: int
    is_foldable = False

    def infer(self, regions: TensorInfo, scores: TensorInfo) -> TensorInfo:
        expect_positive(self.max_rois, "max_rois")
        count, _ = expect_shape(regions, (UNKNOWN, 4), "regions", 0)
        expect_shape(scores, (count,), "scores", 1)
        return regions.with_shape((self.max_rois, 4))

    def compute(self, regions: Array, scores: Array) -> Array:
        return filled(regions[best_first(scores)], self.max_rois)

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (0,)

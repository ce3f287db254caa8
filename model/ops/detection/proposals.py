"""Region proposals: anchors, moved by a network's deltas, thinned out by NMS."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from ...core.attributes import Floats
from ...core.dims import UNKNOWN, differ
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Op
from ..checks import expect_at_least, expect_dim, expect_floats, expect_positive, expect_shape
from ..registry import register
from ..traits import Trait
from .boxes import best_first, filled, from_centers, overlaps, shifted, sizes, suppress
from .nms import up_to
from .priors import cell_centers

# Detectron lets an anchor of 16 pixels grow to 1000 at most.
_MAX_GROWTH = math.log(1000 / 16)


class Proposing(Op):
    """A row is the image's number and a box. An image of -1 ends a list that is not full."""

    base_size: int
    pre_nms_topn: int
    post_nms_topn: int
    nms_thresh: float = 0.0
    feat_stride: int = 1
    min_size: int = 1
    ratio: Floats
    scale: Floats
    clip_before_nms: bool = True
    clip_after_nms: bool = False
    normalize: bool = False
    box_size_scale: float = 1.0
    box_coordinate_scale: float = 1.0
    framework: str = ""
    is_foldable = False
    traits = Trait.DECIDES

    @property
    def is_tensorflow(self) -> bool:
        """TensorFlow puts y before x, and does not count a box's last pixel."""
        return self.framework == "tensorflow"

    def described(self, scores: TensorInfo, deltas: TensorInfo, image: TensorInfo) -> TensorInfo:
        expect_floats(scores, "scores", 0)
        expect_positive(self.post_nms_topn, "post_nms_topn")
        batch, channels, *grid = expect_shape(scores, (UNKNOWN,) * 4, "scores", 0)
        expect_shape(deltas, (batch, 2 * channels, *grid), "box deltas", 1)
        (length,) = expect_shape(image, (UNKNOWN,), "image information", 2)
        if differ(length, 3) and differ(length, 4):
            raise ShapeProblem(
                f"expected the image's height, width and one or two scales, found {length} numbers",
                input=2,
            )
        return scores.with_shape((batch * self.post_nms_topn, 5))

    def propose(self, scores: Array, deltas: Array, image: Array) -> tuple[Array, Array]:
        anchors = self._anchors(scores.shape[2:])
        count = anchors.shape[1]
        what = f"score channels, 2 for each of {count} anchors (ratios times scales)"
        expect_dim(scores.shape[1], 2 * count, what, 0)
        extra = int(not self.is_tensorflow)
        limits = np.tile(image[:2] if self.is_tensorflow else image[1::-1], 2)
        anchors = anchors.reshape(-1, 4)
        if self.is_tensorflow:
            anchors = anchors.clip(0, limits)
        divisors = np.array([self.box_coordinate_scale, self.box_size_scale], np.float32).repeat(2)
        table = np.zeros((len(scores), self.post_nms_topn, 6), np.float32)
        for number, rows in enumerate(table):
            boxes = shifted(anchors, _by_cell(deltas[number]).reshape(-1, 4) / divisors, extra)
            if self.clip_before_nms:
                boxes = boxes.clip(0, limits - extra)
            is_large = (sizes(boxes, extra) >= self.min_size * image[[-1, 2]]).all(1)
            chances = _by_cell(scores[number, count:]) * is_large
            order = best_first(chances, limit=self.pre_nms_topn)
            measure = partial(overlaps, extra=extra)
            kept = suppress(boxes, order, self.nms_thresh, limit=len(rows), measure=measure)
            boxes = boxes[kept].clip(0, limits) if self.clip_after_nms else boxes[kept]
            rows[: len(kept), 0] = number
            rows[: len(kept), 1:5] = boxes / limits if self.normalize else boxes
            rows[: len(kept), 5] = chances[kept]
            rows[len(kept) : len(kept) + 1, 0] = -1
        return table[..., :5].reshape(-1, 5), table[..., 5].ravel()

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (1, 2, 3)

    def _anchors(self, grid: tuple[int, ...]) -> Array:
        """Of shape [cells, anchors, 4]."""
        ratios = np.array(self.ratio, np.float32)
        widths = np.sqrt(self.base_size**2 / ratios)
        if self.is_tensorflow:
            extents, center, extra = np.stack([widths, widths * ratios], -1), 0, 0
        else:
            widths = np.floor(widths + 0.5)
            extents = np.stack([widths, np.floor(widths * ratios + 0.5)], -1)
            center, extra = (self.base_size - 1) / 2, 1
        extents = (extents[:, None] * np.array(self.scale)[:, None]).reshape(-1, 2) - extra
        cells = cell_centers(grid, (self.feat_stride,) * 2, 0)
        cells = cells[..., ::-1] if self.is_tensorflow else cells
        return (cells + from_centers(np.full(2, center), extents)).astype(np.float32)


@register("Proposal")
class Proposal(Proposing):
    def infer(self, scores: TensorInfo, deltas: TensorInfo, image_info: TensorInfo) -> TensorInfo:
        return self.described(scores, deltas, image_info)

    def compute(self, scores: Array, deltas: Array, image_info: Array) -> Array:
        return self.propose(scores, deltas, image_info)[0]


@register("Proposal", since=4)
class Proposal4(Proposing):
    output_count = 2

    def infer(
        self, scores: TensorInfo, deltas: TensorInfo, image_info: TensorInfo
    ) -> Sequence[TensorInfo]:
        boxes = self.described(scores, deltas, image_info)
        return boxes, boxes.with_shape(boxes.dims[:1])

    def compute(self, scores: Array, deltas: Array, image_info: Array) -> Sequence[Array]:
        return self.propose(scores, deltas, image_info)


class ProposingFromAnchors(Op):
    """The anchors are an input."""

    min_size: float
    nms_threshold: float
    pre_nms_count: int
    post_nms_count: int
    is_foldable = False

    def check_counts(self) -> None:
        expect_at_least(0, self.pre_nms_count, "pre_nms_count")
        expect_at_least(0, self.post_nms_count, "post_nms_count")

    def moved(self, image: Array, anchors: Array, deltas: Array, extra: int) -> Array:
        """The anchors of one image, moved and kept inside it."""
        deltas = _by_cell(deltas).reshape(-1, 4)
        boxes = shifted(anchors.reshape(-1, 4), deltas, extra, _MAX_GROWTH)
        boxes[:, 2:] -= extra
        return boxes.clip(0, np.tile(image[1::-1], 2) - extra)


@register("GenerateProposals", since=9)
class GenerateProposals(ProposingFromAnchors):
    """The outputs are the boxes of all images, their scores, and how many each image has."""

    normalized: bool = True
    nms_eta: float = 1.0
    roi_num_type: Literal["i64", "i32"] = "i64"
    output_count = 3
    traits = Trait.DECIDES

    def infer(
        self, image_info: TensorInfo, anchors: TensorInfo, deltas: TensorInfo, scores: TensorInfo
    ) -> Sequence[TensorInfo]:
        self.check_counts()
        batch, count, *grid = expect_shape(scores, (UNKNOWN,) * 4, "scores", 3)
        batch, _ = expect_shape(image_info, (batch, UNKNOWN), "image information", 0)
        expect_shape(anchors, (*grid, count, 4), "anchors", 1)
        expect_shape(deltas, (batch, 4 * count, *grid), "box deltas", 2)
        boxes = image_info.with_shape((up_to(batch * self.post_nms_count), 4))
        return boxes, boxes.with_shape(boxes.dims[:1]), TensorInfo(self.roi_num_type, (batch,))

    def compute(
        self, image_info: Array, anchors: Array, deltas: Array, scores: Array
    ) -> Sequence[Array]:
        extra, tables = int(not self.normalized), []
        for image, moves, chances in zip(image_info, deltas, map(_by_cell, scores)):
            boxes = self.moved(image, anchors, moves, extra)
            order = best_first(chances, limit=self.pre_nms_count)
            is_large = (sizes(boxes[order], extra) >= self.min_size * image[[-1, 2]]).all(1)
            kept = suppress(
                boxes,
                order[is_large],
                self.nms_threshold,
                limit=self.post_nms_count,
                measure=partial(overlaps, extra=extra),
                eta=self.nms_eta,
            )
            tables.append(np.column_stack([boxes[kept], chances[kept]]))
        table = np.concatenate([np.zeros((0, 5)), *tables])
        return table[:, :4], table[:, 4], np.array([len(each) for each in tables])


@register("ExperimentalDetectronGenerateProposalsSingleImage", since=6)
class GenerateProposalsSingleImage(ProposingFromAnchors):
    output_count = 2

    def infer(
        self, image_info: TensorInfo, anchors: TensorInfo, deltas: TensorInfo, scores: TensorInfo
    ) -> Sequence[TensorInfo]:
        self.check_counts()
        expect_shape(image_info, (3,), "image information", 0)
        count, *grid = expect_shape(scores, (UNKNOWN,) * 3, "scores", 3)
        expect_shape(anchors, (UNKNOWN, 4), "anchors", 1)
        expect_shape(deltas, (4 * count, *grid), "box deltas", 2)
        rows = self.post_nms_count
        return image_info.with_shape((rows, 4)), image_info.with_shape((rows,))

    def compute(
        self, image_info: Array, anchors: Array, deltas: Array, scores: Array
    ) -> Sequence[Array]:
        expect_dim(len(anchors), scores.size, "anchors, one for each score", 1)
        boxes = self.moved(image_info, anchors, deltas, 1)
        chances = _by_cell(scores) * (sizes(boxes, 1) >= self.min_size).all(1)
        order = best_first(chances, limit=self.pre_nms_count)
        kept = suppress(boxes, order, self.nms_threshold, limit=self.post_nms_count)
        return filled(boxes[kept], self.post_nms_count), filled(chances[kept], self.post_nms_count)


def _by_cell(channels: Array) -> Array:
    """A [C,H,W] tensor, flat, with the channels of each cell together."""
    return channels.transpose(1, 2, 0).ravel()

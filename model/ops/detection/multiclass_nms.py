"""Non-maximum suppression that answers with the detections themselves, as PaddlePaddle's does."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from ...core.dims import UNKNOWN, Dim, minimum
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ..base import Op
from ..checks import expect_at_least, expect_integers, expect_shape
from ..registry import register
from ..traits import Trait
from .boxes import best_first, overlaps, suppress
from .nms import match_boxes_and_scores, up_to

_IMAGE, _INDEX, _LABEL, _SCORE = range(4)


class ClassSuppression(Op):
    """The outputs: rows of class, score and box; each row's index; the rows of each image."""

    sort_result_type: Literal["none", "classid", "score"] = "none"
    sort_result_across_batch: bool = False
    output_type: Literal["i64", "i32"] = "i64"
    score_threshold: float = 0.0
    nms_top_k: int = -1
    keep_top_k: int = -1
    background_class: int = -1
    normalized: bool = True
    output_count = 3
    is_foldable = False
    traits = Trait.DECIDES

    def infer(self, boxes: TensorInfo, scores: TensorInfo) -> Sequence[TensorInfo]:
        return self.described(boxes.dtype, *match_boxes_and_scores(boxes, scores))

    def compute(self, boxes: Array, scores: Array) -> Sequence[Array]:
        _, classes, count = scores.shape
        indices = np.arange(len(boxes) * count).reshape(len(boxes), count)
        shared = [np.broadcast_to(each, (classes, *each.shape)) for each in (boxes, indices)]
        return self.detect(
            [(shared[0][:, at], scores[at], shared[1][:, at]) for at in range(len(boxes))]
        )

    def choose(self, boxes: Array, scores: Array) -> tuple[Array, Array]:
        """The indices and final scores of what stays of one class."""
        raise NotImplementedError

    def described(
        self, dtype: str | None, images: Dim, classes: Dim, count: Dim
    ) -> Sequence[TensorInfo]:
        for attribute in ("nms_top_k", "keep_top_k", "background_class"):
            expect_at_least(-1, getattr(self, attribute), attribute)
        most = classes * (count if self.nms_top_k < 0 else minimum(count, self.nms_top_k))
        rows = up_to(images * (most if self.keep_top_k < 0 else minimum(most, self.keep_top_k)))
        indices = TensorInfo(self.output_type, (rows, 1))
        return TensorInfo(dtype, (rows, 6)), indices, indices.with_shape([images])

    def detect(self, images: Sequence[tuple[Array, Array, Array]]) -> Sequence[Array]:
        """Each image is its boxes, their scores and their indices, all by class."""
        tables = [self._detect_in(image, *arrays) for image, arrays in enumerate(images)]
        table = np.concatenate([np.zeros((0, 8)), *tables])
        if self.sort_result_type != "none":
            leading = table[:, _LABEL] if self.sort_result_type == "classid" else -table[:, _SCORE]
            keys = (table[:, _IMAGE], leading)
            table = table[np.lexsort(keys if self.sort_result_across_batch else keys[::-1])]
        return table[:, _LABEL:], table[:, [_INDEX]], np.array([len(each) for each in tables])

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (0, 1) if self.sort_result_across_batch else (1,)

    def _detect_in(self, image: int, boxes: Array, scores: Array, indices: Array) -> Array:
        tables = [np.zeros((0, 8))]
        for label in range(len(scores)):
            if label != self.background_class:
                kept, final = self.choose(boxes[label], scores[label])
                columns = np.broadcast_arrays(image, indices[label, kept], label, final)
                tables.append(np.column_stack([*columns, boxes[label, kept]]))
        table = np.concatenate(tables)
        return table[best_first(table[:, _SCORE], limit=self.keep_top_k)]


@register("MatrixNms", since=8)
class MatrixNms(ClassSuppression):
    decay_function: Literal["linear", "gaussian"] = "linear"
    gaussian_sigma: float = 2.0
    post_threshold: float = 0.0

    def choose(self, boxes: Array, scores: Array) -> tuple[Array, Array]:
        order = best_first(scores, scores > self.score_threshold, self.nms_top_k)
        # Row i, column j: how much the better box i overlaps box j.
        ious = np.triu(overlaps(boxes[order], boxes[order], not self.normalized), 1)
        worst = ious.max(0, initial=0)[:, None]
        if self.decay_function == "linear":
            decays = (1 - ious) / (1 - worst + 1e-10)
        else:
            decays = np.exp((worst**2 - ious**2) * self.gaussian_sigma)
        final = scores[order] * decays.min(0, initial=1)
        stays = final > self.post_threshold
        return order[stays], final[stays]


@register("MulticlassNms", since=8)
class MulticlassNms(ClassSuppression):
    iou_threshold: float = 0.0
    nms_eta: float = 1.0

    def choose(self, boxes: Array, scores: Array) -> tuple[Array, Array]:
        kept = suppress(
            boxes,
            best_first(scores, scores >= self.score_threshold, self.nms_top_k),
            self.iou_threshold,
            measure=partial(overlaps, extra=not self.normalized),
            inclusive=True,
            eta=self.nms_eta,
        )
        return kept, scores[kept]


@register("MulticlassNms", since=9)
class MulticlassNms9(MulticlassNms):
    """With a third input, each class has boxes of its own, and the images follow one another."""

    def infer(
        self, boxes: TensorInfo, scores: TensorInfo, boxes_per_image: TensorInfo | None = None
    ) -> Sequence[TensorInfo]:
        if boxes_per_image is None:
            return super().infer(boxes, scores)
        classes, count, _ = expect_shape(boxes, (UNKNOWN, UNKNOWN, 4), "boxes", 0)
        expect_shape(scores, (classes, count), "scores", 1)
        expect_integers(boxes_per_image, "the numbers of boxes", 2)
        (images,) = expect_shape(boxes_per_image, (UNKNOWN,), "numbers of boxes", 2)
        return self.described(boxes.dtype, images, classes, count)

    def compute(
        self, boxes: Array, scores: Array, boxes_per_image: Array | None = None
    ) -> Sequence[Array]:
        if boxes_per_image is None:
            return super().compute(boxes, scores)
        indices = np.arange(scores.size).reshape(scores.shape[::-1]).T
        ends = np.cumsum(boxes_per_image)
        parts = map(slice, ends - boxes_per_image, ends)
        return self.detect([(boxes[:, at], scores[:, at], indices[:, at]) for at in parts])

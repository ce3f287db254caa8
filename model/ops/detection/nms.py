"""Non-maximum suppression that answers with indices: batch, class and box."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, cast

import numpy as np

from ...core.dims import ANY_NUMBER, UNKNOWN, Dim, between, bounds, maximum, minimum
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import Undecided
from ..base import Op
from ..checks import expect_dim, expect_floats, expect_rank, expect_shape
from ..registry import register
from ..traits import Trait
from .boxes import best_first, filled, from_centers, overlaps, rotated_overlaps, suppress

_LIMITS = ("a number of boxes", "an IoU threshold", "a score threshold", "a soft-NMS sigma")


class Suppression(Op):
    sort_result_descending: bool = True
    is_foldable = False
    box_length: ClassVar[int] = 4

    traits = Trait.DECIDES

    def counts(
        self, boxes: TensorInfo, scores: TensorInfo, *limits: TensorInfo | None
    ) -> tuple[Dim, Dim, Dim, Dim]:
        """The numbers of images, classes and boxes, and the most boxes to keep of a class."""
        for index, (limit, what) in enumerate(zip(limits, _LIMITS), 2):
            if limit is not None and limit.shape is not None:
                expect_rank(limit, (0, 1), what, index)
        try:
            most = 0 if limits[0] is None else next(iter(limits[0].elements()), ANY_NUMBER)
        except Undecided:
            most = ANY_NUMBER
        return *match_boxes_and_scores(boxes, scores, self.box_length), maximum(most, 0)

    def open_outputs(self, dtype: str, *inputs: Any) -> Sequence[TensorInfo]:
        images, classes, count, most = self.counts(*inputs)
        rows = up_to(images * classes * minimum(count, most))
        return TensorInfo(dtype, (rows, 3)), TensorInfo("f32", (rows, 3)), TensorInfo(dtype, (1,))

    def select(
        self, boxes: Array, scores: Array, choose: Callable[[Array, Array], tuple[Array, Array]]
    ) -> tuple[Array, Array, Array]:
        """`choose` gives the indices and final scores of what stays of one class."""
        tables = [np.zeros((0, 4))]
        for image, label in np.ndindex(scores.shape[:2]):
            kept, final = choose(boxes[image], scores[image, label])
            tables.append(np.column_stack(np.broadcast_arrays(image, label, kept, final)))
        table = np.concatenate(tables)
        if self.sort_result_descending:
            table = table[best_first(table[:, 3])]
        return table[:, :3].astype(np.int64), table[:, [0, 1, 3]], np.array([len(table)])

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (1,)


class UprightSuppression(Suppression):
    box_encoding: Literal["corner", "center"] = "corner"

    def select_upright(self, boxes: Array, scores: Array, *limits: Array) -> Sequence[Array]:
        """A limit that is not given is 0."""
        most, iou, least, sigma = [limit.item() for limit in limits] + [0] * (4 - len(limits))
        most = max(int(most), 0)
        first, second = boxes[..., :2], boxes[..., 2:]
        if self.box_encoding == "center":
            boxes = from_centers(first, second)
        else:
            boxes = np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)

        def choose(boxes: Array, scores: Array) -> tuple[Array, Array]:
            order = best_first(scores, scores > least)
            if sigma > 0:
                return _soften(boxes, scores, np.sort(order), most, least, sigma)
            kept = suppress(boxes, order, iou, limit=most, inclusive=True)
            return kept, scores[kept]

        return self.select(boxes, scores, choose)


@register("NonMaxSuppression")
class NonMaxSuppression(UprightSuppression):
    """The output has a fixed size, and is filled up with -1."""

    def infer(
        self,
        boxes: TensorInfo,
        scores: TensorInfo,
        max_per_class: TensorInfo | None = None,
        iou_threshold: TensorInfo | None = None,
        score_threshold: TensorInfo | None = None,
    ) -> TensorInfo:
        counts = self.counts(boxes, scores, max_per_class, iou_threshold, score_threshold)
        return TensorInfo(self.spelled().get("output_type", "i64"), (self.rows(*counts), 3))

    def compute(self, boxes: Array, scores: Array, *limits: Array) -> Array:
        images, classes, count = scores.shape
        rows = self.rows(images, classes, count, max(int(limits[0].item()), 0) if limits else 0)
        return filled(self.select_upright(boxes, scores, *limits)[0], cast(int, rows), -1)

    def rows(self, images: Dim, classes: Dim, count: Dim, most: Dim) -> Dim:
        return minimum(count, most * classes)


@register("NonMaxSuppression", since=3)
class NonMaxSuppression3(NonMaxSuppression):
    output_type: Literal["i64", "i32"] = "i64"


@register("NonMaxSuppression", since=4)
class NonMaxSuppression4(NonMaxSuppression3):
    def rows(self, images: Dim, classes: Dim, count: Dim, most: Dim) -> Dim:
        return images * classes * minimum(count, most)


@register("NonMaxSuppression", since=5)
class NonMaxSuppression5(UprightSuppression):
    """The outputs are the indices, their scores, and how many there are."""

    output_type: Literal["i64", "i32"] = "i64"
    output_count = 3

    def infer(
        self,
        boxes: TensorInfo,
        scores: TensorInfo,
        max_per_class: TensorInfo | None = None,
        iou_threshold: TensorInfo | None = None,
        score_threshold: TensorInfo | None = None,
        soft_nms_sigma: TensorInfo | None = None,
    ) -> Sequence[TensorInfo]:
        limits = (max_per_class, iou_threshold, score_threshold, soft_nms_sigma)
        return self.open_outputs(self.output_type, boxes, scores, *limits)

    def compute(self, boxes: Array, scores: Array, *limits: Array) -> Sequence[Array]:
        return self.select_upright(boxes, scores, *limits)


@register("NMSRotated", since=13)
class NMSRotated(Suppression):
    output_type: Literal["i64", "i32"] = "i64"
    clockwise: bool = True
    output_count = 3
    box_length = 5

    def infer(
        self,
        boxes: TensorInfo,
        scores: TensorInfo,
        max_per_class: TensorInfo,
        iou_threshold: TensorInfo,
        score_threshold: TensorInfo,
    ) -> Sequence[TensorInfo]:
        limits = (max_per_class, iou_threshold, score_threshold)
        return self.open_outputs(self.output_type, boxes, scores, *limits)

    def compute(self, boxes: Array, scores: Array, *limits: Array) -> Sequence[Array]:
        most, iou, least = (limit.item() for limit in limits)

        def choose(boxes: Array, scores: Array) -> tuple[Array, Array]:
            order = best_first(scores, scores > least)
            kept = suppress(boxes, order, iou, limit=max(most, 0), measure=rotated_overlaps)
            return kept, scores[kept]

        return self.select(boxes * [1, 1, 1, 1, 1 if self.clockwise else -1], scores, choose)


def match_boxes_and_scores(
    boxes: TensorInfo, scores: TensorInfo, box_length: int = 4
) -> tuple[Dim, Dim, Dim]:
    """The numbers of images, classes and boxes."""
    expect_floats(boxes, "boxes", 0)
    expect_floats(scores, "scores", 1)
    images, count, _ = expect_shape(boxes, (UNKNOWN, UNKNOWN, box_length), "boxes", 0)
    scored_images, classes, scored = expect_shape(scores, (UNKNOWN,) * 3, "scores", 1)
    return (
        expect_dim(scored_images, images, "images in the scores, as in the boxes", 1),
        classes,
        expect_dim(scored, count, "scores for each class, one for each box", 1),
    )


def up_to(most: Dim) -> Dim:
    """A size that depends on the data."""
    return between(0, bounds(most)[1])


def _soften(
    boxes: Array, scores: Array, alive: Array, most: int, least: float, sigma: float
) -> tuple[Array, Array]:
    """Soft NMS: each box that is taken lowers the scores of those that it overlaps."""
    scores, kept = scores.copy(), list[int]()
    while len(alive) and len(kept) < most:
        best = alive[scores[alive].argmax()]
        kept.append(best)
        alive = alive[alive != best]
        scores[alive] *= np.exp(-0.5 / sigma * overlaps(boxes[[best]], boxes[alive])[0] ** 2)
        alive = alive[scores[alive] > least]
    return np.array(kept, np.int64), scores[kept]

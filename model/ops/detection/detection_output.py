"""DetectionOutput: from a detector's offsets and scores to a table of detections."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, cast

import numpy as np

from ...core.attributes import Ints
from ...core.dims import UNKNOWN, Dim, bounds, differ
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, HeadProblem, PortProblem, ShapeProblem
from ..base import Op
from ..checks import common_type, expect_dim, expect_floats, expect_positive, expect_shape
from ..registry import register
from ..traits import Trait
from .boxes import best_first, filled, shifted, suppress


class Detecting(Op):
    """A row is image, label, score and box. An image of -1 ends a table that is not full."""

    keep_top_k: Ints
    nms_threshold: float
    background_label_id: int = 0
    top_k: int = -1
    variance_encoded_in_target: bool = False
    code_type: Literal["caffe.PriorBoxParameter.CORNER", "caffe.PriorBoxParameter.CENTER_SIZE"] = (
        "caffe.PriorBoxParameter.CORNER"
    )
    share_location: bool = True
    confidence_threshold: float = 0.0
    clip_after_nms: bool = False
    clip_before_nms: bool = False
    decrease_label_id: bool = False
    normalized: bool = False
    input_height: int = 1
    input_width: int = 1
    objectness_score: float = 0.0
    is_foldable = False
    traits = Trait.DECIDES

    @property
    def prior_length(self) -> int:
        """Priors in pixels begin with the number of their image."""
        return 4 if self.normalized else 5

    def count_classes(self, scores: Dim, priors: Dim) -> Dim:
        raise NotImplementedError

    def infer(
        self,
        box_logits: TensorInfo,
        class_scores: TensorInfo,
        priors: TensorInfo,
        aux_scores: TensorInfo | None = None,
        aux_logits: TensorInfo | None = None,
    ) -> TensorInfo:
        expect_floats(box_logits, "box logits", 0)
        dtype = common_type(box_logits, class_scores, None, aux_scores, aux_logits)
        if not self.keep_top_k:
            raise AttributeProblem(
                "expected a number in 'keep_top_k', found none", attribute="keep_top_k"
            )
        batch, logits = expect_shape(box_logits, (UNKNOWN, UNKNOWN), "box logits", 0)
        images, scores = expect_shape(class_scores, (UNKNOWN, UNKNOWN), "class scores", 1)
        batch = expect_dim(images, batch, "images in the class scores", 1)
        count = self._count_priors(priors, batch)
        classes = self.count_classes(scores, count)
        self._expect_fitting_head(logits, scores, count, classes)
        per_prior = 4 if self.share_location else 4 * classes
        expect_dim(logits, count * per_prior, f"box logits ({per_prior} for {count} priors)", 0)
        expect_dim(scores, count * classes, f"scores ({classes} classes for {count} priors)", 1)
        if aux_scores is not None:
            if aux_logits is None:
                raise PortProblem("expected 3 or 5 inputs, found 4")
            expect_shape(aux_scores, (batch, 2 * count), "auxiliary scores", 3)
            expect_shape(aux_logits, (batch, logits), "auxiliary box logits", 4)
        rows = self.keep_top_k[0]
        if rows <= 0:
            rows = classes * (self.top_k if self.top_k > 0 else count)
        return TensorInfo(dtype, (1, 1, batch * rows, 7))

    def compute(
        self,
        box_logits: Array,
        class_scores: Array,
        priors: Array,
        aux_scores: Array | None = None,
        aux_logits: Array | None = None,
    ) -> Array:
        shapes = (TensorInfo(None, array.shape) for array in (box_logits, class_scores, priors))
        shape = cast(Ints, self.infer(*shapes).dims)
        count = priors.shape[2] // self.prior_length
        tables = [np.zeros((0, 7))]
        for image in range(len(box_logits) if count else 0):
            scores = class_scores[image].reshape(count, -1)
            boxes, variances, is_real = self._read_priors(priors[image % len(priors)], count)
            if aux_scores is not None and aux_logits is not None:
                boxes = self._decode(boxes, variances, aux_logits[image])
                background = np.arange(scores.shape[1]) == self.background_label_id
                is_empty = aux_scores[image, 1::2, None] < self.objectness_score
                scores = np.where(is_empty, background, scores)
            boxes = self._decode(boxes, variances, box_logits[image])
            table = self._detect(boxes[is_real], scores[is_real])
            tables.append(np.insert(table, 0, image, axis=1))
        return filled(np.vstack([*tables, [-1, 0, 0, 0, 0, 0, 0]]), shape[2]).reshape(shape)

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (1,)

    def _expect_fitting_head(self, logits: Dim, scores: Dim, priors: Dim, classes: Dim) -> None:
        if not (isinstance(scores, int) and isinstance(priors, int) and priors):
            return
        fitting, rest = divmod(scores, priors)
        has_offsets = not differ(logits, priors * (4 if self.share_location else 4 * fitting))
        if self.share_location and not has_offsets:
            message = f"expected {4 * priors} box logits (4 for {priors} priors), found {logits}"
            raise HeadProblem(message, None, input=0)
        if differ(scores, priors * classes):
            raise HeadProblem(
                f"expected {priors * classes} scores ({classes} classes for {priors} priors), "
                f"found {scores}",
                fitting if fitting and has_offsets and not rest else None,
                attribute="num_classes",
                input=1,
            )

    def _count_priors(self, priors: TensorInfo, batch: Dim) -> Dim:
        sets, rows, length = expect_shape(priors, (UNKNOWN,) * 3, "priors", 2)
        if differ(sets, 1):
            expect_dim(sets, batch, "sets of priors, or a single one", 2)
        if not self.variance_encoded_in_target:
            expect_dim(rows, 2, "rows of priors (boxes and variances)", 2)
        if isinstance(length, int) and length % self.prior_length:
            raise ShapeProblem(
                f"expected {self.prior_length} numbers for each prior, as 'normalized' is "
                f"{str(self.normalized).lower()}, found {length} in all",
                input=2,
            )
        return length // self.prior_length

    def _read_priors(self, priors: Array, count: int) -> tuple[Array, Array | float, Array]:
        """The boxes, their variances, and which come before the end marker of a Proposal."""
        rows = priors[0].reshape(count, 1, -1)
        boxes, is_real = rows[..., -4:], np.ones(count, bool)
        if not self.normalized:
            boxes = boxes / np.array([self.input_width, self.input_height] * 2, boxes.dtype)
            is_real = np.logical_and.accumulate(rows[:, 0, 0] != -1)
        if self.variance_encoded_in_target:
            return boxes, 1.0, is_real
        return boxes, priors[1, : 4 * count].reshape(count, 1, 4), is_real

    def _decode(self, priors: Array, variances: Array | float, logits: Array) -> Array:
        deltas = logits.reshape(len(priors), -1, 4) * variances
        boxes = priors + deltas if self.code_type.endswith("CORNER") else shifted(priors, deltas)
        return boxes.clip(0, 1) if self.clip_before_nms else boxes

    def _detect(self, boxes: Array, scores: Array) -> Array:
        """One image's rows of label, score and box, by label and then by score."""
        boxes = np.broadcast_to(boxes, (*scores.shape, 4))
        tables = [np.zeros((0, 6))]
        for label, order in self._candidates(scores).items():
            kept = suppress(boxes[:, label], order, self.nms_threshold)
            labels = np.full(len(kept), label - self.decrease_label_id)
            tables.append(np.column_stack([labels, scores[kept, label], boxes[kept, label]]))
        table = np.concatenate(tables)
        table = table[np.sort(best_first(table[:, 1], limit=self.keep_top_k[0]))]
        if self.clip_after_nms:
            table[:, 2:] = table[:, 2:].clip(0, 1)
        return table

    def _candidates(self, scores: Array) -> dict[int, Array]:
        """The priors that compete for each label, the best first."""
        labels = [label for label in range(scores.shape[1]) if label != self.background_label_id]
        if not self.decrease_label_id:
            is_likely = scores > self.confidence_threshold
            return {at: best_first(scores[:, at], is_likely[:, at], self.top_k) for at in labels}
        # As in MXNet, a prior competes for its best class alone, and class 0 is never that.
        best = scores[:, 1:].max(1, initial=-np.inf)
        order = best_first(best, best >= self.confidence_threshold, self.top_k)
        winners = scores[order, 1:].argmax(1) + 1 if len(order) else order
        return {label: order[winners == label] for label in labels}


@register("DetectionOutput")
class DetectionOutput(Detecting):
    num_classes: int

    def count_classes(self, scores: Dim, priors: Dim) -> Dim:
        expect_positive(self.num_classes, "num_classes")
        return self.num_classes


@register("DetectionOutput", since=8)
class DetectionOutput8(Detecting):
    def count_classes(self, scores: Dim, priors: Dim) -> Dim:
        if bounds(priors)[1] == 0:
            return 0
        if isinstance(scores, int) and isinstance(priors, int) and scores % priors:
            raise HeadProblem(
                f"expected the same number of scores for each of {priors} priors, "
                f"found {scores} in all",
                None,
                input=1,
            )
        return scores // priors

"""Connectionist temporal classification: greedy decoding and the loss."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...core.dims import UNKNOWN, Shape
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import IrlensError
from ..base import Op
from ..checks import expect_floats, expect_integers, expect_rank, expect_shape
from ..registry import register
from ..traits import Trait


@register("CTCGreedyDecoder")
class CTCGreedyDecoder(Op):
    """The scores are [time, batch, classes]. A sample ends at the first 0 of its mask."""

    ctc_merge_repeated: bool = True

    traits = Trait.DECIDES

    def infer(self, scores: TensorInfo, mask: TensorInfo) -> TensorInfo:
        steps, batch = expect_shape(mask, _leading_dims(scores), "a sequence mask", 1)
        return scores.with_shape((batch, steps, 1, 1))

    def compute(self, scores: Array, mask: Array) -> Array:
        lengths = np.cumprod(mask != 0, axis=0).sum(axis=0)
        blank = scores.shape[2] - 1
        classes, _ = _decode(scores.swapaxes(0, 1), lengths, blank, self.ctc_merge_repeated)
        return classes[:, :, None, None]

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (0, 2)


class _BatchFirst(Op):
    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (1, 2)


@register("CTCGreedyDecoderSeqLen", since=6)
class CTCGreedyDecoderSeqLen(_BatchFirst):
    merge_repeated: bool = True
    classes_index_type: Literal["i32", "i64"] = "i32"
    sequence_length_type: Literal["i32", "i64"] = "i32"
    output_count = 2
    traits = Trait.DECIDES

    def infer(
        self, scores: TensorInfo, lengths: TensorInfo, blank: TensorInfo | None = None
    ) -> list[TensorInfo]:
        batch, steps = _leading_dims(scores)
        (batch,) = expect_shape(lengths, (batch,), "sequence lengths", 1)
        if blank is not None:
            expect_integers(blank, "the blank index", 2)
        return [
            TensorInfo(self.classes_index_type, (batch, steps)),
            TensorInfo(self.sequence_length_type, (batch,)),
        ]

    def compute(
        self, scores: Array, lengths: Array, blank: Array | None = None
    ) -> tuple[Array, Array]:
        _check_lengths(lengths, scores.shape[1])
        return _decode(scores, lengths, _blank_index(scores, blank), self.merge_repeated)


@register("CTCLoss", since=4)
class CTCLoss(_BatchFirst):
    preprocess_collapse_repeated: bool = False
    ctc_merge_repeated: bool = True
    unique: bool = False
    is_foldable = False

    def infer(
        self,
        logits: TensorInfo,
        logit_lengths: TensorInfo,
        labels: TensorInfo,
        label_lengths: TensorInfo,
        blank: TensorInfo | None = None,
    ) -> TensorInfo:
        expect_floats(logits, "logits", 0)
        batch, _ = _leading_dims(logits)
        for index, (info, what, rest) in enumerate(
            [
                (logit_lengths, "logit lengths", ()),
                (labels, "labels", (UNKNOWN,)),
                (label_lengths, "label lengths", ()),
            ],
            start=1,
        ):
            expect_integers(info, what, index)
            batch = expect_shape(info, (batch, *rest), what, index)[0]
        return logits.with_shape((batch,))

    def compute(
        self,
        logits: Array,
        logit_lengths: Array,
        labels: Array,
        label_lengths: Array,
        blank: Array | None = None,
    ) -> Array:
        _check_lengths(logit_lengths, logits.shape[1])
        _check_lengths(label_lengths, labels.shape[1])
        logs = logits - np.logaddexp.reduce(logits.astype(np.float64), axis=2, keepdims=True)
        samples = zip(logs, logit_lengths, labels, label_lengths)
        index = _blank_index(logits, blank)
        return np.array([self._loss(log[:t], row[:n], index) for log, t, row, n in samples])

    def _loss(self, logs: Array, labels: Array, blank: int) -> float:
        """The forward algorithm, over the labels with a blank around each."""
        if self.unique:
            labels = labels[np.sort(np.unique(labels, return_index=True)[1])]
        elif self.preprocess_collapse_repeated:
            labels = labels[np.diff(labels, prepend=-1) != 0]
        path = np.full(2 * len(labels) + 1, blank)
        path[1::2] = labels
        may_stay = (path == blank) | self.ctc_merge_repeated
        may_skip = (path != blank) & ((path != np.roll(path, 2)) | (not self.ctc_merge_repeated))
        reached = np.where(np.arange(len(path)) == 0, 0, -np.inf)
        for row in logs:
            earlier = np.concatenate([[-np.inf] * 2, reached])
            stayed = np.where(may_stay, reached, -np.inf)
            skipped = np.where(may_skip, earlier[:-2], -np.inf)
            reached = np.logaddexp.reduce([stayed, earlier[1:-1], skipped]) + row[path]
        return -np.logaddexp.reduce(reached[-2:])


def _leading_dims(scores: TensorInfo) -> Shape:
    return (UNKNOWN, UNKNOWN) if scores.shape is None else expect_rank(scores, 3, "scores", 0)[:2]


def _blank_index(scores: Array, blank: Array | None) -> int:
    return scores.shape[2] - 1 if blank is None else int(blank.item())


def _check_lengths(lengths: Array, most: int) -> None:
    if lengths.max(initial=0) > most:
        raise IrlensError(f"expected lengths of at most {most}, found {lengths.max()}")


def _decode(scores: Array, lengths: Array, blank: int, merges: bool) -> tuple[Array, Array]:
    """Each sample's best classes, filled up with -1, and how many it has."""
    best = scores.argmax(axis=2)
    times = np.arange(best.shape[1])
    kept = (best != blank) & (times < lengths[:, None])
    if merges:
        kept[:, 1:] &= best[:, 1:] != best[:, :-1]
    counts = kept.sum(axis=1)
    classes = np.full(best.shape, -1)
    classes[times < counts[:, None]] = best[kept]
    return classes, counts

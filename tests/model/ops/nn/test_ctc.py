from itertools import product

import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.core.dims import symbol
from irlens.model.problems import ShapeProblem
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random

LENGTHS = np.array([12, 7, 9], np.int32)


@pytest.mark.parametrize("merges", [True, False])
def test_greedy_decoder_matches_openvino(merges):
    mask = (np.arange(12)[:, None] < [12, 7, 0]).astype(np.float32)
    assert_like_openvino(lambda x, m: ops.ctc_greedy_decoder(x, m, merges), random(12, 3, 3), mask)


@pytest.mark.parametrize("blank", [None, np.int32(0)])
@pytest.mark.parametrize("merges", [True, False])
def test_greedy_decoder_with_lengths_matches_openvino(merges, blank):
    def build(scores, lengths):
        return ops.ctc_greedy_decoder_seq_len(scores, lengths, blank, merges, "i64", "i32")

    assert_like_openvino(build, random(3, 12, 3), LENGTHS)


@pytest.mark.parametrize("flags", list(product([True, False], repeat=3)))
def test_loss_matches_openvino(flags):
    labels = np.tile(np.array([1, 1, 2, 0, 1, 3], np.int32), (3, 2))
    assert_like_openvino(
        lambda *inputs: ops.ctc_loss(*inputs, np.int32(4), *flags),
        random(3, 12, 5),
        LENGTHS,
        labels,
        np.array([6, 3, 1], np.int32),
    )


def test_the_batch_moves_to_the_front():
    batch = symbol("N", 1)
    assert infer("CTCGreedyDecoder", tensor(8, batch, 5), tensor(8, batch)).shape[:2] == (batch, 8)


def test_a_mask_of_another_length_is_refused():
    with pytest.raises(ShapeProblem, match=r"\[8,1\], found \[7,1\]"):
        infer("CTCGreedyDecoder", tensor(8, 1, 5), tensor(7, 1))

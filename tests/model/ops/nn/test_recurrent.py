import numpy as np
import pytest
from openvino import opset1
from openvino import opset16 as ops

from irlens.model.core.dims import symbol
from irlens.model.ops import find_op
from irlens.model.ops.onnx_kernel import run_onnx
from irlens.model.problems import AttributeProblem, ShapeProblem
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random

N, T = symbol("N", 1), symbol("T", 1)


def weights(gates, *directions, biases=None):
    shapes = [(gates * 4, 3), (gates * 4, 4), ((biases or gates) * 4,)]
    return [ops.constant(random(*directions, *shape)) for shape in shapes]


@pytest.mark.parametrize(
    "build",
    [
        lambda x, h, c: ops.lstm_cell(x, h, c, *weights(4), 4),
        lambda x, h, c: opset1.lstm_cell(x, h, c, *weights(4), 4),
        lambda x, h, c: ops.lstm_cell(x, h, c, *weights(4), 4, clip=0.7),
        lambda x, h, c: ops.lstm_cell(x, h, c, *weights(4), 4, ["tanh", "relu", "sigmoid"]),
        lambda x, h, c: ops.gru_cell(x, h + c, *weights(3), 4),
        lambda x, h, c: ops.gru_cell(x, h + c, *weights(3), 4, clip=0.7),
        lambda x, h, c: ops.gru_cell(x, h + c, *weights(3, biases=4), 4, linear_before_reset=True),
        lambda x, h, c: ops.rnn_cell(x, h + c, *weights(1), 4, ["relu"], [], []),
    ],
)
def test_cells_match_openvino(build):
    assert_like_openvino(build, random(2, 3), random(2, 4), random(2, 4, seed=1))


@pytest.mark.parametrize("lengths", [(5, 5), (5, 2)])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("family", ["lstm", "gru", "rnn"])
def test_sequences_match_openvino(family, direction, lengths):
    ways = 2 if direction == "bidirectional" else 1
    stored = weights({"lstm": 4, "gru": 3, "rnn": 1}[family], ways)
    states = [random(2, ways, 4, seed=seed) for seed in range(2 if family == "lstm" else 1)]
    sequence = getattr(ops, f"{family}_sequence")
    assert_like_openvino(
        lambda *inputs: sequence(*inputs, *stored, 4, direction),
        random(2, 5, 3),
        *states,
        np.array(lengths, np.int32),
    )


def test_peepholes_and_gate_order_match_onnx_runtime():
    x, h, c = random(2, 3), random(2, 4), random(2, 4, seed=1)
    w, r, b, peepholes = random(16, 3), random(16, 4), random(16), random(12)
    both_biases = np.concatenate([b, np.zeros_like(b)])
    fed = [a if a is None else a[None] for a in (x, w, r, both_biases, None, h, c, peepholes)]
    _, *expected = run_onnx("LSTM", *fed, outputs=3, hidden_size=4)
    cell = find_op("LSTMCell", 1)(hidden_size=4, weights_format="iofc")
    actual = cell.compute(x, h, c, w, r, b, peepholes)
    np.testing.assert_allclose(actual, np.concatenate(expected), atol=1e-5)


def test_batch_and_time_stay_symbols():
    inputs = tensor(N, T, 3), tensor(N, 1, 4), tensor(N, dtype="i32")
    stored = tensor(1, 12, 3), tensor(1, 12, 4), tensor(1, 12)
    assert infer("GRUSequence", *inputs, *stored, hidden_size=4).shape == (N, 1, T, 4)


@pytest.mark.parametrize(("guilty", "dims"), [(1, (3, 4)), (2, (4, 5)), (3, (4, 3)), (4, (8,))])
def test_the_input_that_does_not_fit_is_blamed(guilty, dims):
    inputs = [tensor(2, 3), tensor(2, 4), tensor(4, 3), tensor(4, 4), tensor(4)]
    inputs[guilty] = tensor(*dims)
    with pytest.raises(ShapeProblem) as raised:
        infer("RNNCell", *inputs, hidden_size=4)
    assert raised.value.input == guilty


def test_an_unknown_activation_is_refused():
    inputs = tensor(2, 3), tensor(2, 4), tensor(4, 3), tensor(4, 4)
    with pytest.raises(AttributeProblem, match="swish"):
        infer("RNNCell", *inputs, hidden_size=4, activations=("swish",))

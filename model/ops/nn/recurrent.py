"""LSTM, GRU and plain RNN, as one step (a cell) and over time (a sequence)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, Literal

import numpy as np

from ...core.attributes import Floats
from ...core.dims import UNKNOWN, Dim, Shape, merge, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, IrlensError
from ..base import Op
from ..checks import common_type, expect_positive, expect_rank, expect_shape
from ..registry import register
from .activations import sigmoid

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}
_Optional = TensorInfo | None


class Recurrence(Op):
    """The arithmetic of one step, and the checks that a cell and its sequence share."""

    hidden_size: int
    activations: tuple[str, ...] = ("tanh",)
    activations_alpha: Floats = ()
    activations_beta: Floats = ()
    clip: float = 0.0
    gates: ClassVar[int] = 1
    is_foldable = False

    @property
    def bias_size(self) -> int:
        return self.gates * self.hidden_size

    def step(self, fed: Array, states: Sequence[Array], r: Array, b: Array) -> list[Array]:
        """The next states. `fed` is the step's input, already multiplied by its weights."""
        return [self.gate(0, fed + states[0] @ r.T + b)]

    def gate(self, index: int, x: Array) -> Array:
        return self.activate(index, np.clip(x, -self.clip, self.clip) if self.clip else x)

    def activate(self, index: int, x: Array) -> Array:
        name = self.activations[index].lower()
        if name == "hardsigmoid":
            alpha, beta = self.activations_alpha[index:], self.activations_beta[index:]
            return np.clip(x * (alpha or (0.2,))[0] + (beta or (0.5,))[0], 0, 1)
        return _ACTIVATIONS[name](x)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return 2 * self.gates * product(outputs[0].dims) * (inputs[0].dims[-1] + self.hidden_size)

    def check(
        self,
        x: TensorInfo,
        states: Sequence[TensorInfo],
        weights: Sequence[_Optional],
        directions: Shape = (),
    ) -> TensorInfo:
        """Checks the inputs of a cell or, given `directions`, of a sequence. Gives a state."""
        size, needed = self.hidden_size, len(type(self).activations)
        expect_positive(size, "hidden_size")
        names = [name.lower() for name in self.activations[:needed]]
        if len(names) < needed or not set(names) <= {*_ACTIVATIONS, "hardsigmoid"}:
            raise AttributeProblem(
                f"expected {needed} of sigmoid, tanh, relu and hardsigmoid in 'activations', "
                f'found "{",".join(self.activations)}"',
                attribute="activations",
            )
        leading = (x, *states, *(None for _ in directions))
        dtype = common_type(*leading, *weights)
        batch = features = UNKNOWN
        if x.shape is not None:
            batch, *_, features = expect_rank(x, 2 + len(directions), "data", 0)
        for index, state in enumerate(states, 1):
            found = expect_shape(state, (batch, *directions, size), "a state", index)
            batch = merge(batch, found[0])
        expected = {
            "input weights": (self.gates * size, features),
            "recurrence weights": (self.gates * size, size),
            "biases": (self.bias_size,),
        }
        for index, (info, (what, dims)) in enumerate(zip(weights, expected.items()), len(leading)):
            if info is not None:
                expect_shape(info, (*directions, *dims), what, index)
        return TensorInfo(dtype, (batch, *directions, size))

    def once(
        self, x: Array, states: Sequence[Array], w: Array, r: Array, b: Array | None
    ) -> list[Array]:
        return self.step(x @ w.T, states, r, np.zeros(self.bias_size, x.dtype) if b is None else b)


class _Gru(Recurrence):
    """The gates are in the order update, reset, candidate."""

    activations: tuple[str, ...] = ("sigmoid", "tanh")
    linear_before_reset: bool = False
    gates = 3

    @property
    def bias_size(self) -> int:
        return (self.gates + self.linear_before_reset) * self.hidden_size

    def step(self, fed: Array, states: Sequence[Array], r: Array, b: Array) -> list[Array]:
        hidden, two, three = states[0], 2 * self.hidden_size, 3 * self.hidden_size
        fed = fed + b[:three]
        update, reset = np.split(self.gate(0, fed[:, :two] + hidden @ r[:two].T), 2, axis=1)
        if self.linear_before_reset:
            recalled = reset * (hidden @ r[two:].T + b[three:])
        else:
            recalled = (reset * hidden) @ r[two:].T
        return [(1 - update) * self.gate(1, fed[:, two:] + recalled) + update * hidden]


class _Lstm(Recurrence):
    """The gates are in the order forget, input, candidate, output."""

    activations: tuple[str, ...] = ("sigmoid", "tanh", "tanh")
    gates = 4

    def step(self, fed: Array, states: Sequence[Array], r: Array, b: Array) -> list[Array]:
        forget, admit, candidate, emit = np.split(fed + states[0] @ r.T + b, 4, axis=1)
        cell = self.gate(0, forget) * states[1] + self.gate(0, admit) * self.gate(1, candidate)
        return [self.gate(0, emit) * self.activate(2, cell), cell]


@register("RNNCell")
class RNNCell(Recurrence):
    def infer(
        self, x: TensorInfo, hidden: TensorInfo, w: TensorInfo, r: TensorInfo, b: _Optional = None
    ) -> TensorInfo:
        return self.check(x, [hidden], [w, r, b])

    def compute(self, x: Array, hidden: Array, w: Array, r: Array, b: Array | None = None) -> Array:
        return self.once(x, [hidden], w, r, b)[0]


@register("GRUCell", since=3)
class GRUCell(_Gru, RNNCell):
    pass


@register("LSTMCell", since=4)
class LSTMCell4(_Lstm):
    output_count = 2

    def infer(
        self,
        x: TensorInfo,
        hidden: TensorInfo,
        cell: TensorInfo,
        w: TensorInfo,
        r: TensorInfo,
        b: _Optional = None,
    ) -> list[TensorInfo]:
        return [self.check(x, [hidden, cell], [w, r, b])] * 2

    def compute(self, x: Array, hidden: Array, cell: Array, *weights: Array) -> list[Array]:
        w, r, *b = weights
        return self.once(x, [hidden, cell], w, r, b[0] if b else None)


@register("LSTMCell")
class LSTMCell(LSTMCell4):
    input_forget: bool = False
    weights_format: Literal["fico", "icof", "ifco", "ifoc", "iofc"] = "fico"

    def infer(
        self,
        x: TensorInfo,
        hidden: TensorInfo,
        cell: TensorInfo,
        w: TensorInfo,
        r: TensorInfo,
        b: _Optional = None,
        peepholes: _Optional = None,
    ) -> list[TensorInfo]:
        if peepholes is not None:
            expect_shape(peepholes, (3 * self.hidden_size,), "peephole weights", 6)
        return super().infer(x, hidden, cell, w, r, b)

    def compute(self, x: Array, hidden: Array, cell: Array, *weights: Array) -> list[Array]:
        summed = x @ weights[0].T + hidden @ weights[1].T + sum(weights[2:3])
        part = dict(zip(self.weights_format, np.split(summed, 4, axis=1)))
        peep = dict(zip("iof", np.split(weights[3], 3) if weights[3:] else (0, 0, 0)))
        admit = self.gate(0, part["i"] + peep["i"] * cell)
        forget = 1 - admit if self.input_forget else self.gate(0, part["f"] + peep["f"] * cell)
        cell = forget * cell + admit * self.gate(1, part["c"])
        return [self.gate(0, part["o"] + peep["o"] * cell) * self.activate(2, cell), cell]


class _Sequence(Recurrence):
    """Past a sample's length its outputs are zero and its states stay."""

    direction: Literal["forward", "reverse", "bidirectional"] = "forward"

    def shapes(
        self,
        x: TensorInfo,
        states: Sequence[TensorInfo],
        lengths: TensorInfo,
        weights: Sequence[TensorInfo],
    ) -> list[TensorInfo]:
        state = self.check(x, states, weights, (2 if self.direction == "bidirectional" else 1,))
        batch, directions, size = state.dims
        expect_shape(lengths, (batch,), "sequence lengths", 1 + len(states))
        steps = UNKNOWN if x.shape is None else x.dims[1]
        return [state.with_shape((batch, directions, steps, size)), *[state] * len(states)]

    def compute(self, x: Array, *others: Array) -> list[Array]:
        *initial, lengths, w, r, b = others
        if np.any((lengths < 0) | (lengths > x.shape[1])):
            raise IrlensError(
                f"expected sequence lengths from 0 to {x.shape[1]}, "
                f"found {lengths.min()} to {lengths.max()}"
            )
        history = np.zeros((len(x), len(w), x.shape[1], self.hidden_size), x.dtype)
        final = [state.copy() for state in initial]
        for way in range(len(w)):
            fed, states = x @ w[way].T, [state[:, way] for state in initial]
            times = range(int(lengths.max(initial=0)))
            for time in reversed(times) if way or self.direction == "reverse" else times:
                is_live = (time < lengths)[:, None]
                stepped = self.step(fed[:, time], states, r[way], b[way])
                states = [np.where(is_live, new, old) for new, old in zip(stepped, states)]
                history[:, way, time] = np.where(is_live, stepped[0], 0)
            for whole, state in zip(final, states):
                whole[:, way] = state
        return [history, *final]

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (1, 2)


@register("RNNSequence", since=5)
class RNNSequence(_Sequence):
    output_count = 2

    def infer(
        self,
        x: TensorInfo,
        hidden: TensorInfo,
        lengths: TensorInfo,
        w: TensorInfo,
        r: TensorInfo,
        b: TensorInfo,
    ) -> list[TensorInfo]:
        return self.shapes(x, [hidden], lengths, [w, r, b])


@register("GRUSequence", since=5)
class GRUSequence(_Gru, RNNSequence):
    pass


@register("LSTMSequence", since=5)
class LSTMSequence(_Lstm, _Sequence):
    output_count = 3

    def infer(
        self,
        x: TensorInfo,
        hidden: TensorInfo,
        cell: TensorInfo,
        lengths: TensorInfo,
        w: TensorInfo,
        r: TensorInfo,
        b: TensorInfo,
    ) -> list[TensorInfo]:
        return self.shapes(x, [hidden, cell], lengths, [w, r, b])

"""Recurrent cells and sequences, state between inferences, and CTC decoding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from .....core.attributes import Floats
from .....core.dims import Dim
from .....core.graph import Value
from .....inference.builder import Builder
from .....ops.checks import expect_positive, expect_rank, expect_shape
from .....problems import PortProblem, Undecided
from ..base import LegacyLayer, assumed_shape, blob, declared_shape, layer_type
from ..values import filled, floats, integers, output_type, sizes_when_run

_GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


class _Recurrent(LegacyLayer):
    hidden_size: int
    activations: tuple[str, ...] = ()
    activation_alpha: Floats = ()
    activation_beta: Floats = ()
    clip: float = 0.0
    linear_before_reset: bool = False
    family: ClassVar[str]

    def settings(self) -> dict[str, Any]:
        """The attributes of today's op."""
        settings: dict[str, Any] = {
            "hidden_size": self.hidden_size,
            "activations_alpha": self.activation_alpha,
            "activations_beta": self.activation_beta,
            "clip": self.clip,
        }
        if self.activations:
            settings["activations"] = self.activations
        if self.family == "GRU":
            settings["linear_before_reset"] = self.linear_before_reset
        return settings

    def weights(self, b: Builder, features: Dim, directions: tuple[int, ...] = ()) -> list[Value]:
        """W, R and B. Each row of the blob holds the input's columns, then the state's."""
        size = self.hidden_size
        expect_positive(size, "hidden_size")
        rows = _GATES[self.family] * size
        both = blob(b, "weights", (*directions, rows, features + size))
        split = b.ops("VariadicSplit", both, b.constant(-1), b.constant([-1, size]), outputs=2)
        has_extra_biases = self.family == "GRU" and self.linear_before_reset
        shape = (*directions, rows + size if has_extra_biases else rows)
        if "biases" in b.layer.blobs:
            return [*split, blob(b, "biases", shape)]
        return [*split, filled(b, 0, shape)]

    def step(self, b: Builder, data: Value, *states: Value) -> Sequence[Value]:
        batch, features = expect_rank(data.info, 2, "data", 0)
        for index, state in enumerate(states, 1):
            expect_shape(state.info, (batch, self.hidden_size), "a state", index)
        inputs = [floats(b, value) for value in (data, *states)]
        return b.ops(f"{self.family}Cell", *inputs, *self.weights(b, features), **self.settings())


@layer_type("RNNCell")
class RNNCell(_Recurrent):
    family = "RNN"

    def lower(self, b: Builder, data: Value, hidden: Value) -> Sequence[Value]:
        return self.step(b, data, hidden)


@layer_type("GRUCell")
class GRUCell(RNNCell):
    family = "GRU"


@layer_type("LSTMCell")
class LSTMCell(_Recurrent):
    family = "LSTM"

    def lower(self, b: Builder, data: Value, hidden: Value, cell: Value) -> Sequence[Value]:
        return self.step(b, data, hidden, cell)


@layer_type("RNNSequence")
class RNNSequence(_Recurrent):
    """`axis` is that of time. The engine ran a bidirectional sequence forward only."""

    direction: Literal["forward", "backward", "reverse", "bidirectional"] = "forward"
    axis: Literal["0", "1"] = "1"
    family = "RNN"

    def lower(self, b: Builder, data: Value, *others: Value) -> Sequence[Value]:
        count = 2 if self.family == "LSTM" else 1
        if len(others) not in (0, count, count + 1):
            raise PortProblem(
                f"expected 1, {count + 1} or {count + 2} inputs (data, states, lengths), "
                f"found {len(others) + 1}"
            )
        features = expect_rank(data.info, 3, "data", 0)[2]
        if len(declared_shape(b) or ()) == 4:
            # The last converters gave the directions an axis, in a layout that is not known.
            raise Undecided
        data = self._swapped(b, floats(b, data))
        weights = self.weights(b, features, (1,))
        if others:
            for index, state in enumerate(others[:count], 1):
                expect_shape(state.info, (data.dims[0], self.hidden_size), "a state", index)
            states = [b.op("Unsqueeze", floats(b, s), b.constant([1])) for s in others[:count]]
        else:
            batch = sizes_when_run(b, data, [0])
            shape = b.op("Concat", batch, b.constant([1, self.hidden_size]), axis=0)
            states = [b.op("Broadcast", b.constant(0, "f32"), shape)] * count
        if others[count:]:
            lengths = integers(b, others[count])
        else:
            lengths = b.op("Broadcast", sizes_when_run(b, data, [1]), sizes_when_run(b, data, [0]))
        direction = "reverse" if self.direction in ("backward", "reverse") else "forward"
        inputs = (data, *states, lengths, *weights)
        results = b.ops(f"{self.family}Sequence", *inputs, direction=direction, **self.settings())
        history, *final = (b.op("Squeeze", result, b.constant([1])) for result in results)
        return [self._swapped(b, history), *final]

    def _swapped(self, b: Builder, value: Value) -> Value:
        return value if self.axis == "1" else b.op("Transpose", value, b.constant([1, 0, 2]))


@layer_type("GRUSequence")
class GRUSequence(RNNSequence):
    family = "GRU"


@layer_type("LSTMSequence")
class LSTMSequence(RNNSequence):
    family = "LSTM"


@layer_type("Memory")
class Memory(LegacyLayer):
    """Two layers share an id: the one without an input reads what the other wrote last time."""

    id: str

    def lower(self, b: Builder, written: Value | None = None) -> Sequence[Value]:
        if written is not None:
            return b.ops("Assign", written, variable_id=self.id)[: len(b.layer.outputs)]
        shape, dtype = assumed_shape(b), output_type(b)
        zeros = filled(b, 0, shape, dtype)
        return b.ops(
            "ReadValue", zeros, variable_id=self.id, variable_type=dtype, variable_shape=shape
        )


@layer_type("CTCGreedyDecoder")
class CTCGreedyDecoder(LegacyLayer):
    ctc_merge_repeated: bool = True

    def lower(self, b: Builder, scores: Value, indicators: Value | None = None) -> Value:
        steps, batch, _ = expect_rank(scores.info, 3, "scores", 0)
        if indicators is None:
            mask = b.op("Broadcast", b.constant(1, "f32"), sizes_when_run(b, scores, [0, 1]))
        else:
            expect_shape(indicators.info, (steps, batch), "sequence indicators", 1)
            # A 0 in the first row marked the start of a sequence; today it would end it.
            count = b.op("Squeeze", sizes_when_run(b, scores, [0]))
            times = b.op("Range", b.constant(0), count, b.constant(1), output_type="i64")
            is_first = b.op("Unsqueeze", b.op("Equal", times, b.constant(0)), b.constant([1]))
            mask = b.op("Maximum", floats(b, indicators), floats(b, is_first))
        merges = self.ctc_merge_repeated
        return b.op("CTCGreedyDecoder", floats(b, scores), mask, ctc_merge_repeated=merges)

"""LSTM, GRU and RNN. ONNX puts time first by default, and the core ops the batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....core.graph import Value
from ....ops.checks import expect_rank, expect_shape
from .call import Call, NoLoweringError, lowers

# For each gate of the core op, where ONNX keeps it.
_GATES = {"RNN": (0,), "GRU": (0, 1, 2), "LSTM": (2, 0, 3, 1)}
_ACTIVATION_COUNTS = {"RNN": 1, "GRU": 2, "LSTM": 3}


@lowers(*_GATES)
def recurrent(call: Call, x: Value, w: Value, r: Value, *others: Value | None) -> Sequence[Value]:
    kind = call.b.layer.type
    bias, lengths, hidden, cell, peepholes = (*others, *[None] * 5)[:5]
    size = call["hidden_size"] or r.dims[-1]
    if peepholes or call["input_forget"] or call["clip"] or not isinstance(size, int):
        raise NoLoweringError
    directions = 2 if call["direction"] == "bidirectional" else 1
    options = _options(call, kind, directions) | {"hidden_size": size}
    rows = len(_GATES[kind]) * size
    features = expect_rank(x.info, 3, "data", 0)[2]
    expect_shape(w.info, (directions, rows, features), "input weights", 1)
    expect_shape(r.info, (directions, rows, size), "recurrence weights", 2)
    if bias:
        expect_shape(bias.info, (directions, 2 * rows), "biases", bias.slot)

    def batch_first(value: Value) -> Value:
        return value if call["layout"] else call.op("Transpose", value, [1, 0, 2])

    x = batch_first(x)
    batch = call.dims(x, [0])

    def state(given: Value | None) -> Value:
        if given is None:
            shape = call.op("Concat", batch, [directions, size], axis=0)
            return call.op("Broadcast", call.like(0, x), shape)
        leading = (x.dims[0], directions) if call["layout"] else (directions, x.dims[0])
        expect_shape(given.info, (*leading, size), "a state", given.slot)
        return batch_first(given)

    states = [state(hidden), state(cell)] if kind == "LSTM" else [state(hidden)]
    lengths = lengths or call.op("Broadcast", call.dims(x, [1]), batch)
    bias = bias or call.op("Broadcast", call.like(0, x), [directions, 2 * rows])
    weights = [_reordered(call, each, _GATES[kind]) for each in (w, r, _summed(call, bias, size))]
    inputs = (x, *states, lengths, *weights)
    sequence, *last = call.ops(f"{kind}Sequence", *inputs, outputs=1 + len(states), **options)
    order = [0, 2, 1, 3] if call["layout"] else [2, 1, 0, 3]
    return [call.op("Transpose", sequence, order), *map(batch_first, last)]


def _options(call: Call, kind: str, directions: int) -> dict[str, Any]:
    options: dict[str, Any] = {"direction": call["direction"]}
    if kind == "GRU":
        options["linear_before_reset"] = bool(call["linear_before_reset"])
    if names := tuple(name.lower() for name in call["activations"] or ()):
        forward = names[: _ACTIVATION_COUNTS[kind]]
        is_alike = names[: len(forward) * directions] == forward * directions
        if not is_alike or not set(names) <= {"sigmoid", "tanh", "relu"}:
            raise NoLoweringError
        options["activations"] = forward
    return options


def _summed(call: Call, bias: Value, size: int) -> Value:
    """ONNX has one bias for the input and one for the recurrence."""
    fed, recalled = call.ops("Split", bias, 1, num_splits=2, outputs=2)
    total = call.op("Add", fed, recalled)
    if not call["linear_before_reset"]:
        return total
    parts = ((total, 0, 2), (fed, 2, 3), (recalled, 2, 3))
    pieces = (
        call.op("Slice", v, [start * size], [end * size], [1], [1]) for v, start, end in parts
    )
    return call.op("Concat", *pieces, axis=1)


def _reordered(call: Call, weights: Value, gates: Sequence[int]) -> Value:
    if list(gates) == sorted(gates):
        return weights
    parts = call.ops("Split", weights, 1, num_splits=len(gates), outputs=len(gates))
    return call.op("Concat", *(parts[gate] for gate in gates), axis=1)

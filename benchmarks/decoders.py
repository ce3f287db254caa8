"""A stateful decoder laid out as optimum-intel exports Llama models, with random weights."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
import tokenizers
from openvino import opset13 as ops

_HEAD_SIZE = 64


class Size(NamedTuple):
    blocks: int
    heads: int
    key_heads: int
    inner: int
    vocabulary: int
    is_f16: bool


SMOLLM2 = Size(30, 9, 3, 1536, 49152, True)
FOUR_GIGABYTES = Size(22, 32, 4, 5632, 32000, False)
"""The shape of TinyLlama."""


def save_decoder(path: Path, size: Size) -> Path:
    """With a tokenizer beside it, whose words are the numbers."""
    words = {str(number): number for number in range(size.vocabulary)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(path.with_name("tokenizer.json")))
    ov.save_model(_Builder(size).model(), path, compress_to_fp16=size.is_f16)
    return path


def _ints(*values: int) -> Any:
    return ops.constant(np.array(values, np.int64))


def _dim(tensor: Any, axis: int) -> Any:
    return ops.gather(ops.shape_of(tensor), _ints(axis), np.int64(0))


class _Builder:
    def __init__(self, size: Size) -> None:
        self._size, self._width = size, size.heads * _HEAD_SIZE
        self._random = np.random.default_rng(0)
        # Each matrix is another stretch of these: drawing a billion numbers would take long.
        count = 2 * size.vocabulary * self._width
        self._pool = self._random.standard_normal(count, np.float32) / 50
        names = ("input_ids", "attention_mask", "position_ids")
        self._inputs = [ops.parameter([-1, -1], np.int64, name=name) for name in names]
        self._beams = ops.parameter([-1], np.int32, name="beam_idx")
        self._sinks: list[Any] = []
        self._bias: Any = None
        rates = np.tile(1e5 ** -np.linspace(0, 1, _HEAD_SIZE // 2, dtype=np.float32), 2)
        angles = ops.convert(ops.unsqueeze(self._inputs[2], _ints(1, 3)), "f32") * rates
        self._cos, self._sin = ops.cos(angles), ops.sin(angles)

    def model(self) -> ov.Model:
        table = self._weights(self._size.vocabulary, self._width)
        x = ops.gather(table, ops.convert(self._inputs[0], "i32"), 0)
        for block in range(self._size.blocks):
            x = x + self._attention(self._normalized(x), block)
            normal = self._normalized(x)
            gate, up = (self._dense(normal, self._size.inner) for _ in range(2))
            x = x + self._dense(ops.swish(gate) * up, self._width, self._size.inner)
        logits = self._dense(self._normalized(x), self._size.vocabulary)
        logits.output(0).set_names({"logits"})
        model_type: Any = ov.Model  # Its stubs lack the overload with sinks.
        return model_type([ops.result(logits)], self._sinks, [*self._inputs, self._beams])

    def _weights(self, rows: int, columns: int) -> Any:
        start = self._random.integers(self._pool.size - rows * columns)
        array = self._pool[start : start + rows * columns].reshape(rows, columns)
        return ops.constant(array, shared_memory=True)

    def _dense(self, x: Any, given: int, taken: int = 0) -> Any:
        return ops.matmul(x, self._weights(given, taken or self._width), False, True)

    def _normalized(self, x: Any) -> Any:
        squares = ops.reduce_mean(ops.power(x, np.float32(2)), _ints(-1), True)
        gain = self._random.uniform(0.5, 1.5, (1, 1, self._width)).astype(np.float32)
        return x * ops.divide(np.float32(1), ops.sqrt(ops.add(squares, np.float32(1e-5)))) * gain

    def _heads(self, x: Any, count: int) -> Any:
        split = ops.reshape(self._dense(x, count * _HEAD_SIZE), _ints(0, 0, count, -1), True)
        return ops.transpose(split, _ints(0, 2, 1, 3))

    def _rotated(self, x: Any) -> Any:
        half = _HEAD_SIZE // 2
        low, high = (ops.slice(x, [at], [at + half], [1], [3]) for at in (0, half))
        return x * self._cos + ops.concat([ops.multiply(high, np.float32(-1)), low], 3) * self._sin

    def _cached(self, new: Any, name: str) -> Any:
        size, rows = self._size, _dim(self._inputs[0], 0)
        empty = ops.concat([rows, _ints(size.key_heads, 0, _HEAD_SIZE)], 0)
        shape = ov.PartialShape([-1, size.key_heads, -1, _HEAD_SIZE])
        past = ops.read_value(ops.broadcast(np.float32(0), empty), name, np.float32, shape)
        whole = ops.concat([ops.gather(past, self._beams, 0), new], 2)
        self._sinks.append(ops.assign(whole, name))
        groups = _ints(size.key_heads, size.heads // size.key_heads)
        target = ops.concat([rows, groups, _dim(whole, 2), _ints(_HEAD_SIZE)], 0)
        repeated = ops.broadcast(ops.unsqueeze(whole, 2), target, broadcast_spec="BIDIRECTIONAL")
        return ops.reshape(repeated, _ints(0, size.heads, -1, _HEAD_SIZE), True)

    def _attention(self, x: Any, block: int) -> Any:
        _, mask, positions = self._inputs
        if self._bias is None:
            keys = ops.range(0, ops.squeeze(_dim(mask, 1), 0), 1, "i64")
            is_earlier = ops.less_equal(keys, ops.unsqueeze(positions, _ints(1, 3)))
            is_real = ops.convert(ops.unsqueeze(mask, _ints(1, 2)), "boolean")
            is_seen = ops.logical_and(is_earlier, is_real)
            self._bias = ops.select(is_seen, np.float32(0), np.float32(-65504))
        query = self._rotated(self._heads(x, self._size.heads))
        key = self._cached(self._rotated(self._heads(x, self._size.key_heads)), f"key{block}")
        value = self._cached(self._heads(x, self._size.key_heads), f"value{block}")
        mixed = ops.scaled_dot_product_attention(query, key, value, self._bias)
        joined = ops.reshape(ops.transpose(mixed, _ints(0, 2, 1, 3)), _ints(0, 0, -1), True)
        return self._dense(joined, self._width)

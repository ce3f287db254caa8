"""Ops that turn strings into ranges of one run of UTF-8 bytes, and back."""

from __future__ import annotations

import numpy as np

from ...core.dims import UNKNOWN
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import TypeProblem
from ..base import Op
from ..checks import expect_integers, expect_shape
from ..registry import register


@register("StringTensorUnpack", since=15)
class StringTensorUnpack(Op):
    output_count = 3

    def infer(self, strings: TensorInfo) -> list[TensorInfo]:
        if strings.dtype not in (None, "string"):
            raise TypeProblem(f"expected strings, found {strings.dtype}", input=0)
        offsets = TensorInfo("i32", strings.shape)
        return [offsets, offsets, TensorInfo("u8", (UNKNOWN,))]

    def compute(self, strings: Array) -> list[Array]:
        pieces = [s if isinstance(s, bytes) else str(s).encode() for s in strings.flat]
        lengths = np.array([len(piece) for piece in pieces], np.int32).reshape(strings.shape)
        ends = lengths.cumsum().reshape(strings.shape)
        return [ends - lengths, ends, np.frombuffer(b"".join(pieces), np.uint8)]


@register("StringTensorPack", since=15)
class StringTensorPack(Op):
    def infer(self, begins: TensorInfo, ends: TensorInfo, symbols: TensorInfo) -> TensorInfo:
        expect_integers(begins, "the strings' beginnings", 0)
        expect_integers(ends, "the strings' ends", 1)
        if symbols.dtype not in (None, "u8"):
            raise TypeProblem(f"expected u8 symbols, found {symbols.dtype}", input=2)
        expect_shape(symbols, [UNKNOWN], "symbols", 2)
        return TensorInfo("string", expect_shape(ends, begins.dims, "ends", 1))

    def compute(self, begins: Array, ends: Array, symbols: Array) -> Array:
        text = symbols.tobytes()
        pieces = (text[begin:end] for begin, end in zip(begins.flat, ends.flat))
        strings = [piece.decode(errors="replace") for piece in pieces]
        return np.array(strings, object).reshape(begins.shape)

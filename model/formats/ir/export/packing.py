"""Lays out a new weights file, without holding its contents in memory."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple
from xml.etree.ElementTree import Element

from ....core.weights import Weights
from ....problems import IrlensError

_ALIGNMENT = 8


class ByteRange(NamedTuple):
    """A part of the old weights file."""

    offset: int
    size: int


def stored_range(layer: Element) -> ByteRange | None:
    """That of a Const's element; None for any other layer."""
    data = layer.find("data")
    if layer.get("type") != "Const" or data is None:
        return None
    numbers = [data.get(name, "").strip() for name in ByteRange._fields]
    if not all(text.isdecimal() and len(text) < 20 for text in numbers):
        raise IrlensError(
            f"cannot write Const '{layer.get('name')}': its offset or size is no number"
        )
    return ByteRange(*map(int, numbers))


class Packer:
    """Constants with equal bytes share them."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._pieces: dict[int, ByteRange | bytes] = {}
        self._by_digest: dict[bytes, int] = {}
        self._by_source: dict[ByteRange | bytes, int] = {}
        self._end = 0

    def place(self, source: ByteRange | bytes) -> int:
        """The offset of these bytes in the new file."""
        if source not in self._by_source:
            digest, size = hashlib.sha256(), 0
            for chunk in self._chunks(source):
                digest.update(chunk)
                size += len(chunk)
            if size and digest.digest() not in self._by_digest:
                offset = self._end + -self._end % _ALIGNMENT
                self._by_digest[digest.digest()] = offset
                self._pieces[offset], self._end = source, offset + size
            self._by_source[source] = self._by_digest.get(digest.digest(), 0)
        return self._by_source[source]

    def write(self, file: BinaryIO) -> None:
        written = 0
        for offset, source in self._pieces.items():
            file.write(bytes(offset - written))
            written = offset
            for chunk in self._chunks(source):
                file.write(chunk)
                written += len(chunk)

    def _chunks(self, source: ByteRange | bytes) -> Iterable[bytes]:
        return [source] if isinstance(source, bytes) else self._weights.chunks(*source)

"""Appends a fix's constants to the weights. Existing bytes may be shared, and never change."""

from __future__ import annotations

from collections.abc import Iterator

from ....core.dtypes import Array
from ....core.source import Blob, Scope
from ....core.weights import Weights
from ....problems import IrlensError

_MAX_REMEMBERED_SIZE = 1 << 14


def all_blobs(scope: Scope) -> Iterator[Blob]:
    for layer in scope.layers:
        yield from layer.blobs.values()
        for body in layer.bodies.values():
            yield from all_blobs(body)


class WeightsAppender:
    def __init__(self, scope: Scope, weights: Weights) -> None:
        self._data = bytearray()
        self._scope = scope
        self._weights = weights
        self._offsets: dict[bytes, int] = {}
        self._read_sizes: set[int] = set()

    @property
    def data(self) -> bytes:
        return bytes(self._data)

    def store(self, array: Array) -> int:
        """The offset of these contents: an existing constant's if one is equal, else a new one."""
        contents = array.tobytes()
        if contents not in self._offsets:
            offset = self._find(contents)
            self._offsets[contents] = self._append(contents) if offset is None else offset
        return self._offsets[contents]

    def _find(self, contents: bytes) -> int | None:
        """Small constants are read once for all, since a fix may store hundreds of one size."""
        if (size := len(contents)) in self._read_sizes:
            return None
        offsets = sorted({blob.offset for blob in all_blobs(self._scope) if blob.size == size})
        stored = ((at, self._weights.read_bytes(at, size)) for at in offsets)
        if size > _MAX_REMEMBERED_SIZE:
            return next((at for at, each in stored if each == contents), None)
        self._read_sizes.add(size)
        self._offsets |= {each: at for at, each in reversed(list(stored)) if each is not None}
        return self._offsets.get(contents)

    def _append(self, contents: bytes) -> int:
        weights = self._weights
        blobs = () if self._data else all_blobs(self._scope)
        if weights.state != "present" or not all(weights.holds(b.offset, b.size) for b in blobs):
            raise IrlensError(f"the fix needs a new constant, but {weights.explain_absence()}")
        self._data += bytes(-(weights.size + len(self._data)) % 8)
        offset = weights.size + len(self._data)
        self._data += contents
        return offset

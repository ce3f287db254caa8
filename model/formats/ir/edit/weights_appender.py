"""Appends a fix's constants to the weights. Existing bytes may be shared, and never change."""

from __future__ import annotations

from collections.abc import Iterator

from ....core.dtypes import Array
from ....core.source import Blob, Scope
from ....core.weights import Weights
from ....problems import IrlensError


def all_blobs(scope: Scope) -> Iterator[Blob]:
    for layer in scope.layers:
        yield from layer.blobs.values()
        for body in layer.bodies.values():
            yield from all_blobs(body)


class WeightsAppender:
    def __init__(self, scope: Scope, weights: Weights) -> None:
        self.data = b""
        self._scope = scope
        self._weights = weights
        self._offsets: dict[bytes, int] = {}

    def store(self, array: Array) -> int:
        """The offset of these contents: an existing constant's if one is equal, else a new one."""
        contents = array.tobytes()
        if contents not in self._offsets:
            offset = self._find(contents)
            self._offsets[contents] = self._append(contents) if offset is None else offset
        return self._offsets[contents]

    def _find(self, contents: bytes) -> int | None:
        offsets = {blob.offset for blob in all_blobs(self._scope) if blob.size == len(contents)}
        found = (
            at for at in sorted(offsets) if self._weights.read_bytes(at, len(contents)) == contents
        )
        return next(found, None)

    def _append(self, contents: bytes) -> int:
        weights = self._weights
        blobs = all_blobs(self._scope)
        if weights.state != "present" or not all(weights.holds(b.offset, b.size) for b in blobs):
            raise IrlensError(f"the fix needs a new constant, but {weights.explain_absence()}")
        self.data += bytes(-(weights.size + len(self.data)) % 8)
        offset = weights.size + len(self.data)
        self.data += contents
        return offset

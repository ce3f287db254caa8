"""Finds constants that overlap in the weights file, or lie past its end."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.core.source import Blob
from ...model.ops.data.boundary import AbsentConstant, Constant
from ...model.problems import Part
from ...model.text import plural
from .storage import Range, Storage

_SAMPLE_BYTES = 1 << 14


class BlobUse(NamedTuple):
    blob: Blob
    layer: Layer
    name: str

    @property
    def end(self) -> int:
        return self.blob.offset + self.blob.size

    @property
    def range(self) -> Range:
        return self.blob.offset, self.end

    @property
    def part(self) -> Part:
        return Part("blob", self.name)


def constant_behind(layer: Layer | None) -> Constant | None:
    """What a constant layer supplies, also through the Convert of compressed weights."""
    if layer is None or not layer.is_constant:
        return None
    op = layer.lowered.nodes[0].op
    return op if isinstance(op, Constant) else constant_behind(layer.producers[0])


class Blobs:
    """A healthy model is judged by its `storage` alone: `uses` is for the few suspect ranges."""

    def __init__(self, model: Model, storage: Storage) -> None:
        self.weights = model.weights
        self.storage = storage
        self.end = storage.end
        self._model = model

    def uses(self, ranges: Collection[Range]) -> list[BlobUse]:
        """The constants that are stored in one of these ranges, in file order."""
        wanted = set(ranges)
        return [
            BlobUse(blob, view.layer(position), name)
            for view in (self._model.views if wanted else ())
            for position, layer in enumerate(view.graph.scope.layers)
            if layer.blobs
            for name, blob in layer.blobs.items()
            if (blob.offset, blob.offset + blob.size) in wanted
        ]

    @cached_property
    def overlaps(self) -> list[tuple[BlobUse, BlobUse]]:
        """Each constant that is out of place, with one that it runs into."""
        clashes = self.storage.clashes
        first_uses = {use.range: use for use in self.uses([*clashes, *clashes.values()])[::-1]}
        return [(first_uses[moved], first_uses[other]) for moved, other in clashes.items()]

    @property
    def file_name(self) -> str:
        return self.weights.path.name if self.weights.path else "the .bin file"

    @cached_property
    def wanted(self) -> str | None:
        """What the model needs from the file, in words; None if it needs nothing."""
        if self.end:
            return f"{self.end:,} bytes of weights"
        count = len(self._model.graph.positions_of(AbsentConstant))
        return f"the weights of {plural(count, 'layer')}" if count else None

    @cached_property
    def past_end(self) -> list[BlobUse]:
        if self.weights.state != "present" or self.end <= self.weights.size:
            return []
        return self.uses([each for each in self.storage.ranges if each[1] > self.weights.size])

    @cached_property
    def other_precision(self) -> tuple[str, str] | None:
        """The float type that the model names and the one that the file holds, if they differ.

        The size only suggests it: a download may stop half-way. The contents have to agree.
        """
        size = self.weights.size
        if not size or not self.end or size == self.end:
            return None
        blobs = set(self.storage.blobs)
        for named, held, factor in (("f32", "f16", 0.5), ("f16", "f32", 2)):
            floats = [blob for blob in blobs if blob.dtype == named]
            stated = sum(blob.size for blob in floats)
            expected = sum(blob.size for blob in blobs) + stated * (factor - 1)
            if stated > size / 4 and abs(size - expected) <= size / 20:
                largest = max(floats, key=lambda blob: blob.size)
                start, length = int(largest.offset * factor), int(largest.size * factor)
                return (named, held) if self._float_type(start, length) == held else None
        return None

    def _float_type(self, offset: int, length: int) -> str | None:
        """Read as f16, every other half of f32 data is a mantissa: wild, or mostly zero bits."""
        data = self.weights.read_bytes(
            offset, min(length, _SAMPLE_BYTES, self.weights.size - offset)
        )
        if data is None or len(data) < 64 or not any(data):
            return None
        halves = np.frombuffer(data[: len(data) // 4 * 4], np.uint16).reshape(-1, 2)
        is_wild = np.mean((halves & 0x7C00) >= 0x6400, axis=0) > 0.08
        is_bare = np.all((halves & 0x1FFF) == 0, axis=0)
        return "f32" if is_wild.any() or is_bare.any() else "f16"

"""The file that holds a model's constants."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ..problems import IrlensError
from .dtypes import Array, byte_size, decode

LFS_SIGNATURE = b"version https://git-lfs."
_CHUNK = 8 * 2**20


class Stamp(NamedTuple):
    """Tells versions of a file apart, even if a copy was given the time of its original."""

    modified: int = 0
    changed: int = 0
    inode: int = 0

    @staticmethod
    def of(status: os.stat_result) -> Stamp:
        return Stamp(status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


@dataclass(frozen=True)
class Weights:
    """A weights file as it was when opened; equal only while the file is unchanged."""

    path: Path | None = None
    state: Literal["present", "missing", "unreadable", "lfs-pointer"] = "missing"
    file_size: int = 0
    stamp: Stamp = Stamp()  # noqa: RUF009 (it is a tuple)
    appended: bytes = b""
    """What a fix would add to the file, so that the fix can be tried before it is written."""

    @staticmethod
    def open(path: Path | None) -> Weights:
        try:
            if path is None or not path.is_file():
                return Weights(path)
            with path.open("rb") as file:
                is_pointer = file.read(len(LFS_SIGNATURE)) == LFS_SIGNATURE
                status = os.fstat(file.fileno())
        except OSError:
            return Weights(path, "unreadable")
        state = "lfs-pointer" if is_pointer else "present"
        return Weights(path, state, status.st_size, Stamp.of(status))

    @property
    def size(self) -> int:
        return self.file_size + len(self.appended)

    def extended(self, data: bytes) -> Weights:
        return replace(self, appended=self.appended + data) if data else self

    def holds(self, offset: int, size: int) -> bool:
        return self.state == "present" and offset + size <= self.size

    def read_bytes(self, offset: int, size: int) -> bytes | None:
        """A copy of the range, or None if the file does not hold it (any more)."""
        if self.path is None or not self.holds(offset, size):
            return None
        if offset >= self.file_size:
            return self.appended[offset - self.file_size :][:size]
        try:
            with self.path.open("rb") as file:
                file.seek(offset)
                data = file.read(size)
        except OSError:
            return None
        return data if len(data) == size else None

    def chunks(self, offset: int, size: int) -> Iterator[bytes]:
        """The range in pieces, for a copy that does not hold it in memory."""
        for start in range(offset, offset + size, _CHUNK):
            chunk = self.read_bytes(start, min(_CHUNK, offset + size - start))
            if chunk is None:
                raise IrlensError(self.explain_absence())
            yield chunk

    def read(self, offset: int, dtype: str, count: int) -> Array | None:
        data = self.read_bytes(offset, byte_size(dtype, count))
        return None if data is None else decode(np.frombuffer(data, np.uint8), dtype, count)

    def load(self, offset: int, size: int, dtype: str, shape: tuple[int, ...]) -> Array:
        """A constant for a run, which must not mix two versions of the file."""
        if size and not self.holds(offset, size):
            raise IrlensError(self.explain_absence())
        if offset >= self.file_size or not size:
            raw = np.frombuffer(self.read_bytes(offset, size) or b"", np.uint8)
        else:
            raw = np.empty(size, np.uint8)
            self._read_unchanged(offset, raw)
        return decode(raw, dtype, math.prod(shape)).reshape(shape)

    def load_all(self) -> Array:
        """The bytes of the file and those appended, in one buffer that an engine can share."""
        raw = np.empty(self.size, np.uint8)
        self._read_unchanged(0, raw[: self.file_size])
        raw[self.file_size :] = np.frombuffer(self.appended, np.uint8)
        return raw

    def ensure_unchanged(self) -> None:
        if self.state == "present":
            self._read_unchanged(0, np.empty(0, np.uint8))

    def explain_absence(self) -> str:
        """Why a range of this file cannot be read, and what to do."""
        name = self.path.name if self.path else "the .bin file"
        return {
            "missing": f"the weights are in {name}, which is missing; put it beside the model",
            "unreadable": f"the weights are in {name}, which cannot be read; check its permissions",
            "lfs-pointer": f"{name} is a Git LFS pointer, not the weights; run `git lfs pull`",
            "present": f"the weights lie past the end of {name}; copy or download it again",
        }[self.state]

    def _read_unchanged(self, offset: int, into: Array) -> None:
        """Not a mapping: that would count as our memory, and kill us if the file were cut short."""
        assert self.path is not None
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(offset)
            is_whole = file.readinto(into.data) == into.size
            if is_whole and Stamp.of(os.fstat(file.fileno())) == self.stamp:
                return
        raise IrlensError(f"{self.path.name} changed during the run; run again")

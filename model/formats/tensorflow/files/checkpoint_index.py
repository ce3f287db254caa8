"""Reads a checkpoint's `.index` file, which says where each variable is stored."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from google.protobuf.message import DecodeError

from ....core.weights import Weights
from ..protos import BundleEntry, BundleHeader, Message

_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
_FOOTER_BYTES = 48
_LARGEST_INDEX = 256 * 2**20
_MAX_KEY_LENGTH = 4096


class Index(NamedTuple):
    shard_count: int
    entries: Mapping[str, Message]


@lru_cache(maxsize=4)
def read_index(file: Weights) -> Index | None:
    """None if the file is no index."""
    data = file.read_bytes(0, min(file.size, _LARGEST_INDEX)) or b""
    try:
        table = {key.decode(errors="replace"): value for key, value in _table(data)}
        header = BundleHeader.FromString(table.pop(""))
        entries = {key: BundleEntry.FromString(value) for key, value in table.items()}
    except (DecodeError, LookupError, ValueError):
        return None
    return Index(header.num_shards, entries)


def _table(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The entries of a table in LevelDB's format, which TensorFlow writes uncompressed."""
    if not data.endswith(_TABLE_MAGIC):
        raise ValueError
    (_, _, offset, size), _ = _varints(data[-_FOOTER_BYTES:], 0, 4)
    end = 0
    for _, handle in _block(data[offset : offset + size]):
        (offset, size), _ = _varints(handle, 0, 2)
        if offset < end:
            raise ValueError
        end = offset + size
        yield from _block(data[offset:end])


def _block(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key states how many bytes it shares with the one before it."""
    restarts = int.from_bytes(block[-4:], "little")
    at, key = 0, b""
    while at < len(block) - 4 * (restarts + 1):
        (shared, fresh, size), at = _varints(block, at, 3)
        key = key[:shared] + block[at : at + fresh]
        if len(key) > _MAX_KEY_LENGTH:
            raise ValueError
        at += fresh + size
        yield key, block[at - size : at]


def _varints(data: bytes, at: int, count: int) -> tuple[list[int], int]:
    numbers = [0] * count
    for index in range(count):
        for shift in range(0, 70, 7):
            numbers[index] |= (data[at] & 0x7F) << shift
            at += 1
            if data[at - 1] < 0x80:
                break
    return numbers, at

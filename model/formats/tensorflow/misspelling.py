"""Finds the op that a mistyped name stands for."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from string import ascii_lowercase, digits

from .signatures import all_signatures

# A shorter name is one key away from too many ops.
_LENGTHS = range(4, 80)


@lru_cache(maxsize=1024)
def meant_op(written: str) -> str | None:
    """The op that differs in letter case, or by one mistyped key."""
    lower = written.lower()
    spellings = (lower, *_typos(lower)) if len(lower) in _LENGTHS else (lower,)
    return next(filter(None, map(_ops_by_lower_case().get, spellings)), None)


@cache
def _ops_by_lower_case() -> dict[str, str]:
    return {op.lower(): op for op in all_signatures()}


def _typos(word: str) -> Iterator[str]:
    """`word` with two keys swapped, or with one dropped, added or replaced."""
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    yield from (head + tail[1::-1] + tail[2:] for head, tail in cuts)
    yield from (head + tail[1:] for head, tail in cuts)
    for key in ascii_lowercase + digits:
        for head, tail in cuts:
            yield from (head + key + tail, head + key + tail[1:])

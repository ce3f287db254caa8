"""Finds the known name that a written one is a typo for."""

from __future__ import annotations

from collections.abc import Collection
from difflib import SequenceMatcher, get_close_matches


def respell(written: str, known: Collection[str]) -> str | None:
    """Letter case does not count as a difference."""
    spellings, written = {name.lower(): name for name in known}, written.lower()
    close = get_close_matches(written, spellings, 1, 0.65)
    return spellings[close[0]] if close and _is_typo(written, close[0]) else None


def _is_typo(written: str, meant: str) -> bool:
    """Whether a key or two went wrong; only one in a short name, unless two were swapped."""
    steps = SequenceMatcher(None, written, meant).get_opcodes()
    wrong = sum(max(i2 - i1, j2 - j1) for tag, i1, i2, j1, j2 in steps if tag != "equal")
    return wrong <= (2 if len(meant) > 7 or sorted(written) == sorted(meant) else 1)

"""Parses layouts, such as `NCHW`, `[batch,?,C]` or `N...C`, by OpenVINO's grammar."""

from __future__ import annotations

import re
from typing import NamedTuple

_REST = "..."
_NAME = re.compile(r"\?|_*[A-Za-z0-9]\w*", re.A)
_SPARE_COMMA = re.compile(r"(?<=[\w?]),(?=\Z|,\.\.\.)")
_ALIASES = {
    "B": "N",
    "BATCH": "N",
    "CHANNEL": "C",
    "CHANNELS": "C",
    "DEPTH": "D",
    "HEIGHT": "H",
    "WIDTH": "W",
}


class Ranks(NamedTuple):
    """The ranks of the tensors that a layout fits."""

    axes: int
    allows_more: bool

    def admits(self, rank: int) -> bool:
        return rank >= self.axes if self.allows_more else rank == self.axes


def layout_ranks(text: str) -> Ranks:
    """Raises a `ValueError` that says what is wrong with the layout."""
    if text.strip() == "**SCALAR**" or not text:
        return Ranks(0, allows_more=not text)
    text = text.strip()
    if text.startswith("[") != text.endswith("]"):
        raise ValueError("a bracket is missing")
    if text.startswith("["):
        listed = _SPARE_COMMA.sub("", text[1:-1])
        names = [name.strip() for name in listed.split(",")]
    else:
        names = re.findall(r"\.\.\.|.", text, re.S) or [""]
    if names.count(_REST) > 1:
        raise ValueError(f"it has {_REST} twice")
    axes, seen = [name for name in names if name != _REST], set[str]()
    for name in axes:
        if not _NAME.fullmatch(name):
            raise ValueError(
                f"'{name[:20]}' is no name for an axis" if name else "an axis is empty"
            )
        if (meaning := _ALIASES.get(name.upper(), name.upper())) in seen and name != "?":
            raise ValueError(f"it has the axis {meaning[:20]} twice")
        seen.add(meaning)
    return Ranks(len(axes), _REST in names)

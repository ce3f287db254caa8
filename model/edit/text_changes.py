"""The edits that turn one text of a model into another."""

from __future__ import annotations

import re
from bisect import bisect_left
from difflib import SequenceMatcher
from itertools import accumulate

from ..text import TextEdit

# Lines such as "<dim>1</dim>" repeat without end, which makes a diff slow. Layers do not.
_ENTRY = re.compile(r"(?m)^(?=[ \t]*(?:<layer |<edge |node\b|layers?\b))")


def edits_by_layer(old: str, new: str) -> list[TextEdit]:
    """One for each run of layers or edges that differ."""
    before, after = _ENTRY.split(old), _ENTRY.split(new)
    starts = [0, *accumulate(map(len, before))]
    changes = SequenceMatcher(None, before, after).get_opcodes()
    return [
        TextEdit(starts[first], starts[last], "".join(after[low:high]))
        for kind, first, last, low, high in changes
        if kind != "equal"
    ]


def spanning_edit(old: str, new: str) -> TextEdit:
    """One edit that spans every change."""
    sizes = range(1, min(len(old), len(new)) + 1)
    head = bisect_left(sizes, True, key=lambda size: not new.startswith(old[:size]))
    rest = sizes[: len(sizes) - head]
    tail = bisect_left(rest, True, key=lambda size: not new.endswith(old[-size:]))
    return TextEdit(head, len(old) - tail, new[head : len(new) - tail])

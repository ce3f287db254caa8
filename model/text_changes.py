"""The edits that turn one text of a model into another, for changes made in several rounds."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from itertools import accumulate

from .text import TextEdit

# Lines such as "<dim>1</dim>" repeat without end, which makes a diff slow. Layers do not.
_ENTRY = re.compile(r"(?m)^(?=[ \t]*(?:<layer |<edge |node\b|layers?\b))")


def differences(old: str, new: str) -> list[TextEdit]:
    before, after = _ENTRY.split(old), _ENTRY.split(new)
    starts = [0, *accumulate(map(len, before))]
    changes = SequenceMatcher(None, before, after).get_opcodes()
    return [
        TextEdit(starts[first], starts[last], "".join(after[low:high]))
        for kind, first, last, low, high in changes
        if kind != "equal"
    ]

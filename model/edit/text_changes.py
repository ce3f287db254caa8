"""The edits that turn one text of a model into another."""

from __future__ import annotations

import io
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import accumulate

from ..text import TextEdit


def line_edits(old: str, new: str) -> list[TextEdit]:
    """One for each run of lines that differ."""
    before, after = (io.StringIO(text, newline="").readlines() for text in (old, new))
    starts = [0, *accumulate(map(len, before))]
    changes = LineMatcher(before, after).get_opcodes()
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


class LineMatcher(SequenceMatcher[str]):
    """difflib's own matcher takes minutes on a large IR, where lines like "<dim>1</dim>" abound.

    Lines that occur once, such as a layer's first, cut the texts into small parts to compare.
    """

    def __init__(self, before: Sequence[str], after: Sequence[str]) -> None:
        super().__init__(None, before, after)
        self._before, self._after = before, after

    def get_matching_blocks(self) -> list[Match]:
        blocks = [Match(0, 0, 0)]
        for block in self._blocks():
            last = blocks[-1]
            if (last.a + last.size, last.b + last.size) == (block.a, block.b):
                blocks[-1] = last._replace(size=last.size + block.size)
            else:
                blocks.append(block)
        return blocks

    def _blocks(self) -> Iterator[Match]:
        before, after = self._before, self._after
        old_places, new_places = _unique_lines(before), _unique_lines(after)
        cuts = [(at, new_places[line]) for line, at in old_places.items() if line in new_places]
        old_start = new_start = 0
        for old_end, new_end in (*cuts, (len(before), len(after))):
            if new_end < new_start:
                continue
            old, new = before[old_start:old_end], after[new_start:new_end]
            if old == new:
                yield Match(old_start, new_start, len(old))
            else:
                for a, b, size in SequenceMatcher(None, old, new).get_matching_blocks():
                    yield Match(old_start + a, new_start + b, size)
            old_start, new_start = old_end, new_end


def _unique_lines(lines: Sequence[str]) -> dict[str, int]:
    counts = Counter(lines)
    return {line: number for number, line in enumerate(lines) if counts[line] == 1}

"""The unified diff of `irlens fix --diff`. difflib's own takes minutes on a large IR."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

import typer

from ..model.model import Model
from ..model.text import printable


def diff_of(original: Model, changed: Model) -> str:
    before, after = (
        model.document.text.content.removesuffix("\n").split("\n") for model in (original, changed)
    )
    lines = unified_diff(before, after, str(original.path))
    # Tabs are kept, and any other control character is escaped.
    return "".join(
        "\t".join(map(printable, line.rstrip("\r").split("\t"))) + "\n" for line in lines
    )


def print_diff(diff: str, original: Model) -> None:
    typer.echo(diff, nl=False)


def unified_diff(before: Sequence[str], after: Sequence[str], name: str) -> Iterator[str]:
    for number, hunk in enumerate(_Matcher(before, after).get_grouped_opcodes()):
        if number == 0:
            yield from (f"--- {name}", f"+++ {name}")
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@"
        for kind, first, last, new_first, new_last in hunk:
            if kind == "equal":
                yield from (f" {line}" for line in before[first:last])
            else:
                yield from (f"-{line}" for line in before[first:last])
                yield from (f"+{line}" for line in after[new_first:new_last])


class _Matcher(SequenceMatcher[str]):
    """Lines that occur once, such as a layer's first, cut the texts into small parts to compare."""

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

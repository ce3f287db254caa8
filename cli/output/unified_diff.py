"""The unified diff of `irlens fix --diff`."""

from __future__ import annotations

import io
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence

import typer

from ...model.core.model import Model
from ...model.edit.text_changes import LineMatcher
from ...model.text import Text, printable

_NO_NEWLINE = "\n\\ No newline at end of file\n"
# Control characters, but for tabs and line endings, and the marks that reorder text.
_STEERING = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def diff_of(original: Model, changed: Model) -> str:
    """Every line is exactly as in the file, with its own ending."""
    before, after = (_lines(model.document.text) for model in (original, changed))
    name = printable(str(original.path))
    # `patch` ends a name at a space, unless a tab follows it.
    lines = unified_diff(before, after, f"{name}\t" if " " in name else name)
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)


def print_diff(diff: str, original: Model) -> None:
    """In the file's own bytes, for `patch` and `git apply`; on a terminal, as readable text."""
    if sys.stdout.isatty():
        lines = re.split(r"\r?\n", diff)
        typer.echo("\n".join("\t".join(map(printable, x.split("\t"))) for x in lines), nl=False)
        return
    document = original.document
    data, obstacle = _encoded(diff, document.text), None
    if document.contents is not None:
        obstacle = "it shows a text view of a binary file"
    elif document.text.encoding.startswith(("utf-16", "utf-32")):
        obstacle = f"the file is in {document.text.encoding.upper()}"
    # A pipe may end at a terminal, which would read the bytes as UTF-8.
    shown = data.decode(errors="surrogateescape")
    if _STEERING.search(shown) and not stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
        data = Text(_STEERING.sub(lambda match: printable(match[0]), shown)).to_bytes()
        obstacle = obstacle or "its control characters are escaped unless it goes to a file"
    typer.echo(data, nl=False)
    if diff and obstacle:
        typer.echo(f"This diff cannot be applied: {obstacle}.", err=True)


def _lines(text: Text) -> list[str]:
    """Only a line feed ends a line for `patch`, and a byte order mark is a part of the first."""
    mark = "\ufeff" if text.encoding == "utf-8-sig" else ""
    return io.StringIO(mark + text.content, newline="\n").readlines()


def _encoded(diff: str, text: Text) -> bytes:
    """The two lines that name the file are in the encoding of file names."""
    *names, hunks = diff.split("\n", 2)
    encoding = "latin-1" if text.encoding == "latin-1" else "utf-8"
    return b"".join(os.fsencode(f"{name}\n") for name in names) + Text(hunks, encoding).to_bytes()


def unified_diff(before: Sequence[str], after: Sequence[str], name: str) -> Iterator[str]:
    for number, hunk in enumerate(LineMatcher(before, after).get_grouped_opcodes()):
        if number == 0:
            yield from (f"--- {name}\n", f"+++ {name}\n")
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        old, new = (
            f"{old_start + 1},{old_end - old_start}",
            f"{new_start + 1},{new_end - new_start}",
        )
        yield f"@@ -{old} +{new} @@\n"
        for kind, first, last, new_first, new_last in hunk:
            if kind == "equal":
                yield from (f" {line}" for line in before[first:last])
            else:
                yield from (f"-{line}" for line in before[first:last])
                yield from (f"+{line}" for line in after[new_first:new_last])

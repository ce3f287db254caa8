"""Puts text from a model into Markdown so that it stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..model.text import printable


def code(text: str) -> str:
    """`text` as a code span, in which nothing is Markdown or HTML."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if len(fence) > 1 or not text else ""
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def code_block(lines: Iterable[str]) -> str:
    return "\n".join(["```text", *lines, "```"])

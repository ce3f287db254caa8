"""Puts text from a model into Markdown so that it stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ..analyzers.engine.evidence import Evidence
from ..model.text import printable

_MARKS = re.compile(
    r"^```text\n(?P<block>(?s:.*?))\n```$|(?P<fence>`+)(?P<span>.+?)(?P=fence)(?!`)|\*\*|^---\n\n",
    re.MULTILINE,
)


def code(text: str) -> str:
    """`text` as a code span, in which nothing is Markdown or HTML."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if len(fence) > 1 or not text else ""
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def code_block(lines: Iterable[str]) -> str:
    return "\n".join(["```text", *lines, "```"])


def outdated(evidence: Evidence[Any], verb: str) -> str:
    """To follow the heading of a result that no longer holds."""
    return f". **Outdated**: {evidence.change} since; {verb} it again."


def as_plain_text(markdown: str) -> str:
    """For the little Markdown that irlens writes: code, bold type and rules."""

    def plain(match: re.Match[str]) -> str:
        if span := match["span"]:
            return span[1:-1] if len(match["fence"]) > 1 else span
        return match["block"] or ""

    return _MARKS.sub(plain, markdown)

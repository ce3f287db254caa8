"""What a decoder has generated, as it travels from the worker."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...model.core.dtypes import Array
    from ..text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Generation:
    """Of the first row of a batch."""

    prompt: str | None
    tokens: Sequence[int]
    text: str | None
    """None without a tokenizer."""
    labels: Sequence[str]
    """Each token as text in quotes, or else its id."""

    @staticmethod
    def of(prompt: str | None, chosen: Sequence[Array], tokenizer: Tokenizer | None) -> Generation:
        tokens = [int(rows[0]) for rows in chosen]
        labels = [token_label(token, tokenizer) for token in tokens]
        return Generation(prompt, tokens, tokenizer and tokenizer.decode(tokens), labels)

    def describe(self) -> str:
        return " ".join(self.labels) if self.text is None else quoted(self.text)

    def to_json(self) -> dict[str, Any]:
        return {"prompt": self.prompt, "tokens": list(self.tokens), "text": self.text}


def token_label(token: int, tokenizer: Tokenizer | None) -> str:
    return quoted(tokenizer.label(token)) if tokenizer else str(token)


def quoted(text: str) -> str:
    """On one line, and so that leading spaces show."""
    escaped = (each if each.isprintable() else repr(each)[1:-1] for each in text)
    return f'"{"".join(escaped)}"'

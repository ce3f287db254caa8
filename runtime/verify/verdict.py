"""The outcome of verifying a change to a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Status = Literal["verified", "changed", "incomplete", "failed", "not-run"]
"""Shown to be right; other outputs, which an unsafe fix may give; a real improvement that falls
short; shown to be wrong; not shown."""

_LEADS: dict[Status, str] = {
    "verified": "Verified",
    "changed": "The outputs change, as those of an unsafe fix may",
    "incomplete": "Not fully fixed",
    "failed": "The check failed",
    "not-run": "Not verified",
}


@dataclass(frozen=True)
class Verdict:
    status: Status
    detail: str
    difference: float | None = None
    engines: Sequence[str] = ()
    """The backends that ran the changed model."""

    def __str__(self) -> str:
        return f"{_LEADS[self.status]}: {self.detail}."

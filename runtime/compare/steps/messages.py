"""What a comparison over steps answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...decoding.generation import Generation
from ...worker.protocol import message


@message
@dataclass(frozen=True)
class StepResult:
    """Both sides are fed the reference's tokens, so that one wrong token spoils no later step."""

    step: int
    """From 1."""
    error: float | None
    """Of the worst output. None where shapes, or the places of NaN and Inf, differ."""
    kl: float | None = None
    """Of the next token's distribution, in nats. Like the rest, only for a decoder."""
    top1: float | None = None
    """The share of the batch's rows in which both choose the same token."""
    reference_token: int | None = None
    candidate_token: int | None = None


@message
@dataclass(frozen=True)
class StepsResult:
    steps: Sequence[StepResult] = ()
    reference: Generation | None = None
    candidate: Generation | None = None
    """What it generates when it is fed its own tokens."""
    candidate_labels: Sequence[str] = ()
    """Of the tokens in `steps`."""

    @property
    def first_differing_token(self) -> int | None:
        """Its index among the generated ones, from 0."""
        differing = (s for s in self.steps if s.reference_token != s.candidate_token)
        return next((each.step - 1 for each in differing), None)

    def to_json(self) -> dict[str, Any]:
        sides = {"reference": self.reference, "candidate": self.candidate}
        generated = {name: side.to_json() for name, side in sides.items() if side}
        return {
            "first_differing_token": self.first_differing_token,
            "generated": generated or None,
            "steps": [vars(each) for each in self.steps],
        }

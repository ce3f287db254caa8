"""One possible cause of a divergence, with the means to test and to fix it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ....model.core.dtypes import Array
from ....model.core.graph import Layer
from ....model.edit.edits import Edit
from ..messages import Cause


class ProposedFix(NamedTuple):
    title: str
    edits: Sequence[Edit]


class Hypothesis(NamedTuple):
    cause: Cause
    layer: Layer
    fault: str
    """What the layer does wrong, as a clause that starts with a verb."""
    condition: str
    """What makes the sides agree, as a clause that follows "It agrees with the reference when"."""
    fixes: Sequence[ProposedFix]
    """Ways to write the fix into the model, the best first."""
    replaced: Mapping[int, Array] | None = None
    """Layers' outputs with the fix's effect. Without them, the model is edited to try it."""
    rivals: Sequence[Mapping[int, Array]] = ()
    """The same with other numbers, which must not agree if the fitted numbers are the cause."""


def listed(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))

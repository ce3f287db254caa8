"""Picks the layers of a training file that take part in inference."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..textproto import Field

if TYPE_CHECKING:
    from .layers import WrittenLayer

_TRAIN = ("TRAIN", "0")


def is_in_test_phase(layer: Field) -> bool:
    """As Caffe filters layers in the TEST phase, at level 0 and with no stage."""
    if rules := layer.all("include"):
        return any(map(_holds, rules))
    return not any(map(_holds, layer.all("exclude")))


def for_inference(layers: Sequence[WrittenLayer]) -> list[WrittenLayer]:
    """The layers of the TEST phase, and those of other phases or stages that it cannot do without.

    A file for training alone has no other data layer than that of the TRAIN phase.
    """
    if len({layer.is_in_test_phase for layer in layers}) < 2:
        return list(layers)
    backwards = list(enumerate(layers))[::-1]
    first_at = {top: at for at, layer in backwards if layer.is_in_test_phase for top in layer.tops}
    kept: list[WrittenLayer] = []
    needed: set[str] = set()
    for at, layer in backwards:
        if layer.is_in_test_phase or not needed.isdisjoint(layer.tops):
            kept.append(layer)
            needed.difference_update(layer.tops)
            needed.update(name for name in layer.bottoms if first_at.get(name, at) >= at)
    return kept[::-1]


def _holds(rule: Field) -> bool:
    starts_above_zero = not rule.get("min_level", "0").startswith(("-", "0"))
    ends_below_zero = rule.get("max_level").startswith("-")
    return not (
        rule.get("phase") in _TRAIN or starts_above_zero or ends_below_zero or rule.all("stage")
    )

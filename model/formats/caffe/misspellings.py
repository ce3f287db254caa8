"""Finds misspelt fields. Forks add fields of their own, so only a near miss is a fault."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache

from ...problems import AttributeProblem, Part, Problem
from ..ir.legacy.base import LegacyLayer
from ..textproto import Field
from .lowering.base import TYPES
from .lowering.catalog import BLOCKS

_HEAD_FIELDS = ("name", "type", "bottom", "top")
_AXIS_SUFFIX = re.compile(r"_[a-z]$")
"""As in `stride_d` or `pad_l`, which forks add beside `stride` and `pad`."""

# The least likeness that makes a near miss. Blocks are alike in any case, ending in `_param`.
_HEAD_LIKENESS, _ATTRIBUTE_LIKENESS, _BLOCK_LIKENESS = 0.74, 0.85, 0.9


def misspelt_fields(layer: Field, kind: str) -> Iterator[Problem]:
    """Among the fields of the layer itself."""
    known = (*_HEAD_FIELDS, TYPES[kind].block) if kind in TYPES else _HEAD_FIELDS
    present = dict.fromkeys(field.name for field in layer.children)
    for name in present:
        # A digit marks the block of a fork, such as `convolution3d_param`.
        if name in known or name in BLOCKS or any(map(str.isdigit, name)):
            continue
        meant = _near_miss(name, known, _BLOCK_LIKENESS if "_" in name else _HEAD_LIKENESS)
        if meant and (meant in _HEAD_FIELDS or meant not in present):
            message, advice = f"it has no field `{name}`", f"Did you mean `{meant}`?"
            yield AttributeProblem(message, part=Part("header", name), advice=advice)


def check_attribute_names(attributes: Mapping[str, str], definition: type[LegacyLayer]) -> None:
    """Among the fields of its parameter block."""
    known = [field.spelling for field in definition.fields().values()]
    unset = tuple(name for name in known if name not in attributes)
    for name in attributes:
        if name in known or "." in name or _AXIS_SUFFIX.search(name):
            continue
        if meant := _near_miss(name, unset, _ATTRIBUTE_LIKENESS):
            message = f"it has no attribute '{name}'"
            raise AttributeProblem(message, attribute=name, advice=f"Did you mean '{meant}'?")


@lru_cache(maxsize=256)
def _near_miss(name: str, known: tuple[str, ...], likeness: float) -> str | None:
    return next(iter(get_close_matches(name, known, 1, likeness)), None)

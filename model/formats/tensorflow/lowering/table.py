"""The table of lowerings, and what they share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....core.attributes import REQUIRED, describe, parse_attribute
from ....inference.builder import Builder
from ....problems import AttributeProblem, Undecided
from ...framework_lowering import Lowerings

LOWERINGS = Lowerings()
"""Each takes the `Builder`, and gives None for a mode that has no core op."""
lowers = LOWERINGS.register


def attribute(builder: Builder, name: str, kind: Any, default: Any = REQUIRED) -> Any:
    if name in builder.layer.attributes:
        return parse_attribute(name, builder.layer.attributes[name], kind)
    if default is REQUIRED:
        raise AttributeProblem(
            f"the attribute '{name}' is missing",
            attribute=name,
            advice=f"Add it, with {describe(kind)}.",
        )
    return default


def choice(builder: Builder, name: str, choices: Sequence[str], default: Any = REQUIRED) -> str:
    """Unlike OpenVINO, TensorFlow minds the letter case."""
    found = attribute(builder, name, str, default)
    if found not in choices:
        raise AttributeProblem(
            f"expected one of {', '.join(choices)} in '{name}', found \"{found[:60]}\"",
            attribute=name,
        )
    return found


def output_type(builder: Builder, default: str | None = None) -> str:
    dtype = builder.layer.outputs[0].declared.dtype or default
    if dtype is None:
        raise Undecided
    return dtype

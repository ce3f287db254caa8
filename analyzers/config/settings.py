"""The settings that decide which findings a check gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from ...runtime.options import COUNT, Option
from ..devices import PROFILES, find_profile
from .releases import Release

_RULES = Option('a list of rules or categories, such as ["batch"]')
_RULES_BY_LAYER = Option('a list of rules for each layer, such as { "fc.1" = ["batch"] }')
_RELEASE = Option(
    'a release, such as "2021.4"',
    is_valid=Release.parse,
    expand=lambda value: str(value) if type(value) in (int, float) else value,
)


@dataclass(frozen=True)
class Settings:
    select: Annotated[Sequence[str], _RULES] = ()
    """Names of rules or categories; empty for all."""
    ignore: Annotated[Sequence[str], _RULES] = ()
    batch: Annotated[int | None, COUNT] = None
    """A batch size that the model must take."""
    device: Annotated[str, Option(choices=PROFILES)] = "cpu"
    release: Annotated[str | None, _RELEASE] = None
    """The OpenVINO release that must load the model, such as "2021.4"."""
    per_layer_ignores: Annotated[Mapping[str, Sequence[str]], _RULES_BY_LAYER] = field(
        default_factory=dict
    )
    """The rules or categories to leave out on a layer, by its name or a pattern of names."""

    def __post_init__(self) -> None:
        """Refuses an unknown device or release before any model is read."""
        find_profile(self.device)
        if self.release is not None:
            Release.parse(self.release)

"""Groups the layers of a file by their modules. In an outline, a group is one stretch of text."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.modules import ModulePath, shown_paths

# ONNX lists all its initializers together.
_MIN_CONSTANTS = 16


class Section(NamedTuple):
    name: str
    first: int
    last: int
    entries: Sequence[Entry]


Entry: TypeAlias = Section | int
"""A number is the index of a layer among those that are written."""


def sections_of(model: Model, layers: Sequence[Layer]) -> list[Entry]:
    """A module whose layers lie apart in the file has a section for each stretch."""
    known = shown_paths(model)
    paths = [known[layer.position] for layer in layers]
    following: ModulePath = ()
    constants = groupby(reversed(range(len(layers))), lambda at: layers[at].is_constant)
    for is_constant, stretch in constants if any(paths) else ():
        own = list(stretch)
        for at in own if is_constant else ():
            # Converters write a constant just before the first layer that uses it.
            paths[at] = ("constants",) if len(own) >= _MIN_CONSTANTS else following
        following = paths[own[-1]]
    return _grouped(paths, range(len(layers)), 0)


def _grouped(paths: Sequence[ModulePath], indices: range, depth: int) -> list[Entry]:
    stretches: list[tuple[str | None, range]] = []
    for name, own in groupby(indices, lambda at: paths[at][depth] if paths[at][depth:] else None):
        first, *rest = own
        stop = first + len(rest) + 1
        # The outer module's own layers, such as those of a mask, may come in between.
        if name and [each for each, _ in stretches[-2:]] == [name, None]:
            first = stretches[-2][1].start
            del stretches[-2:]
        stretches.append((name, range(first, stop)))
    entries: list[Entry] = []
    for name, own in stretches:
        if name is None or len(own) == 1:
            entries += own
            continue
        inner = _grouped(paths, own, depth + 1)
        if len(inner) == 1 and isinstance(only := inner[0], Section):
            entries.append(only._replace(name=f"{name}.{only.name}"))
        else:
            entries.append(Section(name, own[0], own[-1], inner))
    return entries

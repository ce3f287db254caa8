"""What is wrong in the text of a layer, apart from what stops its lowering.

It is found while the layer is read, and so only once for all the layers that repeat a pattern.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias, cast

from ....core.graph import Layer
from ....core.model import Model
from ....core.source import SourceLayer
from ....problems import Part

FlawKind: TypeAlias = Literal["misread", "misspelt", "rt_info", "lost_sink"]


class Flaw(NamedTuple):
    kind: FlawKind
    part: Part
    message: str
    """A clause, and a sentence of advice."""
    fix: str | None = None
    """The right spelling of a name. Empty for a part that can simply go."""


def flaws_of(layer: SourceLayer) -> tuple[Flaw, ...]:
    return cast(tuple[Flaw, ...], layer.native or ())


def find_flaws(model: Model, kind: FlawKind) -> Iterator[tuple[Layer, Flaw]]:
    from ..document import IrDocument

    assert isinstance(model.document, IrDocument)
    for view in model.views:
        layers = view.graph.scope.layers
        flawed = flawed_positions(layers) if view.owner else model.document.flawed
        for layer in map(view.layer, flawed):
            yield from ((layer, flaw) for flaw in flaws_of(layer.source) if flaw.kind == kind)


def flawed_positions(layers: Sequence[SourceLayer]) -> list[int]:
    return [at for at, layer in enumerate(layers) if layer.native]

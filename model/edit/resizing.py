"""Gives a model's inputs other shapes, and updates the dims that the file declares."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ..core.dims import Dim, OpenDim, Shape, between, bounds
from ..core.graph import Layer, Lowered
from ..core.model import Model
from ..core.tensor import shapes_conflict
from ..problems import IrlensError
from ..text import printable
from .edits import DeclareDims, Edit, SetInputShape

# A declared dim stands in for one that is not inferred, so a refreshed one can uncover the next.
_MAX_REFRESHES = 8
_DIM = re.compile(r"(\d{1,18})|(\d{0,18})\.\.(\d{0,18})|\?|-1", re.ASCII)


def parse_open_shape(text: str) -> tuple[str, Shape]:
    """`NAME=1,?,1..128`, with open and bounded dims as OpenVINO spells them."""
    name, _, listed = text.rpartition("=")
    dims = [_DIM.fullmatch(part.strip()) for part in listed.strip("[] ").split(",")]
    shape = tuple(_dim(match) for match in dims if match)
    if not name or None in dims or any(bounds(dim)[1] < max(bounds(dim)[0], 1) for dim in shape):
        raise IrlensError(
            f"expected a shape such as NAME=1,3,224,224 or NAME=1,?,1..128, found {printable(text)}"
        )
    return name, shape


def _dim(match: re.Match[str]) -> Dim:
    size, low, high = match.groups()
    return int(size) if size else between(int(low or 0), int(high) if high else math.inf)


def with_input_shapes(model: Model, shapes: Mapping[int, Shape]) -> Model:
    """`shapes` is keyed by the positions of input layers."""
    layers = {model.top.layer(position): shape for position, shape in shapes.items()}
    return with_fresh_dims(
        model.edited([SetInputShape(*each) for each in layers.items() if _is_news(*each)])
    )


def with_fresh_dims(model: Model, *, stale_only: bool = False) -> Model:
    """Unless `stale_only`, a number also gives way where the inferred dim is open."""
    is_outdated = shapes_conflict if stale_only else _differs
    for _ in range(_MAX_REFRESHES if model.format.declares_dims else 0):
        edits = [edit for layer in model.layers() for edit in _refreshed(layer, is_outdated)]
        if not edits:
            break
        model = model.edited(edits)
    return model


def refreshing(layer: Layer, lowered: Lowered) -> list[DeclareDims]:
    """The edits that give a layer's stale ports the dims that they have in `lowered`."""
    return [
        *(DeclareDims(layer, False, at, lowered.inputs[at].dims) for at in lowered.stale_inputs),
        *(DeclareDims(layer, True, at, lowered.outputs[at].dims) for at in lowered.stale_outputs),
    ]


def with_refreshing(model: Model, edits: Sequence[Edit], layers: Iterable[Layer]) -> list[Edit]:
    """The edits, and new dims for the ports of `layers` that are stale after them."""
    after = model.edited(edits)
    pairs = ((layer, after.find(layer.key)) for layer in layers)
    return [*edits, *(edit for old, new in pairs if new for edit in refreshing(old, new.lowered))]


def _is_news(layer: Layer, shape: Shape) -> bool:
    return _differs(layer.lowered.outputs[0].shape, shape)


def _differs(written: Shape | None, shape: Shape) -> bool:
    def sizes(dims: Shape) -> list[int | None]:
        return [None if isinstance(dim, OpenDim) else dim for dim in dims]

    return written is None or sizes(written) != sizes(shape)


def _refreshed(layer: Layer, is_outdated: Callable[[Shape, Shape], bool]) -> Iterator[DeclareDims]:
    source, lowered = layer.source, layer.lowered
    for is_output, ports, infos in (
        (False, source.inputs, lowered.inputs),
        (True, source.outputs, lowered.outputs),
    ):
        for index, (port, info) in enumerate(zip(ports, infos)):
            declared = port.declared.shape
            if (
                declared is not None
                and info.shape is not None
                and is_outdated(declared, info.shape)
            ):
                yield DeclareDims(layer, is_output, index, info.shape)

"""Gives the variables of a stateful model fixed shapes, once its inputs have them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..batch.steps import indices
from ..core.dims import Shape, bounds, format_shape, unnamed
from ..core.dtypes import storage_type
from ..core.graph import Layer
from ..core.model import Model
from ..ops.data.state import Assign, ReadValue
from ..problems import IrlensError
from ..sizes.terms import sliced
from .edits import Apply, Edit, Existing, Feed, SetAttribute

_ADVICE = "Export the model with a state of the greatest length, and write into it"


class CacheSize(NamedTuple):
    """In tokens."""

    past: int
    step: int


def open_states(model: Model) -> list[Layer]:
    """The layers that read a variable whose shape is open."""
    readers = (each for each in model.top.layers(ReadValue) if each.lowered.outputs)
    return [each for each in readers if each.lowered.outputs[0].static_shape is None]


def has_growing_state(model: Model) -> bool:
    """Whether a variable starts empty, as the cache of a decoder does."""
    return any(0 in _first_shape(reader, 1) for reader in open_states(model))


def fix_states(
    model: Model, input_edits: Sequence[Edit], batch: int, cache: CacheSize | None
) -> list[Edit]:
    """The edits that are needed besides `input_edits`. Raises `IrlensError` for what still grows.

    A variable that starts empty starts with `cache.past` zeros, and keeps as many latest entries.
    """
    if not (readers := open_states(model)):
        return []
    static, edits = model.edited(input_edits), list[Edit]()
    writers = {each.source.attributes.get("variable_id"): each for each in model.top.layers(Assign)}
    written: list[tuple[Layer, Layer, Shape]] = []
    for reader in readers:
        first = _first_shape(static.find(reader.key) or reader, batch)
        shape = tuple(size or (cache.past if cache else 0) for size in first)
        writer = writers.get(reader.source.attributes.get("variable_id"))
        if not (writer and shape and all(shape)):
            raise IrlensError(
                f"{reader.label} holds a state that grows from {format_shape(first)}, and no mask "
                f"could hide the empty part of a fixed one. {_ADVICE}"
            )
        if "variable_shape" in reader.source.attributes:
            edits.append(SetAttribute(reader, "variable_shape", ",".join(map(str, shape))))
        if cache and 0 in first:
            edits += _keep_latest(reader, writer, shape, first.index(0), cache)
        written.append((reader, writer, shape))
    after = model.edited([*input_edits, *edits])
    for reader, writer, shape in written:
        found = unnamed((after.find(writer.key) or writer).lowered.inputs[0].shape)
        if found is not None and found != shape and all(isinstance(dim, int) for dim in found):
            raise IrlensError(
                f"{reader.label} would hold a state of {format_shape(shape)}, but {writer.label} "
                f"writes {format_shape(found)}. {_ADVICE}"
            )
    return edits


def _first_shape(reader: Layer, batch: int) -> tuple[int, ...]:
    """That of the initial value. Without one, OpenVINO starts each open dim at its lower bound."""
    shape = (reader.lowered.inputs or reader.lowered.outputs)[0].shape or ()
    return tuple(
        dim if isinstance(dim, int) else batch if _is_batch(reader, axis) else int(bounds(dim)[0])
        for axis, dim in enumerate(shape)
    )


def _is_batch(reader: Layer, axis: int) -> bool:
    """An initial value takes its open dims from an input, so only a written 0 makes it empty."""
    return axis == 0 or bool(reader.lowered.inputs)


def _keep_latest(
    reader: Layer, writer: Layer, shape: tuple[int, ...], axis: int, cache: CacheSize
) -> list[Edit]:
    source = writer.view.graph.sources[writer.position][0]
    assert source is not None
    grown = Existing(writer.view.layer(source.layer), source.port)
    edits: list[Edit] = [
        Feed(writer, 0, sliced(grown, axis, cache.step, indices(cache.past + cache.step)))
    ]
    if reader.lowered.inputs:
        zero = np.zeros((), storage_type(reader.lowered.outputs[0].dtype or "f32"))
        edits.append(Feed(reader, 0, Apply("Broadcast", [zero, indices(*shape)])))
    return edits

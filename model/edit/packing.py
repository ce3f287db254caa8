"""Edits as plain data, so that the worker can try a fix and the editor can apply it later."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, get_args

import numpy as np

from ..core.graph import Layer
from ..core.model import Model
from ..problems import IrlensError
from .edits import Apply, Edit, Existing

PackedEdits: TypeAlias = Sequence[Any]
"""Each value is a tag with its parts. Layers are named by `Layer.key`."""

_CLASSES = {kind.__name__: kind for kind in (*get_args(Edit), Existing)}


def pack_edits(edits: Sequence[Edit]) -> PackedEdits:
    # A new layer that feeds several inputs is one object, and must come back as one.
    numbers: dict[Apply, int] = {}

    def pack(value: Any) -> tuple[Any, ...]:
        if isinstance(value, Layer):
            return "layer", value.key
        if isinstance(value, np.ndarray):
            return "array", value.tobytes(), value.dtype.name, value.shape
        if isinstance(value, Apply):
            number = numbers.setdefault(value, len(numbers))
            return "term", number, *map(pack, vars(value).values())
        if (name := type(value).__name__) in _CLASSES:
            return name, *map(pack, value if isinstance(value, tuple) else vars(value).values())
        if isinstance(value, Mapping):
            return "table", {key: pack(item) for key, item in value.items()}
        return ("list", *map(pack, value)) if isinstance(value, list | tuple) else ("value", value)

    return [pack(edit) for edit in edits]


def unpack_edits(model: Model, packed: PackedEdits) -> list[Edit]:
    """The edits, for the layers of `model` that have the same keys."""
    terms: dict[int, Apply] = {}

    def unpack(value: Sequence[Any]) -> Any:
        match value:
            case "layer", key:
                if (layer := model.find(key)) is None:
                    raise IrlensError(
                        "the model has changed since this fix was found; run it again"
                    )
                return layer
            case "array", data, dtype, shape:
                return np.frombuffer(data, dtype).reshape(shape)
            case "term", number, *parts:
                return terms.setdefault(number, Apply(*map(unpack, parts)))
            case "table", items:
                return {key: unpack(item) for key, item in items.items()}
            case "list", *items:
                return tuple(map(unpack, items))
            case "value", plain:
                return plain
        return _CLASSES[value[0]](*map(unpack, value[1:]))

    return [unpack(edit) for edit in packed]

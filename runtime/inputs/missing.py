"""Fills in, or refuses, the inputs that the user leaves out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ...model.core.dtypes import Array, is_float
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.problems import IrlensError
from .generator import generate_inputs
from .roles import Kind, role_of
from .sizes import Sizes

_FILLINGS = {
    Kind.MASK: "a mask that hides nothing",
    Kind.POSITIONS: "consecutive positions",
    Kind.BEAMS: "the rows in their order",
    Kind.LENGTHS: "the full length",
    Kind.IMAGE_INFO: "the size of the image",
    Kind.CACHE: "an empty cache",
    Kind.ZEROS: "zeros",
    Kind.ONES: "ones",
}


def generate_rest(
    model: Model,
    needed: Sequence[Layer],
    shapes: Mapping[Layer, Sizes],
    given: Mapping[Layer, Array],
    seed: int,
) -> dict[Layer, Array]:
    """Generated masks hide the ends of some rows, but tokens that are `given` are all meant."""
    values = generate_inputs(model, needed, shapes, given, seed)
    for layer, array in values.items() if given else ():
        if array.ndim == 2 and role_of(model, layer).kind is Kind.MASK:
            values[layer] = np.ones_like(array)
    return values


def fill_missing(
    model: Model,
    needed: Sequence[Layer],
    shapes: Mapping[Layer, Sizes],
    given: Mapping[Layer, Array],
    notes: list[str],
) -> dict[Layer, Array]:
    """Values for the inputs that follow from those `given`, each with a note. Refuses any other."""
    kinds = {layer: role_of(model, layer).kind for layer in needed if layer not in given}
    _refuse([layer for layer, kind in kinds.items() if not _follows(layer, kind)])
    values = generate_rest(model, needed, shapes, given, seed=0)
    caches = {layer: values[layer] for layer, kind in kinds.items() if kind is Kind.CACHE}
    _refuse([layer for layer, array in caches.items() if array.size and array.dtype.kind == "f"])
    for kind in dict.fromkeys(kinds.values()):
        layers = [layer for layer in kinds if kinds[layer] is kind]
        notes.append(f"No file gives {_name(layers)}: filled in with {_FILLINGS[kind]}.")
    return values


def _follows(layer: Layer, kind: Kind) -> bool:
    # As whole numbers, ones stand for a count, such as TopK's k, which could be anything.
    return is_float(layer.lowered.outputs[0].dtype) if kind is Kind.ONES else kind in _FILLINGS


def _refuse(missing: Sequence[Layer]) -> None:
    if missing:
        raise IrlensError(
            f"no file gives {_name(missing)}; add --input {missing[0].name}=FILE"
            f"{' and the others' if len(missing) > 1 else ''}, "
            "or give no input to have them all generated"
        )


def _name(layers: Sequence[Layer]) -> str:
    names = ", ".join(f"'{layer.name}'" for layer in layers)
    return f"the input {names}" if len(layers) == 1 else f"the inputs {names}"

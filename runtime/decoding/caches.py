"""Finds the inputs and outputs through which a program carries a model's cache itself."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...model.core.dtypes import is_float
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.core.traversal import reach
from ...model.ops.data.state import ReadValue
from ...model.ops.traits import Trait
from ..inputs.roles import Kind, role_of
from ..outputs import output_names

CARRYING = Trait.MOVES | Trait.SELECTS | Trait.JOINS
"""What may happen to a cache between its reading and its writing."""

_TENSE = re.compile(r"past|present|key_values|new|next|updated|(?<![a-z])(in|out)(put)?(?![a-z])")


def past_inputs(model: Model) -> list[Layer]:
    floats = (layer for layer in model.inputs if is_float(layer.lowered.outputs[0].dtype))
    return [layer for layer in floats if role_of(model, layer).kind is Kind.CACHE]


def explicit_caches(model: Model) -> dict[int, Output]:
    """The output that gives each past input its next value, by the input's position."""
    if not (pasts := past_inputs(model)):
        return {}
    outputs = model.graph.outputs
    by_stem = {_stem(name): output for output in outputs for name in output_names(model, output)}
    found = {}
    for layer in pasts:
        stems = map(_stem, (layer.name, *model.tensor_names(layer, 0)))
        named = (by_stem[stem] for stem in stems if stem and stem in by_stem)
        carried = (o for at in reach([layer], _carriers) for o in outputs if o.layer == at.position)
        if output := next(named, None) or next(carried, None):
            found[layer.position] = output
    return found


def has_memory(model: Model) -> bool:
    """Whether an inference depends on the one before it."""
    return any(True for _ in model.layers(ReadValue)) or bool(explicit_caches(model))


def _stem(name: str) -> str:
    """The same for `past_key_values.0.key` and `present.0.key`."""
    return ".".join(re.findall(r"[a-z]+|\d+", _TENSE.sub(".", name.lower())))


def _carriers(layer: Layer) -> Iterator[Layer]:
    for user, index in layer.consumers():
        if user.does_only(CARRYING) and (not index or user.does(Trait.JOINS)):
            yield user

"""Finds, for each output of one model, the output of the other that programs would take for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ....model.core.graph import Output
from ..sides import Side
from .names import Basis


def match_outputs(
    own: Side,
    other: Side,
    claims: Mapping[Output, Mapping[Output, Basis]],
    agree: Callable[[Output, Output], bool],
) -> dict[Output, tuple[Output, Basis]]:
    """A name binds, whatever the values: outputs under each other's names are a fault.

    Renamed outputs go by their order where both formats have one, and else by values and sizes.
    `claims` has the shared names of any tensors.
    """
    ours, theirs = own.named_outputs, other.named_outputs
    found: dict[Output, tuple[Output, Basis]] = {}

    def pair(basis_of: Callable[[Output, Output], Basis | None]) -> None:
        for tensor in ours:
            taken = {match for match, _ in found.values()}
            for match in theirs if tensor not in found else ():
                if match not in taken and (basis := basis_of(tensor, match)) is not None:
                    found[tensor] = match, basis
                    break

    def have_one_size(tensor: Output, match: Output) -> bool:
        return own.tensors[tensor].size == other.tensors[match].size

    pair(lambda t, m: Basis.TENSOR_NAME if ours[t] & theirs[m] else None)
    pair(lambda t, m: claims[t].get(m))
    taken = {match for match, _ in found.values()}
    rest = [t for t in ours if t not in found], [t for t in theirs if t not in taken]
    is_ordered = all(_declares_order(side) for side in (own, other))
    if is_ordered and len(rest[0]) == len(rest[1]) and all(map(have_one_size, *rest)):
        found |= {tensor: (match, Basis.OUTPUT_ORDER) for tensor, match in zip(*rest)}
    pair(lambda t, m: Basis.EQUAL_VALUES if agree(t, m) else None)
    pair(lambda t, m: Basis.OUTPUT_ORDER if have_one_size(t, m) else None)
    return found


def _declares_order(side: Side) -> bool:
    """Whether a program can ask for the model's outputs by number."""
    model = side.model
    return model is None or (model.graph.has_result_layers and model.format.has_ordered_outputs)

"""A length, a position or a mask that is computed from shapes, and is not the reference's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.graph import Output
from ....model.core.traversal import reach
from ....model.problems import IrlensError
from ...backends.registry import create_runner
from ...backends.scheduling import fixed_layers
from ...formatting import format_values
from ..blame.regions import Region
from ..pairing.names import aliases_of, shared_names
from ..sides import Side
from .hypothesis import Hypothesis


def hypotheses(region: Region) -> Iterator[Hypothesis]:
    """Such tensors are not paired, since they rightly differ between layouts. Here they are."""
    own, other = region.side, region.pairing.other
    if other.model is None:
        return
    ours = _from_shapes(own, (layer.position for layer in region.layers))
    theirs = (
        _from_shapes(other, (t.layer for t in region.other_tensors), with_constants=True)
        if ours
        else {}
    )
    claims = shared_names(aliases_of(own, ours), aliases_of(other, theirs))
    for tensor, array in ours.items():
        layer = own.layer(tensor)
        for wanted in (theirs[match] for match in claims[tensor]):
            if len(layer.source.outputs) == 1 and not np.array_equal(array, wanted):
                gives = (
                    f"gives {format_values(array)}, where the reference has {format_values(wanted)}"
                )
                if format_values(array) == format_values(wanted):
                    gives = "gives other values than the reference for the same lengths"
                replaced = {tensor.layer: wanted.astype(array.dtype)}
                yield Hypothesis("length", layer, gives, "it gives the reference's", [], replaced)


def _from_shapes(
    side: Side, users: Iterable[int], *, with_constants: bool = False
) -> dict[Output, Array]:
    """What these layers take that depends on the inputs' shapes alone, and all behind that."""
    model = side.model
    assert model is not None
    fixed = fixed_layers(model.graph)
    if with_constants:
        # A reference without a cache has a constant for the length of the past.
        fixed = {at for at in fixed if not all(o.is_small for o in model.graph.lowered[at].outputs)}

    def sources(position: int) -> list[Output]:
        return [s for s in side.sources(position) if s not in side.tensors and s.layer not in fixed]

    found = set(reach((s for at in users for s in sources(at)), lambda t: sources(t.layer)))
    if not found:
        return {}
    turn = {at: number for number, at in enumerate(model.graph.wiring.order)}
    wanted = sorted(found, key=lambda tensor: turn[tensor.layer])
    known = {t.layer: a for t, a in side.tensors.items() if len(side.layer(t).source.outputs) == 1}
    try:
        arrays = create_runner(model, "f32").infer(model.top, {**side.inputs, **known}, wanted)
    except IrlensError:
        return {}
    return dict(zip(wanted, arrays))

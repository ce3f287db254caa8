"""Which axis of which input is the batch."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.dims import Dim, OpenDim, Shape, same, substitute, symbol
from ..core.graph import Layer
from ..ops.movement.indexing import with_dim
from .tensors import NAME, Batched, Place


def batched_inputs(inputs: Sequence[Layer]) -> tuple[dict[int, int], Dim]:
    """The batch axis of each input that has one, by position, and the present batch size."""
    axes = {layer: axis for layer in inputs if (axis := _likely_axis(layer)) is not None}
    if not axes:
        return {}, 1
    # The input of highest rank is the data; another first dim marks a table or a sequence.
    data = max(axes, key=lambda layer: len(_shape(layer)))
    size = _shape(data)[axes[data]]
    found = {
        layer.position: axis
        for layer, axis in axes.items()
        if (own := _shape(layer)[axis]) == size
        or not (isinstance(own, int) or isinstance(size, int))
    }
    # An open batch with a name is the same wherever that name stands.
    for layer in inputs if isinstance(size, OpenDim) else ():
        found.update((layer.position, a) for a, dim in enumerate(_shape(layer)) if same(dim, size))
    return found, size


def with_batch(layer: Layer, axis: int, batch: OpenDim) -> Batched:
    # The file may call another axis N.
    dims = tuple(substitute(dim, NAME, symbol(NAME.lower())) for dim in _shape(layer))
    return Batched(layer.lowered.outputs[0].with_shape(with_dim(dims, axis, batch)), Place(axis))


def _shape(layer: Layer) -> Shape:
    return (layer.lowered.outputs[0].shape if layer.lowered.outputs else None) or ()


def _likely_axis(layer: Layer) -> int | None:
    shape = _shape(layer)
    if not shape or shape[0] == 0:
        return None
    layout = (layer.source.outputs[0].layout or "").strip("[]").upper()
    names = layout.split(",") if "," in layout else list(layout)
    if len(names) == len(shape) and "?" not in names:
        return names.index("N") if "N" in names else None
    # Three dims may be one image, or time before batch: only a 1 or an open dim is a batch there.
    is_plain = shape[0] == 1 or (isinstance(shape[0], OpenDim) and shape[1:2] != (1,))
    return 0 if len(shape) > 1 and (is_plain or len(shape) != 3) else None

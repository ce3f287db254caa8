"""Picks out the few layers that the structure, shape and weights rules need to look at."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod

from ...model.core.dtypes import byte_size
from ...model.core.graph import Layer, Lowered, View
from ...model.core.model import Model
from ...model.ops.data.boundary import StoredConstant
from .storage import Storage


class SuspectLayers:
    """After an edit, only the layers that were lowered again are looked at again."""

    def __init__(self, model: Model, previous: SuspectLayers | None) -> None:
        self._model = model
        new = model.graph.lowered
        changed: Iterable[int] = range(len(new))
        self._odd: set[int] = set()
        storage = None
        if previous and (edit := model.graph.edit_since(previous._model.graph)):
            splice, changed, old = edit.splice, set(edit.changed), previous._model.graph.lowered
            self._odd = set(splice.moved(previous._odd)) - changed
            before = splice.aligned(old)
            pairs: list[tuple[Lowered | None, ...]] = [(before[at], new[at]) for at in changed]
            pairs += ((each, None) for each in old[splice.start : splice.end])
            if all(_stores_the_same(*pair) for pair in pairs):
                storage = previous.storage
        self._odd.update(at for at in changed if _is_odd(new[at]))
        self.storage: Storage = (
            storage if storage and storage.weights == model.weights else Storage(model)
        )

    def positions(self, view: View) -> Iterable[int]:
        """The layers of one scope that may be at fault, in file order."""
        if view.owner is None:
            return sorted(self._odd)
        return [at for at, lowered in enumerate(view.graph.lowered) if _is_odd(lowered)]

    def layers(self) -> Iterator[Layer]:
        return (view.layer(at) for view in self._model.views for at in self.positions(view))


def needed_bytes(lowered: Lowered) -> int | None:
    """What a Const's shape takes, if its `size` is larger than that."""
    op = lowered.nodes[0].op if lowered.nodes and lowered.outputs else None
    if not isinstance(op, StoredConstant) or op.element_type == "string":
        return None
    needed = byte_size(op.element_type, prod(op.shape))
    # OpenVINO itself writes one byte for an empty constant.
    return needed if op.size > max(needed, 1) else None


def _is_odd(lowered: Lowered) -> bool:
    source = lowered.source
    return bool(
        lowered.problem
        or lowered.stale_inputs
        or lowered.stale_outputs
        or not lowered.is_known
        or source.read_problems
        or (source.inputs and "" in source.attributes.values())
        or (source.blobs and needed_bytes(lowered) is not None)
    )


def _stores_the_same(*sides: Lowered | None) -> bool:
    old, new = (each.source.blobs if each else {} for each in sides)
    return old == new and not any(each and each.source.bodies for each in sides)

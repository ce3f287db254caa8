import math
from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np

from ....model.core.dims import format_shape, same
from ....model.core.graph import Layer
from ....model.core.model import Model
from ....model.edit.edits import Edit, SetBlob
from ....model.formats.ir.format import LEGACY_IR
from ....model.ops.movement.reshaping import Reshape
from ....model.problems import IrlensError
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report
from ...engine.rule import rule
from .layouts import DENSE_TYPES, bypass, has_type, keeps_order, only_user, permutation, shapes
from .measured_cost import with_measured_cost

_DENSE_RANKS = (2, 4, 5)


@rule("needless-flatten", "reshape", "warning", formats=[LEGACY_IR], uses="timings")
@with_measured_cost
def check(context: Context) -> Iterator[Report]:
    """A Reshape or Flatten feeds only FullyConnected layers, which flatten by themselves.

    TensorFlow models have one; Caffe models do not. The legacy engine refuses dynamic batching
    for any network with a Reshape before release 2020.2, and with a Flatten or a Permute always.

    The fix removes the layer and its shape constant; the weights already are in the order in
    which FullyConnected flattens. A Permute just before goes too, and the weights are then
    reordered to match. Their new copy is added to the end of the `.bin`.
    """
    model = context.model
    for layer in filter(_is_needless, model.top.layers(Reshape)):
        users = [user for user, _ in layer.consumers()]
        permute = _removable_permute(model, layer)
        chain = [permute, layer] if permute else [layer]
        message = (
            f"it is not needed: '{users[0].name}' flattens {format_shape(shapes(chain[0])[0])} by "
            "itself, and this layer can keep the legacy engine from batching dynamically. "
            "Remove it."
        )
        title = f"Remove the {layer.source.type}{' and the Permute before it' if permute else ''}"
        notes = [Note(user, "takes the unflattened tensor as well") for user in users]
        fix = Fix(title, partial(_remove, model, chain))
        yield Report(layer, message, related=notes, fix=fix)


def _is_needless(layer: Layer) -> bool:
    if not has_type(layer, "reshape", "flatten"):
        return False
    (before, after), uses = shapes(layer), layer.consumers()
    return (
        bool(uses and after and len(before) in _DENSE_RANKS and same(before[0], after[0]))
        and all(index == 0 and has_type(user, *DENSE_TYPES) for user, index in uses)
        and all(len(shapes(user)[1]) == 2 for user, _ in uses)
    )


def _removable_permute(model: Model, layer: Layer) -> Layer | None:
    permute = layer.producers[0]
    order = permutation(permute)
    if not order or order[0] != 0 or only_user(permute) != layer:
        return None
    has_weights = model.weights.state == "present" and all(
        "weights" in user.source.blobs for user, _ in layer.consumers()
    )
    return permute if has_weights or keeps_order(permute) else None


def _remove(model: Model, chain: list[Layer]) -> list[Edit]:
    edits = bypass(chain)
    order = permutation(chain[0])
    if order is None or keeps_order(chain[0]):
        return edits
    flattened = chain[0].lowered.outputs[0].static_shape or ()
    for user, _ in chain[-1].consumers():
        blob, shape = user.source.blobs["weights"], (cast(int, shapes(user)[1][1]), *flattened[1:])
        weights = model.weights.read(blob.offset, blob.dtype or "f32", math.prod(shape))
        if weights is None:
            raise IrlensError(f"cannot read the weights of {user.label}")
        edits.append(SetBlob(user, "weights", weights.reshape(shape).transpose(np.argsort(order))))
    return edits

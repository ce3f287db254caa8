"""The fix that replaces a scatter of constants by a Select with a mask."""

from __future__ import annotations

import math

import numpy as np

from ...model.core.dtypes import Array, storage_type
from ...model.core.weights import Weights
from ...model.edit.edits import Apply, Edit, Replace
from ...model.edit.rewiring import source_of
from ...model.ops.data.boundary import Constant
from ...model.ops.movement.scatter import ScatterNDUpdate
from ...model.problems import IrlensError
from ..analyses.blobs import constant_behind
from ..engine.finding import Fix
from .work import Work

# The mask and the values each become a constant as large as the tensor.
_MAX_ELEMENTS = 2**22


def select_by_mask(work: Work, weights: Weights) -> Fix | None:
    """A product with zeros would leave NaN where the scatter overwrites an infinity."""
    layer, (node, *_) = work.layer, work.nodes
    source, result = layer.view.graph.sources[layer.position][0], node.outputs[0].info
    shape, dtype = result.static_shape, result.dtype
    if not source or not shape or not dtype or math.prod(shape) > _MAX_ELEMENTS:
        return None
    stored = [constant_behind(producer) for producer in layer.producers[1:]]
    constants = [each for each in stored if each and each.read(weights, 1) is not None]
    if len(constants) != 2 or node.op.spelled().get("reduction", "none") != "none":
        return None

    def edits() -> list[Edit]:
        indices, updates = (np.reshape(_read(each, weights), each.shape) for each in constants)
        scatter = ScatterNDUpdate().compute
        try:
            mask = scatter(np.zeros(shape, bool), indices, np.ones(updates.shape, bool))
        except IndexError:
            raise IrlensError(f"the indices of {layer.label} lie outside its input") from None
        values = scatter(np.zeros(shape, storage_type(dtype)), indices, updates)
        data = source_of(layer, 0)
        return [Replace(layer, Apply("Select", [mask, values, data]))]

    return Fix("Write it as a Select with a constant mask", edits)


def _read(constant: Constant, weights: Weights) -> Array:
    contents = constant.read(weights, math.prod(constant.shape))
    if contents is None:
        raise IrlensError("the fix needs constants that the weights file does not hold")
    return contents

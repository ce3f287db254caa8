"""Finds the constants that hold a size which the model's inputs leave open."""

from __future__ import annotations

from ...model.batch import BatchFlow
from ...model.core.dims import OpenDim
from ...model.core.model import Model
from ...model.sizes import InputAxis, SizeBlocker, SizeFlow
from ...runtime.inputs.layouts import spatial_axes


def open_axes(model: Model, batch: BatchFlow) -> list[InputAxis]:
    """Those of the inputs, but for the batch."""
    return [
        InputAxis(layer.position, axis, None, None, axis in spatial_axes(layer))
        for layer in model.inputs
        for axis, dim in enumerate(layer.lowered.outputs[0].shape or ())
        if isinstance(dim, OpenDim) and axis != batch.input_axes.get(layer.position)
    ]


def baked_sizes(flow: SizeFlow) -> list[SizeBlocker]:
    """Converters also leave axes open that the weights decide, such as the channels."""
    decided = {axis for obstacle in flow.obstacles for axis in obstacle.origins}
    return [each for each in flow.blockers if each.edits and decided.isdisjoint(each.origins)]

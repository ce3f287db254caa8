"""Plans the run that verifies a new batch size, by comparing its rows with single runs."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...model.batch import BatchFlow
from ...model.core.dims import Dim, OpenDim, bounds
from ...model.core.graph import Output
from ...model.core.model import Model
from ...model.edit.resizing import with_input_shapes
from ...model.ops.movement.indexing import with_dim
from ...runtime.verify.requests import SAMPLES, BatchPlan, Probe
from ...runtime.worker.protocol import ModelSource

# In one tensor: 256 MB in f32, which ResNet-50 reaches at a batch of 83.
_MAX_ELEMENTS = 2**26


def with_batch(model: Model, flow: BatchFlow, size: Dim) -> Model:
    shapes = {
        position: with_dim(model.graph.lowered[position].outputs[0].dims, axis, size)
        for position, axis in flow.input_axes.items()
    }
    return with_input_shapes(model, shapes)


def plan_batch(model: Model, flow: BatchFlow, batched: Model | None = None) -> BatchPlan:
    """`flow` is that of `model`, which has no blockers left.

    `batched` is the model with the batch that the user asked for. Without it, one is chosen.
    """
    graph, axes = model.graph, flow.input_axes
    first, axis = next(iter(flow.input_axes.items()))
    tried, untried = batched or model, None
    size = tried.inputs[graph.inputs.index(first)].lowered.outputs[0].dims[axis]
    is_larger = isinstance(size, int) and size > SAMPLES * flow.present
    if is_larger and _largest_tensor(tried) > _MAX_ELEMENTS:
        untried = f"a batch of {size} is too large to be tried"
    if untried or size == flow.present:
        tried = with_batch(model, flow, size := SAMPLES * flow.present)
    # An open batch takes all the samples at once, unless its bound is lower.
    most = bounds(size)[1]
    is_open = isinstance(size, OpenDim) and most >= SAMPLES
    lost = flow.unfollowed
    feeding = graph.wiring.upstream(graph.downstream(layer.position for layer in lost))
    return BatchPlan(
        ModelSource.of(tried),
        {graph.wiring.ids[position]: axis for position, axis in axes.items()},
        list(_probes(model, flow)),
        None if is_open else int(most),
        is_required=batched is not None,
        unfollowed=lost[0].label if lost else None,
        unfollowed_inputs=[graph.wiring.ids[at] for at in axes if at in feeding],
        untried=untried,
    )


def _probes(model: Model, flow: BatchFlow) -> Iterator[Probe]:
    graph = model.graph
    listed = graph.downstream(layer.position for layer in flow.detectors)
    # Detections are one list for all samples, but wrong rows show in what feeds them.
    feeding = (s for layer in flow.detectors for s in graph.sources[layer.position] if s)
    others: list[Output] = [
        tensor
        for tensor in dict.fromkeys(feeding)
        if (outputs := flow.outputs(tensor.layer)) and outputs[tensor.port].place
    ]
    for position, port in (*graph.outputs, *others):
        outputs, layer_id = flow.outputs(position), graph.wiring.ids[position]
        place = outputs[port].place if outputs else None
        if place and isinstance(place.outer, int):
            yield Probe(layer_id, port, place.axis, place.outer)
        elif place or position in listed:
            yield Probe(layer_id, port, kind="list")
        else:
            yield Probe(layer_id, port, kind="shared" if outputs else "rows")


def _largest_tensor(model: Model) -> float:
    """The elements of the largest one that is computed from the inputs, with open dims as 1."""
    graph = model.graph
    infos = (info for at in graph.downstream(graph.inputs) for info in graph.lowered[at].outputs)
    return max(math.prod(max(bounds(dim)[0], 1) for dim in info.shape or ()) for info in infos)

"""Chooses the tensors on which a run has to show that another batch gives the right rows."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..model.batch import BatchFlow
from ..model.graph import Output
from ..model.model import Model
from ..runtime.messages import ModelSource
from ..runtime.verify_requests import BatchTrial, Probe


def batch_trial(
    before: Model, after: Model, changed: Collection[str], resized: Model | None = None
) -> BatchTrial:
    """`changed` holds the keys of fixed layers. `resized` is `after` with other input shapes.

    Only a model that is said to take another batch is tried past where the batch can be followed.
    """
    flow, graph = BatchFlow(after), after.graph
    blocked = graph.downstream(layer.outermost.position for layer, _ in flow.blockers)
    unfollowed = graph.downstream(layer.position for layer in flow.unfollowed)
    listed = graph.downstream(layer.position for layer in flow.detectors)
    tensors = [Output(at, 0) for at, id_ in enumerate(graph.wiring.ids) if id_ in changed]
    # Detections are one list for all samples, so what feeds them stands in for them.
    tensors += (s for layer in flow.detectors for s in graph.sources[layer.position] if s)

    def probes() -> Iterator[Probe]:
        for position, port in dict.fromkeys([*tensors, *graph.outputs]):
            outputs, layer_id = flow.outputs(position), graph.wiring.ids[position]
            if position in blocked or layer_id not in before.graph.wiring.position:
                continue
            if outputs and (place := outputs[port].place) and isinstance(place.outer, int):
                yield Probe(layer_id, port, place.axis, place.outer)
            elif resized and position in unfollowed and position not in listed:
                yield Probe(layer_id, port, None)

    axes = {graph.wiring.ids[position]: axis for position, axis in flow.input_axes.items()}
    return BatchTrial(ModelSource.of(resized or after), axes, list(probes()))

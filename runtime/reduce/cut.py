"""Makes a model of the layers between those that a user names."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ...model.core.dtypes import Array
from ...model.core.graph import Output
from ...model.core.model import Model
from ...model.core.tensor import TensorInfo
from ...model.formats.format import Export
from ...model.formats.part import Part, as_constant, enclose
from ...model.names import find_layer, find_outputs, listed, recorded_name
from ...model.ops.data.state import ReadValue
from ...model.problems import IrlensError
from ..compare.sides import data_tensors


def cut(model: Model, start: Sequence[str], end: Sequence[str], path: Path) -> Export:
    """The part from `start` to `end`, both included, to be saved as `path`.

    Empty means the model's own. What a `start` layer receives becomes an input, unless it is
    constant; so does a `start` tensor, and whatever data the part takes from other branches.
    Raises `IrlensError` if a name is unknown or there is no such part.
    """
    model.format.ensure_exportable(model, "cut")
    graph = model.graph
    varying = graph.downstream([*graph.inputs, *graph.positions_of(ReadValue)])
    entrances = {name: _entrances(model, name, varying) for name in start}
    chosen = dict.fromkeys(tensor for tensors in entrances.values() for tensor in tensors)
    users = (user for at, port in chosen for user, _ in model.top.layer(at).consumers(port))
    inside = graph.downstream(user.position for user in users)
    outputs = list(dict.fromkeys(tensor for name in end for tensor in find_outputs(model, name)))
    if not end:
        outputs = [o for o in graph.outputs if not start or o.layer in inside or o in chosen]
    inside.update(output.layer for output in outputs)
    data = data_tensors(model) if start else set[Output]()

    def supply(tensor: Output) -> TensorInfo | Array | None:
        layer = model.top.layer(tensor.layer)
        info = layer.lowered.outputs[tensor.port]
        if tensor.layer in graph.inputs:
            return None
        if tensor in chosen:
            if info.dtype is None:
                raise IrlensError(f"cannot cut after {layer.label}: its element type is not known")
            return info
        if not start or tensor.layer in inside or tensor.layer not in varying:
            return None
        if info.is_constant:
            return as_constant(info.array(), info.dtype)
        # Sizes are still worked out in the part: as an input, no generated value would fit them.
        return info if tensor in data and info.dtype and info.shape is not None else None

    part = enclose(graph, (), outputs, supply)
    _check(model, part, entrances)
    named = {tensor: part.inputs[tensor] for tensor in chosen if tensor in part.inputs}
    part = part._replace(inputs=named | dict(part.inputs), takes_recording=True)
    export = model.format.export_part(model, part, path)
    return replace(export, notes=[*_notes(model, part, chosen), *export.notes])


def _entrances(model: Model, name: str, varying: set[int]) -> list[Output]:
    """The tensors that become inputs when the part starts at `name`."""
    layer = find_layer(model, name)
    if layer is None or layer.position in model.graph.inputs:
        return find_outputs(model, name)
    if layer.position not in varying:
        raise IrlensError(f"cannot start at {layer.label}: it depends on no input")
    fed = [s for s in model.graph.sources[layer.position] if s and s.layer in varying]
    data = data_tensors(model)
    return [tensor for tensor in fed if tensor in data] or fed


def _check(model: Model, part: Part, entrances: dict[str, list[Output]]) -> None:
    graph = model.graph
    used = {*part.outputs, *(source for at in part.layers for source in graph.sources[at])}
    for name, tensors in entrances.items():
        layer = find_layer(model, name)
        if layer and layer.source.outputs and layer.position not in graph.inputs:
            is_kept = layer.position in part.layers
        else:
            is_kept = not used.isdisjoint(tensors)
        if not is_kept:
            raise IrlensError(
                f"cannot start at '{name}': no output of the part depends on it; "
                "choose an end that follows it, and no other start between them"
            )
    if not part.outputs:
        raise IrlensError("the model has no outputs; add a Result")
    for layer in map(model.top.layer, sorted(part.layers)):
        if None in graph.sources[layer.position]:
            raise IrlensError(f"cannot write {layer.label}: one of its inputs is not connected")


def _notes(model: Model, part: Part, chosen: Collection[Output]) -> list[str]:
    own = [Output(at, 0) for at in model.graph.inputs if at in part.layers]
    others = [tensor for tensor in (*part.inputs, *own) if tensor not in chosen]
    if not (chosen and others):
        return []
    layers = [(model.top.layer(at), port) for at, port in others]
    names = listed([f"{each.source.type} '{recorded_name(each, port)}'" for each, port in layers])
    return [
        f"The part also takes {names} as input. `irlens run --save` on the whole model writes a "
        "file that gives the part all its inputs."
    ]

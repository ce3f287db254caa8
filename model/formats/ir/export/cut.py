"""Makes a model of a part of a model."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.graph import Output
from ....core.model import Model
from ....names import find_layer, find_outputs
from ....ops.data.state import ReadValue
from ....problems import IrlensError
from .checks import add_outputs, export, exportable, listed, tensor_label
from .netlist import Netlist
from .writer import Export


def cut(model: Model, start: Sequence[str], end: Sequence[str]) -> Export:
    """The part from `start` to `end`, both included, as IR v11. Empty means the model's own.

    What a `start` layer receives becomes an input, unless it is constant; so does a `start`
    tensor. Raises `IrlensError` if a name is unknown or there is no such part.
    """
    document = exportable(model, "cut")
    graph = model.graph
    varying = graph.downstream([*graph.inputs, *graph.positions_of(ReadValue)])
    entrances = {name: _entrances(model, name, varying) for name in start}
    netlist = Netlist(model, model.top, keeps_text=not document.is_legacy)
    chosen = dict.fromkeys(output for outputs in entrances.values() for output in outputs)
    for position, port in chosen:
        layer = model.top.layer(position)
        if position in graph.inputs:
            netlist.add_input(position)
        elif layer.lowered.outputs[port].dtype is None:
            raise IrlensError(f"cannot cut after {layer.label}: its element type is not known")
        else:
            netlist.replace_by_input(Output(position, port), tensor_label(layer, port))
    exits = dict.fromkeys(output for name in end for output in find_outputs(model, name))
    add_outputs(netlist, list(exits) if end else None)
    _check_starts(model, netlist, entrances)

    others = [
        model.top.layer(position)
        for position in graph.inputs
        if (position, 0) not in chosen and (position in netlist.added or not (start or end))
    ]
    for layer in others:
        netlist.add_input(layer.position)
    note = f"The part also needs {listed(others)} of the whole model, which stays an input."
    return export(netlist, document, [note] if start and others else [])


def _entrances(model: Model, name: str, varying: set[int]) -> list[Output]:
    """The tensors that become inputs when the part starts at `name`."""
    layer = find_layer(model, name)
    if layer is None or layer.position in model.graph.inputs:
        return find_outputs(model, name)
    if layer.position not in varying:
        raise IrlensError(f"cannot start at {layer.label}: it depends on no input")
    return [s for s in model.graph.sources[layer.position] if s and s.layer in varying]


def _check_starts(model: Model, netlist: Netlist, entrances: dict[str, list[Output]]) -> None:
    used = {source for position in netlist.added for source in model.graph.sources[position]}
    exits = [result.inputs[0] for result in netlist.results]
    for name, outputs in entrances.items():
        layer = find_layer(model, name)
        if layer and layer.source.outputs and layer.position not in model.graph.inputs:
            is_kept = layer.position in netlist.added
        else:
            is_kept = any(o in used or netlist.tensor(o) in exits for o in outputs)
        if not is_kept:
            raise IrlensError(
                f"cannot start at '{name}': no output of the part depends on it; "
                "choose an end that follows it, and no other start between them"
            )

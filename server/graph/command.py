"""The `irlens.graph` command: the layers and modules to draw, and what to colour them by."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lsprotocol import types

from ...model.core.graph import Layer, View
from ...model.text import printable
from ..commands.arguments import find_layer, read_options
from ..core import Server
from .facts import MAX_LISTED, Facts
from .hierarchy import Box, Hierarchy, Unit, hierarchy_of


@dataclass
class GraphOptions:
    position: types.Position | None = None
    select: str | None = None
    """The key of a layer or of a module, in the place of `position`."""
    previous: str | None = None
    """What the last answer selected."""
    toggled: dict[str, bool] = field(default_factory=dict)
    """The modules that the user has opened or closed."""
    search: str = ""
    constants: bool = False


def register(server: Server) -> None:
    server.add_command("irlens.graph", graph)


async def graph(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    buffer, options = server.buffer_of(params), read_options(params, GraphOptions)
    model, chosen = buffer.require_model(), find_layer(buffer, options.select, options.position)
    view = anchor.view if (anchor := chosen or find_layer(buffer, options.previous)) else model.top
    hierarchy = hierarchy_of(model, view, options.constants)
    if box := hierarchy.by_key.get(options.select or ""):
        chosen = view.layer(box.layers[0])
    selected = chosen and view.layer(hierarchy.stand_in[chosen.position])

    around = {box.key: True for box in hierarchy.around(selected.position)} if selected else {}
    toggled = options.toggled
    if selected and selected.key != options.previous:
        toggled = {key: is_open for key, is_open in toggled.items() if is_open or key not in around}
    opened = hierarchy.opened(around | toggled)
    index = {unit: number for number, unit in enumerate(_shown(hierarchy.root, opened))}

    facts = Facts(buffer, view, hierarchy)
    ranked = {name: [view.layer(at).key for at in own] for name, own in facts.ranked().items()}
    boxes = [hierarchy.root, *(u for u in index if isinstance(u, Box) and u in opened)]
    return {
        "nodes": [
            {
                "parent": index.get(hierarchy.parents[unit]),
                "hidden": hierarchy.hidden.get(unit, 0),
                **(
                    _module(unit, facts, is_open=unit in opened)
                    if isinstance(unit, Box)
                    else _layer(view.layer(unit), hierarchy, facts)
                ),
            }
            for unit in index
        ],
        "edges": [[index[source], index[user]] for box in boxes for source, user in box.edges],
        "total": len(hierarchy.drawn),
        "selected": selected and selected.key,
        "start": selected and buffer.positions.position(model.locate(selected).start),
        "toggled": toggled,
        "owner": view.owner and {"name": printable(view.owner.name), "key": view.owner.key},
        "metrics": {each.title: each.unit for each in facts.metrics},
        "worst": {name: next(iter(keys), None) for name, keys in ranked.items()},
        "ranked": ranked,
        "origins": facts.origins(),
        "matches": list(_search(view, hierarchy, options.search.lower().split())),
    }


def _shown(box: Box, opened: set[Box]) -> Iterator[Unit]:
    for child in box.children:
        yield child
        if isinstance(child, Box) and child in opened:
            yield from _shown(child, opened)


def _module(box: Box, facts: Facts, *, is_open: bool) -> dict[str, Any]:
    return {
        "key": box.key,
        "name": printable(box.label if box.is_part else ".".join(box.path)),
        "label": printable(box.label),
        "type": "",
        "outputs": [],
        "bodies": [],
        "module": {"layers": len(box.layers), "isOpen": is_open, "repeat": box.repeat},
        **facts.of(() if is_open else box.layers),
    }


def _layer(layer: Layer, hierarchy: Hierarchy, facts: Facts) -> dict[str, Any]:
    return {
        "key": layer.key,
        "name": printable(layer.name or layer.source.id),
        "label": printable(hierarchy.label(layer.position)),
        "type": printable(layer.source.type),
        "outputs": [str(info) for info in layer.lowered.outputs[:MAX_LISTED]],
        "bodies": [
            {"name": name, "key": View(body, layer, name).layer(body.wiring.order[0]).key}
            for name, body in layer.lowered.bodies.items()
            if body.lowered
        ],
        "module": None,
        **facts.of([layer.position]),
    }


def _search(view: View, hierarchy: Hierarchy, words: list[str]) -> Iterator[str]:
    for layer in map(view.layer, hierarchy.drawn if words else ()):
        module = ".".join(hierarchy.parents[layer.position].path)
        if all(map(f"{layer.name} {layer.source.type} {module}".lower().__contains__, words)):
            yield layer.key

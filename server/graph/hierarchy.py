"""A scope's layers in the boxes of their modules, few enough in each box to be drawn."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from statistics import median_low
from typing import TypeAlias

from ...model.core.graph import Graph, View
from ...model.core.model import Model
from ...model.modules import ModulePath, block_pattern, shown_paths
from ...model.ops.data.state import ReadValue

_MAX_CHILDREN = 120
_PART_SIZE = 50
_MAX_OPENED = 80
"""How many nodes the modules that open by themselves may make."""
_MAX_BLOCKS_FED = 4
_MIN_PROLOGUE = 4
# `conv1` and `conv2`, each with its bias, are no repeated block.
_MIN_BLOCK_LAYERS = 3


@dataclass(eq=False)
class Box:
    key: str
    path: ModulePath
    label: str
    layers: Sequence[int]
    """All that are inside, at any depth."""
    children: list[Unit] = field(default_factory=list)
    edges: dict[tuple[Unit, Unit], None] = field(default_factory=dict)
    repeat: tuple[int, int] | None = None
    is_part: bool = False
    """Whether it is no module, but some of one's children."""
    has_blocks: bool = False
    """Whether there are repeated blocks inside it, at any depth."""


Unit: TypeAlias = Box | int
"""A number is the position of a layer."""


class Hierarchy:
    def __init__(self, model: Model, view: View, shows_constants: bool) -> None:
        graph, self._view = view.graph, view
        self._paths = [()] * len(graph.lowered) if view.owner else shown_paths(model)
        self.stand_in = list(range(len(graph.lowered)))
        """For each layer, the one that is drawn for it."""
        folded = set() if shows_constants else _constants_and_shapes(graph)
        for position in reversed(graph.wiring.order):
            if position in folded:
                self.stand_in[position] = self.stand_in[graph.wiring.consumers[position][0]]
        self.drawn = [position for position in graph.wiring.order if position not in folded]
        self._turn = {position: turn for turn, position in enumerate(self.drawn)}
        self.root = self._module(0, self.drawn, 0)
        self.parents: dict[Unit, Box] = {c: box for box in self._boxes() for c in box.children}
        self.by_key = {box.key: box for box in self._boxes()}
        self.hidden: dict[Unit, int] = {}
        """For what feeds many blocks, such as a mask, how many of its edges are left out."""
        self._connect(graph)

    def around(self, unit: Unit) -> Iterator[Box]:
        """From the innermost box to the root."""
        while unit in self.parents:
            yield (unit := self.parents[unit])

    def opened(self, toggled: Mapping[str, bool]) -> set[Box]:
        """Those that the user has opened, and the outer ones, down to the repeated blocks."""
        found, count, boxes = set[Box](), 0, deque([self.root])
        while boxes:
            box = boxes.popleft()
            count += len(box.children)
            is_outer = not _is_in_series(box) and box.has_blocks == self.root.has_blocks
            is_wanted = is_outer or len(self.drawn) <= _MAX_OPENED
            if box is self.root or (is_wanted and count <= _MAX_OPENED):
                found.add(box)
                boxes += (child for child in box.children if isinstance(child, Box))
            else:
                count -= len(box.children)
        chosen = {
            self.by_key[key]: is_open for key, is_open in toggled.items() if key in self.by_key
        }
        return {box for box in found | chosen.keys() if chosen.get(box, True)}

    def label(self, position: int) -> str:
        """Its block, and what follows the name of its box."""
        layer, path = self._view.layer(position), self._paths[position]
        if not path:
            return layer.name or layer.source.id
        depth, own = len(self.parents[position].path), self._name(position)
        module = ".".join(path[depth:])
        if module:
            own = module if own.lower().startswith(layer.source.type.lower()) else f"{module}/{own}"
        blocks = (part for part, like in zip(path[:depth], block_pattern(path)) if part != like)
        return f"{block}: {own}" if (block := ".".join(blocks)) else own

    def _module(self, depth: int, layers: Sequence[int], outer_depth: int) -> Box:
        groups: dict[str | int, list[int]] = {}
        for position in layers:
            path = self._paths[position]
            groups.setdefault(path[depth] if len(path) > depth else position, []).append(position)
        if depth and len(groups) == 1:
            return self._module(depth + 1, layers, outer_depth)
        path = self._paths[layers[0]][:depth] if layers else ()
        children: list[Unit] = [
            self._module(depth + 1, own, depth) if own[1:] else own[0] for own in groups.values()
        ]
        # A block's state may be read at the very start of the file.
        children.sort(key=lambda unit: median_low(map(self._turn.__getitem__, _layers(unit))))
        _mark_repeats(inner := [child for child in children if isinstance(child, Box)])
        box = Box(f"module {'/'.join(path)}", path, ".".join(path[outer_depth:]), layers)
        box.has_blocks = any(each.repeat or each.has_blocks for each in inner)
        if box.has_blocks and len(own := self._prologue(box)) >= _MIN_PROLOGUE:
            part = Box(f"{box.key} own", path, "own layers", list(own), is_part=True)
            part.children = self._parted(part, list(own))
            children = [part, *(child for child in children if child not in own)]
        box.children = self._parted(box, children)
        return box

    def _prologue(self, box: Box) -> dict[int, None]:
        """Its own layers that follow none of its modules, such as those that build a mask."""
        graph, found, later = self._view.graph, dict[int, None](), set[int]()
        for at in box.layers:
            sources = [source.layer for source in graph.sources[at] if source]
            if len(self._paths[at]) > len(box.path) or not later.isdisjoint(sources):
                later.add(at)
            elif sources and graph.wiring.consumers[at]:
                found[at] = None
        return found

    def _parted(self, box: Box, children: list[Unit]) -> list[Unit]:
        if len(children) <= _MAX_CHILDREN:
            return children
        size, parts = max(_PART_SIZE, math.ceil(len(children) / _PART_SIZE)), list[Unit]()
        for start in range(0, len(children), size):
            own = children[start : start + size]
            ends = (e.label if isinstance(e, Box) else self._name(e) for e in (own[0], own[-1]))
            layers = [position for unit in own for position in _layers(unit)]
            part = Box(f"{box.key} {start}", box.path, " to ".join(ends), layers, is_part=True)
            part.children = self._parted(part, own)
            parts.append(part)
        return parts

    def _name(self, position: int) -> str:
        return self._view.layer(position).name.rpartition("/")[2]

    def _boxes(self) -> Iterator[Box]:
        boxes = [self.root]
        while boxes:
            yield (box := boxes.pop())
            boxes += (child for child in box.children if isinstance(child, Box))

    def _connect(self, graph: Graph) -> None:
        """An edge joins the children of the innermost box that holds both its ends."""
        chains: dict[int, list[Unit]] = {at: [at, *self.around(at)][::-1] for at in self.drawn}
        for position, chain in chains.items():
            for source in graph.sources[position]:
                if source and source.layer in chains:
                    ends = next(e for e in zip(chains[source.layer], chain) if e[0] != e[1])
                    self.parents[ends[0]].edges[ends] = None
        for box in self.by_key.values():
            turn = {child: number for number, child in enumerate(box.children)}
            to_blocks = [e for e in box.edges if isinstance(e[1], Box) and _is_in_series(e[1])]
            to_blocks.sort(key=lambda edge: (turn[edge[0]], turn[edge[1]]))
            for source, edges in groupby(to_blocks, lambda edge: edge[0]):
                if len(later := list(edges)[1:]) >= _MAX_BLOCKS_FED:
                    self.hidden[source] = len(later)
                    for edge in later:
                        del box.edges[edge]


# The cursor moves far more often than the model changes.
hierarchy_of = lru_cache(maxsize=2)(Hierarchy)


def _layers(unit: Unit) -> Sequence[int]:
    return unit.layers if isinstance(unit, Box) else [unit]


def _is_in_series(box: Box) -> bool:
    return box.is_part or box.repeat is not None


def _mark_repeats(boxes: Sequence[Box]) -> None:
    """Blocks that differ in their number. The first often has some layers that all share."""
    alike: dict[ModulePath, list[Box]] = {}
    for box in boxes:
        alike.setdefault(block_pattern(box.path), []).append(box)
    for blocks in alike.values():
        usual = median_low(len(box.layers) for box in blocks)
        similar = [box for box in blocks if usual / 1.5 <= len(box.layers) <= usual * 1.5]
        if len(similar) > 1 and usual >= _MIN_BLOCK_LAYERS:
            for number, box in enumerate(similar, 1):
                box.repeat = number, len(similar)


def _constants_and_shapes(graph: Graph) -> set[int]:
    """What some layer uses, and what is computed from stored data and from shapes alone."""
    view, found = View(graph), set[int]()
    state = set(graph.positions_of(ReadValue))
    for position in graph.wiring.order:
        sources, layer = graph.sources[position], view.layer(position)
        if graph.wiring.consumers[position] and position not in state:
            if not sources:
                is_folded = layer.is_constant
            elif "ShapeOf" in layer.lowered.op_names and layer.lowered.results:
                is_folded = not layer.lowered.varying_outputs(set(range(len(sources))))
            else:
                is_folded = False
            if is_folded or (sources and all(each and each.layer in found for each in sources)):
                found.add(position)
    return found

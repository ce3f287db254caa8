"""Recovers the modules of the source model from the names and metadata that converters leave."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import takewhile
from typing import TypeAlias
from weakref import WeakKeyDictionary

from .core.graph import Graph, Layer
from .core.model import Model
from .core.wiring import Wiring
from .ops.data.boundary import Result

ModulePath: TypeAlias = tuple[str, ...]
"""Such as ("encoder", "layer.3", "attention"). Joined by dots, it is the name in PyTorch."""

# NNCF and OpenVINO name the layers that they add after the one that they follow.
_ADDED_SUFFIX = re.compile(r"/(fq_|sink_port_|WithoutBiases|nncf_|smooth_quant).*")
_GENERATED = re.compile(r"[A-Z][A-Za-z\d]*_\d{3,}|\w+::.*")
_PARAMETER = re.compile(r"(?:self\.)?([\w.]+)\.(weight|bias)\w*")
_NUMBER = re.compile(r"(?<=[._])\d+(?![A-Za-z\d])|\d+$")

_MAX_FLAT_LAYERS = 100

_placed: WeakKeyDictionary[Graph, list[ModulePath]] = WeakKeyDictionary()
_by_names: WeakKeyDictionary[Wiring, tuple[list[str], list[ModulePath]]] = WeakKeyDictionary()
"""Most edits leave the wiring and the names as they are."""


def module_path(layer: Layer, model: Model) -> ModulePath:
    """The layer's module. One that states none is placed by its weights or its neighbours."""
    return module_paths(model)[layer.outermost.position]


def module_paths(model: Model) -> list[ModulePath]:
    """For each layer of the model's own scope, in file order."""
    if model.graph not in _placed:
        wiring, names = model.graph.wiring, [layer.name for layer in model.graph.scope.layers]
        if wiring not in _by_names or _by_names[wiring][0] != names:
            _by_names[wiring] = names, _place(model)
        _placed[model.graph] = _by_names[wiring][1]
    return _placed[model.graph]


def shown_paths(model: Model) -> list[ModulePath]:
    """As `module_paths`. A small model whose names have one level is read more easily flat."""
    paths = module_paths(model)
    is_flat = len(paths) <= _MAX_FLAT_LAYERS and all(len(path) < 2 for path in paths)
    return [()] * len(paths) if is_flat else paths


def stated_module_path(layer: Layer, model: Model) -> ModulePath | None:
    """Only what the layer's own metadata or name says."""
    if (dotted := model.document.dialect.stated_module(layer.source)) is not None:
        return _split(dotted)
    name = _ADDED_SUFFIX.sub("", layer.name)
    if name.startswith("__module"):
        return _split(name.partition("/")[0].removeprefix("__module"))
    return _from_scopes(name.rpartition("/")[0])


def block_pattern(path: ModulePath) -> ModulePath:
    """The same for the modules that differ only in the number of their block."""
    return tuple(_NUMBER.sub("*", part) for part in path)


def common_module(paths: list[ModulePath]) -> ModulePath:
    shared = takewhile(lambda parts: len(set(parts)) == 1, zip(*paths))
    return tuple(parts[0] for parts in shared)


@lru_cache(maxsize=8192)
def _split(dotted: str) -> ModulePath:
    """An index stays with its list: nothing runs in the list itself."""
    return tuple(part for part in re.split(r"\.(?!\d+(?:\.|$))", dotted) if part)


@lru_cache(maxsize=8192)
def _from_scopes(scopes: str) -> ModulePath | None:
    parts = [part for part in scopes.split("/") if part]
    if not parts or _GENERATED.fullmatch(parts[0]):
        return None
    # TorchScript's exporter writes the first child of the Sequential `a` as "a/a.0".
    kept = (a for a, b in zip(parts, [*parts[1:], ""]) if not b.startswith(f"{a}."))
    return tuple(part for scope in kept for part in _split(scope))


def _place(model: Model) -> list[ModulePath]:
    graph, layers = model.graph, list(model.top.layers())
    order, consumers = graph.wiring.order, graph.wiring.consumers
    varying = graph.downstream(graph.inputs)
    paths = [stated_module_path(layer, model) for layer in layers]
    owners: list[ModulePath | None] = [None] * len(layers)
    for at in order:
        sources = [source.layer for source in graph.sources[at] if source]
        owner = next((owners[each] for each in sources if owners[each]), None)
        if at in varying:
            paths[at] = owner if paths[at] is None else paths[at]
        elif named := _PARAMETER.fullmatch(layers[at].name):
            owners[at] = _split(named[1])
        else:
            owners[at] = owner
    # A converter that splits a layer leaves its name on the last part, and a constant belongs
    # where it is used, whichever module first made it.
    for at in reversed(order):
        if at not in varying or paths[at] is None:
            users = [path for each in consumers[at] if (path := paths[each]) is not None]
            paths[at] = common_module(users) if users else paths[at]
    for at in order:
        if paths[at] is None and not consumers[at]:
            paths[at] = next((paths[s.layer] for s in graph.sources[at] if s), None)
    for at in (*graph.inputs, *graph.positions_of(Result)):
        paths[at] = ()
    return [path or () for path in paths]

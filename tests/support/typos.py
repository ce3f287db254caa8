"""Types one random typo into a real IR, and says what the check makes of it."""

import re
from collections import defaultdict
from typing import NamedTuple

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.engine.check import run_rules
from irlens.analyzers.engine.context import Context
from irlens.model.core.graph import Layer
from irlens.model.core.model import Model
from irlens.model.core.tensor import shapes_conflict
from irlens.model.formats.ir.syntax.locate import data_tag
from irlens.model.text import TextEdit

MAX_FINDINGS = 3

_NUMBERS = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?(, ?-?\d+(\.\d+)?(e-?\d+)?)*")
_STRIDES = ("strides", "stride-x", "stride-y")
_EDGE = '<edge from-layer="{}" from-port="{}" to-layer="{}" to-port="{}"/>'
_MISSING_ID = "99999"


class Typo(NamedTuple):
    layer: Layer
    edit: TextEdit


class Outcome(NamedTuple):
    kind: str
    description: str
    is_on_layer: bool
    findings: list

    @property
    def is_right(self):
        return self.is_on_layer and len(self.findings) <= MAX_FINDINGS


class Trials:
    """Slips in one model, each made in the healthy text."""

    def __init__(self, model, random):
        self.model, self.random = model, random
        self.document = model.document
        self.layers = list(model.layers())
        self.context = Context(model, Settings())
        self.known = {_identity(finding) for finding in run_rules(self.context)}
        self.typos = {kind: self._typos(make) for kind, make in KINDS.items()}

    def _typos(self, make):
        for layer in self.random.sample(self.layers, len(self.layers)):
            if typo := make(self, layer):
                yield typo

    def attempt(self, kind):
        """A typo in a layer that has had none of this kind yet; None if there is no such."""
        typo = next(self.typos[kind], None)
        if typo is None:
            return None
        model = Model(
            self.model.path, self.document.edited(typo.edit), self.model.weights, self.model
        )
        findings = run_rules(Context(model, Settings(), self.context))
        new = [finding for finding in findings if _identity(finding) not in self.known]
        is_on_layer = any(
            f.subject and f.subject.key == typo.layer.key and _is_about_a_typo(f) for f in new
        )
        start, end, typed = typo.edit
        line = self.document.text.position(start)[0] + 1
        text = self.document.text.content
        description = (
            f"{model.path}:{line} ({model.weights.state} weights), {typo.layer.label}: "
            f"{text[start - 12 : start]!r} {text[start:end]!r} became {typed!r}"
        )
        return Outcome(kind, description, is_on_layer, new)

    def tag(self, layer):
        return self.document.layer_tag(layer.view.path, layer.position)

    def data(self, layer):
        return data_tag(self.tag(layer), self.document.is_legacy)

    def other(self, number):
        choices = {number + 1, number - 1, number * 2, number // 2, number + 7} - {number}
        return self.random.choice(sorted(choice for choice in choices if choice > 0))

    def other_item(self, text):
        items = text.split(",")
        at = self.random.choice([at for at, item in enumerate(items) if item.strip().isdecimal()])
        return ",".join([*items[:at], str(self.other(int(items[at]))), *items[at + 1 :]])

    def edge_into(self, layer):
        """One of the edges into a layer and its place; None if there is none."""
        graph = layer.view.graph
        ports = graph.wiring.links[layer.position]
        numbers = [graph.scope.edges_into(layer.position, port)[0] for port in ports]
        if not numbers or not self.is_written(layer):
            return None
        number = self.random.choice(numbers)
        return graph.scope.edges[number], self.document.locate_edge(layer.view.path, number)

    def is_written(self, layer):
        """Lowering makes up the inputs of a legacy loop's body."""
        owner = layer.view.owner
        return owner is None or not self.document.is_legacy


def _identity(finding):
    return finding.rule, finding.subject and finding.subject.key


def _is_about_a_typo(finding):
    return finding.severity in ("error", "warning") and finding.category != "batch"


def _set(layer, tag, name, value):
    return Typo(layer, TextEdit(*tag.attribute_spans[name][1], str(value)))


def _dim(side):
    def make(trials, layer):
        if not trials.is_written(layer):
            return None
        dims = [d for d in trials.tag(layer).children(f"{side}/port/dim") if d.text.isdecimal()]
        if not dims:
            return None
        dim = trials.random.choice(dims)
        return Typo(layer, TextEdit(*dim.content, str(trials.other(int(dim.text)))))

    return make


def _shape(trials, layer):
    text = layer.source.attributes.get("shape", "")
    if layer.source.type not in ("Const", "Parameter") or not re.search(r"(^|,) ?\d+(,|$)", text):
        return None
    return _set(layer, trials.data(layer), "shape", trials.other_item(text))


def _stride(trials, layer):
    source = layer.source
    names = [name for name in _STRIDES if source.attributes.get(name)]
    if not names or not re.search("conv|pool", source.type.lower()):
        return None
    name = trials.random.choice(names)
    old = source.attributes[name]
    new = trials.other_item(old)
    steps = [(int(a), int(b)) for a, b in zip(old.split(","), new.split(","))]
    at = next(at for at, (a, b) in enumerate(steps) if a != b)
    axis = {"stride-x": -1, "stride-y": -2}.get(name, at - len(steps))
    if _has_one_window(source, axis, is_longer=steps[at][1] > steps[at][0]):
        return None
    return _set(layer, trials.data(layer), name, new)


def _has_one_window(source, axis, is_longer):
    """Whether the window takes no step along the axis, with the old stride or the new one."""
    before, after = source.inputs[0].declared.shape, source.outputs[0].declared.shape
    if not before or not after or after[axis] != 1:
        return False
    kernel = source.attributes.get("kernel") or "{kernel-y},{kernel-x}".format_map(
        defaultdict(int, source.attributes)
    )
    return is_longer or before[axis] in (1, int(kernel.split(",")[axis]))


def _attribute(trials, layer):
    attributes = layer.source.attributes
    names = [name for name, text in attributes.items() if _NUMBERS.fullmatch(text)]
    if not names or not trials.is_written(layer):
        return None
    name = trials.random.choice(names)
    text = attributes[name]
    typed = ["", "abc", f"{text}x"]
    if "," in text:
        typed += [text.rpartition(",")[0], text.replace(",", ",,", 1), text.replace(",", ";", 1)]
    return _set(layer, trials.data(layer), name, trials.random.choice(typed))


def _concat_axis(trials, layer):
    if layer.source.type != "Concat" or "axis" not in layer.source.attributes:
        return None
    rank, axis = layer.lowered.outputs[0].rank, int(layer.source.attributes["axis"])
    # A single input comes out as it is along any of its axes.
    others = [n for n in range(rank) if n != axis % rank] * (len(layer.source.inputs) > 1)
    return _set(layer, trials.data(layer), "axis", trials.random.choice([*others, rank, rank + 3]))


def _blob(name, values):
    def make(trials, layer):
        if not layer.source.blobs or not trials.is_written(layer):
            return None
        tag = trials.tag(layer)
        holders = (*tag, *tag.children("blobs/*"))
        tag = trials.random.choice([h for h in holders if {"offset", "size"} <= set(h.attrib)])
        offset, size = int(tag.get("offset")), int(tag.get("size"))
        end = max(b.offset + b.size for each in trials.layers for b in each.source.blobs.values())
        choices = [n for n in values(offset, size, end) if n >= 0 and n != int(tag.get(name))]
        return _set(layer, tag, name, trials.random.choice(choices)) if size else None

    return make


def _edge(*versions):
    """Each version takes an edge and the id and an output of some layer, and gives new edges."""

    def make(trials, layer):
        if (found := trials.edge_into(layer)) is None:
            return None
        edge, span = found
        others = [s for s in layer.view.graph.scope.layers if s.outputs and s.id != edge.to_layer]
        other = trials.random.choice(others)
        edges = trials.random.choice(versions)(edge, other.id, other.outputs[0].id)
        return Typo(layer, TextEdit(*span, "".join(_EDGE.format(*each) for each in edges)))

    return make


def _other_producer(trials, layer):
    """An edge from an earlier layer with other dims. With equal dims, that is another model."""
    if (found := trials.edge_into(layer)) is None:
        return None
    edge, span = found
    (port,) = (port for port in layer.source.inputs if port.id == edge.to_port)
    earlier = [s for s in layer.view.graph.scope.layers[: layer.position] if s.outputs]
    others = [
        s for s in earlier if shapes_conflict(s.outputs[0].declared.shape, port.declared.shape)
    ]
    if not others:
        return None
    other = trials.random.choice(others)
    edge = edge._replace(from_layer=other.id, from_port=other.outputs[0].id)
    return Typo(layer, TextEdit(*span, _EDGE.format(*edge)))


KINDS = {
    "input dim": _dim("input"),
    "output dim": _dim("output"),
    "shape attribute": _shape,
    "stride": _stride,
    "malformed attribute": _attribute,
    "Concat axis": _concat_axis,
    "offset": _blob(
        "offset", lambda at, size, end: (at + 1, at + 4, at - 4, at + 64, at + end, at + 10**9)
    ),
    "size": _blob("size", lambda at, size, end: (size // 2, size * 2, size + 4, size - 4)),
    "lost edge": _edge(lambda edge, layer, port: []),
    "edge from another layer": _other_producer,
    "stray edge": _edge(
        lambda edge, layer, port: [edge, edge._replace(from_layer=layer, from_port=port)],
        lambda edge, layer, port: [edge._replace(from_layer=layer, from_port=port), edge],
        lambda edge, layer, port: [edge, edge._replace(from_layer=_MISSING_ID)],
        lambda edge, layer, port: [edge, edge._replace(to_port="77")],
        lambda edge, layer, port: [edge._replace(from_layer=_MISSING_ID)],
        lambda edge, layer, port: [edge._replace(to_layer=_MISSING_ID)],
        lambda edge, layer, port: [edge._replace(from_port="77")],
        lambda edge, layer, port: [edge._replace(to_port="77")],
    ),
}

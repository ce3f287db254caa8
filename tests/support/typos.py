"""Types one random typo into an IR, and says what the check makes of it.

Each of `KINDS` is a fault. Those of `MODERN_KINDS` may be harmless, so an engine has to judge them.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.engine.check import run_rules
from irlens.analyzers.engine.context import Context
from irlens.model.core.dtypes import ELEMENT_TYPES
from irlens.model.core.graph import Layer
from irlens.model.core.model import Model
from irlens.model.core.tensor import shapes_conflict
from irlens.model.formats.ir.modern.opsets import definition_of
from irlens.model.formats.ir.navigation.vocabulary import choices, layer_types
from irlens.model.formats.ir.syntax.locate import data_tag
from irlens.model.text import TextEdit

MAX_FINDINGS = 3

_NUMBERS = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?(, ?-?\d+(\.\d+)?(e-?\d+)?)*")
_STRIDES = ("strides", "stride-x", "stride-y")
_EDGE = '<edge from-layer="{}" from-port="{}" to-layer="{}" to-port="{}"/>'
_MISSING_ID = "99999"
_COMMON_TYPES = ("f32", "f16", "bf16", "f64", "i64", "i32", "i8", "u8", "boolean")
_RT_ENTRIES = (
    'name="precise" version="0"',
    'name="precise"',
    'name="decompression" version="0"',
    'name="fused_names" version="0" value="a, b"',
    'name="fused_names" version="0"',
    'name="fused_names" version="1"',
    'name="layout" version="0"',
    'name="old_api_map_order" version="0" value="0, 1"',
    'name="old_api_map_element_type" version="0" value="f16"',
    'name="old_api_map_element_type" version="0" value="half"',
    'name="DisablePrecisionConversion" version="0" value="dynamic:f16"',
    'name="DisablePrecisionConversion" version="0" value="f16"',
    'name="DisableConstantFolding" version="0"',
    'name="nms_selected_indices" version="0"',
    'name="my_own" version="0" value="1"',
)
_LAYOUTS = ("[N,C,H,W]", "[N,C]", "NCHW", "NC", "[N,...]", "N...C", "[?,C,?]", "[batch,time,C]")


class Typo(NamedTuple):
    layer: Layer
    edit: TextEdit


class Outcome(NamedTuple):
    kind: str
    description: str
    is_on_layer: bool
    findings: list
    text: str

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
        self.typos = {kind: self._typos(make) for kind, make in (KINDS | MODERN_KINDS).items()}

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
        return Outcome(kind, description, is_on_layer, new, model.document.text.content)

    def tag(self, layer):
        return self.document.layer_tag(layer.view.path, layer.position)

    def data(self, layer):
        return data_tag(self.tag(layer), self.document.is_legacy)

    def other(self, number):
        choices = {number + 1, number - 1, number * 2, number // 2, number + 7} - {number}
        return self.random.choice(sorted(choice for choice in choices if choice > 0))

    def misspelt(self, word):
        """With one key lost, doubled, swapped with the next or replaced."""
        at = self.random.randrange(len(word))
        head, key, tail = word[:at], word[at], word[at + 1 :]
        typed = {head + tail, head + key + key + tail, head + tail[:1] + key + tail[1:]}
        return self.random.choice(sorted((typed | {f"{head}q{tail}"}) - {word, ""}))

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


def _in_attribute(change, pattern=".*"):
    """`change` takes the trials, the layer, an attribute's name and its text, and gives markup."""

    def make(trials, layer):
        attributes = layer.source.attributes
        names = [name for name in attributes if re.fullmatch(pattern, name)]
        if not names:
            return None
        name = trials.random.choice(names)
        typed = change(trials, layer, name, attributes[name])
        return Typo(layer, TextEdit(*trials.data(layer).attribute_spans[name][0], typed))

    return make


def _other_value(trials, layer, name, text):
    fields = definition_of(layer.source.type, layer.source.version).fields().values()
    typed = [c for field in fields if field.spelling == name for c in choices(field.kind)]
    if re.fullmatch(r"[\d, ]+", text):
        typed = [trials.other_item(text), re.sub(r"\d+", trials.random.choice(["0", "-1"]), text)]
    return (
        f'{name}="{trials.random.choice([*typed, trials.misspelt(text or "none"), text.upper()])}"'
    )


def _other_element_type(trials, layer, name, text):
    typed = [*_COMMON_TYPES, "FP32", "float", "dynamic"]
    return f'{name}="{trials.random.choice([each for each in typed if each != text])}"'


def _opened_shape(trials, layer, name, text):
    sizes = text.split(",")
    sizes[trials.random.randrange(len(sizes))] = trials.random.choice(["?", "-1", "1..64"])
    return f'{name}="{trials.random.choice(["...", ",".join(sizes)])}"'


def _header(name, values):
    def make(trials, layer):
        tag = trials.tag(layer)
        typed = [each for each in values(trials, tag.get(name)) if each != tag.get(name)]
        return _set(layer, tag, name, trials.random.choice(typed))

    return make


def _some_port(change, path="*/port"):
    def make(trials, layer):
        ports = trials.tag(layer).children(path)
        return change(trials, layer, trials.random.choice(ports)) if ports else None

    return make


def _other_precision(trials, layer, port):
    typed = [*(ELEMENT_TYPES[each].precision for each in _COMMON_TYPES), "fp32", "F16", "", "f32"]
    return _set(layer, port, "precision", trials.random.choice(typed))


def _spare_port(trials, layer, port):
    end = port.span.end
    return Typo(layer, TextEdit(end, end, '<port id="9" precision="FP32"/>'))


def _with_rt_info(trials, layer, tag, entries):
    markup = "".join(f"<attribute {entry}/>" for entry in entries)
    if (holder := tag.child("rt_info")) is None:
        holder, markup = tag, f"<rt_info>{markup}</rt_info>"
    if holder.span == holder.head:
        end = holder.span.end
        return Typo(layer, TextEdit(end - 2, end, f">{markup}</{holder.tag}>"))
    return Typo(layer, TextEdit(holder.content.end, holder.content.end, markup))


def _rt_info(trials, layer):
    tag = trials.random.choice([trials.tag(layer)] * 3 + [*trials.tag(layer).children("*/port")])
    entries = [trials.random.choice(_RT_ENTRIES)] * trials.random.choice([1, 1, 2])
    return _with_rt_info(trials, layer, tag, entries)


def _layout(trials, layer, port):
    layout = trials.random.choice(_LAYOUTS)
    layout = trials.random.choice([layout, trials.misspelt(layout), trials.misspelt(layout)])
    return _with_rt_info(trials, layer, port, [f'name="layout" version="0" layout="{layout}"'])


def _other_variable(trials, layer, name, text):
    ids = {each.source.attributes.get(name, text) for each in trials.layers} - {text}
    return f'{name}="{trials.random.choice([*sorted(ids), trials.misspelt(text)])}"'


def _lost_layer(trials, layer):
    return Typo(layer, TextEdit(*trials.tag(layer).span, ""))


def _of_type(pattern, make):
    return lambda trials, layer: re.fullmatch(pattern, layer.source.type) and make(trials, layer)


def _lost_input(trials, layer):
    """The last input port goes, and its edge with it."""
    ports, graph = trials.tag(layer).children("input/port"), layer.view.graph
    if not ports:
        return None
    (number,) = graph.scope.edges_into(layer.position, ports[-1].get("id"))
    port, edge = ports[-1].span, trials.document.locate_edge(layer.view.path, number)
    between = trials.document.text.content[port.end : edge.start]
    return Typo(layer, TextEdit(port.start, edge.end, between))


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
MODERN_KINDS = {
    "lost attribute": _in_attribute(lambda trials, layer, name, text: ""),
    "attribute name": _in_attribute(
        lambda trials, layer, name, text: f'{trials.misspelt(name)}="{text}"'
    ),
    "attribute value": _in_attribute(_other_value),
    "element type": _in_attribute(_other_element_type, "(element|destination|output)_type"),
    "open shape": _of_type("Parameter", _in_attribute(_opened_shape, "shape")),
    "misspelt opset": _header(
        "version", lambda trials, old: [trials.misspelt(old), old.title(), "", "extension"]
    ),
    "other opset": _header("version", lambda trials, old: [f"opset{n}" for n in range(20)]),
    "misspelt type": _header("type", lambda trials, old: [trials.misspelt(old), old.lower()]),
    "other type": _header("type", lambda trials, old: layer_types(is_legacy=False)),
    "layer id": _header("id", lambda trials, old: [str(trials.other(int(old))), "99999", "x"]),
    "lost layer": _lost_layer,
    "port precision": _some_port(_other_precision),
    "port id": _some_port(lambda t, layer, port: _set(layer, port, "id", t.random.randrange(6))),
    "lost port": _some_port(lambda trials, layer, port: Typo(layer, TextEdit(*port.span, ""))),
    "spare port": _some_port(_spare_port),
    "lost input": _lost_input,
    "rt_info": _rt_info,
    "layout": _of_type("Parameter", _some_port(_layout)),
    "variable id": _in_attribute(_other_variable, "variable_id"),
    "variable type": _in_attribute(_other_element_type, "variable_type"),
    "variable shape": _in_attribute(_other_value, "variable_shape"),
    "variable version": _of_type(
        "ReadValue|Assign", _header("version", lambda trials, old: ["opset3", "opset6"])
    ),
    "lost Assign": _of_type("Assign", _lost_layer),
    "lost initial value": _of_type("ReadValue", _lost_input),
}

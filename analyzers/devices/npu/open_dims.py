"""Which open dims the NPU takes: a batch that a layout names, and bounded dims in some ops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from ....model.core.dims import Shape, bounds, format_shape, unnamed
from ....model.core.graph import Graph, Layer, Node, View
from ....model.core.traversal import reach
from ....model.ops.data.state import ReadValue
from ..profile import is_open
from ..work import Work, find_work
from .layers import find_refusal
from .table import verdicts_on

_PASSING = ("Result", "Identity", "Convert")
_PRODUCTS = ("MatMul", "ScaledDotProductAttention")


class OpenDims:
    """Holds no layer, so that it does not keep its graph alive."""

    def __init__(self, view: View) -> None:
        graph = view.graph
        inputs = [view.layer(position) for position in graph.inputs]
        shapes = [layer.lowered.outputs[0].shape for layer in inputs]
        outputs = [graph.lowered[at].outputs[port].shape for at, port in graph.outputs]
        has_state = bool(graph.positions_of(ReadValue))
        self.is_only_batch = not has_state and all(map(_is_only_first_open, (*shapes, *outputs)))
        self.is_batch_split = self.is_only_batch and all(map(_names_its_batch, inputs))
        """Whether the plugin compiles for a batch of 1, and runs the samples one by one."""
        self.is_decoder = has_state and any(_is_named(each, "attention_mask") for each in inputs)
        """Whether it is a language model, which OpenVINO GenAI makes static itself."""
        self.first_open_input = next(
            (at for at, s in zip(graph.inputs, shapes) if is_open(s)), None
        )
        self.refuser: int | None = None
        """The first layer that fails on open dims, unless something else is refused earlier."""
        self.is_certain = False
        """Whether such a layer fails in nearly every model. Bounds work in some, not in others."""
        self.is_measured = True
        """Whether each op that gets open dims was probed with them."""
        if not (self.is_batch_split or any(map(is_unbounded, shapes))):
            self._follow(view)

    def _follow(self, view: View) -> None:
        for work in find_work(view):
            if find_refusal(work) or (work.layer.node(ReadValue) and _gives_open_dims(work)):
                return
            for node in (node for node in work.nodes if node.op.name not in _PASSING):
                shapes = [value.info.shape for value in node.inputs if value.slot in work.varying]
                # An unknown rank may be irlens's own ignorance, after a layer that it cannot infer.
                shapes = [shape for shape in shapes if shape is not None and is_open(shape)]
                if shapes and self._is_refused_for_sure(work, node, shapes):
                    self.refuser, self.is_certain = work.layer.position, True
                    return
                # What NonZero or a suppression of boxes leaves open is taken by many more ops.
                if shapes and self.first_open_input is not None:
                    case, verdicts = _open_case(shapes), verdicts_on(node.op.name)
                    self.is_measured &= case in verdicts.taken
                    if case in verdicts.refused and self.refuser is None:
                        self.refuser = work.layer.position

    def _is_refused_for_sure(self, work: Work, node: Node, shapes: Sequence[Shape]) -> bool:
        if any(map(is_unbounded, shapes)):
            return True
        if self.first_open_input is None or node.op.name not in _PRODUCTS:
            return False
        return _open_case(shapes) == "open=inner" or _is_classifier_head(work.layer)


_ANALYSES: WeakKeyDictionary[Graph, OpenDims] = WeakKeyDictionary()


def open_dims(work: Work) -> OpenDims:
    view = work.layer.outermost.view
    if view.graph not in _ANALYSES:
        _ANALYSES[view.graph] = OpenDims(view)
    return _ANALYSES[view.graph]


def is_unbounded(shape: Shape | None) -> bool:
    return shape is None or any(bounds(dim)[1] == math.inf for dim in shape)


def open_operand(work: Work) -> str:
    shapes = (info.shape for info in work.layer.lowered.inputs)
    return format_shape(unnamed(next(filter(is_open, shapes), None)))


def _is_classifier_head(layer: Layer) -> bool:
    """With a bounded batch, the compiler aborts on this after two convolutions, but not one."""
    producer = layer.producers[0]
    if not (producer and "Reshape" in producer.lowered.op_names):
        return False
    earlier = reach([producer], lambda each: filter(None, each.producers))
    return sum("Convolution" in each.lowered.op_names for each in earlier) > 1


def _gives_open_dims(work: Work) -> bool:
    return any(is_open(info.shape) for info in work.layer.lowered.outputs)


def _open_case(shapes: Sequence[Shape]) -> str:
    return "open=first" if all(map(_is_only_first_open, shapes)) else "open=inner"


def _is_only_first_open(shape: Shape | None) -> bool:
    return shape is not None and is_open(shape[:1]) and not is_open(shape[1:])


def _names_its_batch(layer: Layer) -> bool:
    layout = (layer.source.outputs[0].layout or "").strip("[]").upper()
    return layout.split(",")[0] in ("N", "BATCH") if "," in layout else layout.startswith("N")


def _is_named(layer: Layer, name: str) -> bool:
    return name == layer.name or name in layer.source.outputs[0].names

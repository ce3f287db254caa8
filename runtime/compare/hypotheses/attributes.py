"""An attribute that means something else than in the reference: pads, pooling, resizing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import TypeAlias

import numpy as np

from ....model.core.graph import Layer, Node
from ....model.ops.nn.pooling import AvgPool, Pooling
from ....model.ops.nn.windows import Window, Windowed
from ....model.problems import Problem
from ..blame.regions import Region
from ..messages import Cause
from .edits import set_attributes, set_constant
from .hypothesis import Hypothesis, ProposedFix, listed

Values: TypeAlias = Mapping[str, str | None]

_FAULTS: dict[Cause, str] = {
    "padding-side": "pads other sides of its input than the reference",
    "pool-padding": "counts the padding in its average, where the reference leaves it out",
    "rounding-mode": "rounds another way than the reference",
    "resize-mode": "resizes in another mode than the reference",
    "attribute": "has other attributes than the reference's layer",
}
_CAUSES: dict[str, Cause] = {
    **dict.fromkeys(("pads_begin", "pads_end", "auto_pad"), "padding-side"),
    "exclude-pad": "pool-padding",
    "rounding_type": "rounding-mode",
}
_PLACEMENTS = ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
_NEAREST = ("floor", "round_prefer_floor", "round_prefer_ceil", "ceil")
_SHIFTS = (-1, 1, -2, 2, -3, 3)


def hypotheses(region: Region) -> Iterator[Hypothesis]:
    """Single switches are tried on every layer before the many ways to pad or resize."""
    for guess in (_switches, _copied, _pads, _resizings):
        for layer in region.layers:
            for cause, values in guess(region, layer):
                own = layer.source.attributes
                if changed := {name: v for name, v in values.items() if own.get(name) != v}:
                    yield _hypothesis(layer, cause, changed)
    for layer in region.layers:
        yield from _swapped_pad_inputs(layer)


def _hypothesis(layer: Layer, cause: Cause, values: Values) -> Hypothesis:
    words = " and ".join(f"no {k}" if v is None else f'{k}="{v}"' for k, v in values.items())
    fault = _FAULTS[cause]
    excludes_padding = values.get("exclude-pad") == "true" or values.get("count_include_pad") == "0"
    if cause == "pool-padding" and not excludes_padding:
        fault = "leaves the padding out of its average, where the reference counts it"
    fix = ProposedFix(f"Give '{layer.name}' {words}", set_attributes(layer, values))
    return Hypothesis(cause, layer, fault, f"it has {words}", [fix])


def _switches(region: Region, layer: Layer) -> Iterator[tuple[Cause, Values]]:
    own, is_onnx = layer.source.attributes, "kernel_shape" in layer.source.attributes
    if layer.node(AvgPool):
        name = "count_include_pad" if is_onnx else "exclude-pad"
        for value in ("1", "0") if is_onnx else ("false", "true"):
            yield "pool-padding", {name: value}
    if layer.node(Pooling):
        in_ir = "rounding-type" if "rounding-type" in own else "rounding_type"
        for value in ("1", "0") if is_onnx else ("ceil", "floor", "ceil_torch"):
            yield "rounding-mode", {"ceil_mode" if is_onnx else in_ir: value}
    if layer.source.type == "Round" and "mode" in own:
        for mode in ("half_to_even", "half_away_from_zero"):
            yield "rounding-mode", {"mode": mode}
    same = own.get("auto_pad", "")
    if same.lower().startswith("same"):
        other = "same_lower" if same.lower() == "same_upper" else "same_upper"
        yield "padding-side", {"auto_pad": other.upper() if same.isupper() else other}
    if "pads_begin" in own and "pads_end" in own:
        yield "padding-side", {"pads_begin": own["pads_end"], "pads_end": own["pads_begin"]}
    if "pads" in own:
        pads = own["pads"].split(",")
        yield "padding-side", {"pads": ",".join(pads[len(pads) // 2 :] + pads[: len(pads) // 2])}


def _copied(region: Region, layer: Layer) -> Iterator[tuple[Cause, Values]]:
    """A layer of modern IR is one core op, and can take the attributes of the reference's."""
    if not (layer.source.version or "").startswith("opset") or len(layer.lowered.nodes) != 1:
        return
    op = layer.lowered.nodes[0].op
    own = op.spelled()
    for node in (node for other in region.other_layers for node in other.lowered.nodes):
        theirs = node.op.spelled() if node.op.name == op.name else {}
        theirs.pop("shape_calculation_mode", None)
        values = {name: v for name, v in theirs.items() if v and own.get(name, v) != v}
        options = [{name: value} for name, value in values.items()]
        if len(values) > 1:
            options.append(values)
        for option in options:
            fallback: Cause = "resize-mode" if op.name == "Interpolate" else "attribute"
            causes: set[Cause] = {_CAUSES.get(name, fallback) for name in option}
            yield causes.pop() if len(causes) == 1 else fallback, option


def _pads(region: Region, layer: Layer) -> Iterator[tuple[Cause, Values]]:
    """The reference's pads, then the window moved by a few cells along all axes or along one."""
    source = region.side.sources(layer.position)[:1]
    data = region.values.get(source[0]) if source else None
    windows = None if data is None else _windows(layer, data.shape[2:])
    if data is None or not windows:
        return
    sizes, count = data.shape[2:], len(windows)
    for other in region.other_layers:
        if theirs := _windows(other, sizes):
            yield "padding-side", _spell_pads(layer, [(w.before, w.after) for w in theirs])
    for axes in dict.fromkeys([tuple(range(count)), *((axis,) for axis in range(count))]):
        for shift in _SHIFTS:
            begins = [w.before + shift * (axis in axes) for axis, w in enumerate(windows)]
            if all(0 <= begin <= (w.kernel - 1) * w.dilation for begin, w in zip(begins, windows)):
                ends = (max(w.reach - size - b, 0) for w, size, b in zip(windows, sizes, begins))
                yield "padding-side", _spell_pads(layer, list(zip(begins, ends)))


def _windows(layer: Layer, sizes: tuple[int, ...]) -> list[Window] | None:
    node = layer.node(Windowed)
    if node is None or "Backprop" in node.op.name or not isinstance(node.op, Windowed):
        return None
    kernel = _kernel(node, len(sizes))
    if len(kernel) != len(sizes) or len(node.inputs[0].info.shape or ()) != len(sizes) + 2:
        return None
    try:
        return node.op.windows(sizes, kernel)
    except Problem:
        return None


def _kernel(node: Node, count: int) -> tuple[int, ...]:
    if isinstance(node.op, Pooling):
        return node.op.kernel
    return (node.inputs[1].info.static_shape or ())[-count:] if len(node.inputs) > 1 else ()


def _spell_pads(layer: Layer, pads: Sequence[tuple[int, int]]) -> Values:
    own, (begins, ends) = layer.source.attributes, zip(*pads)
    is_modern = (layer.source.version or "").startswith("opset")
    values: dict[str, str | None] = {"auto_pad": "explicit" if is_modern else None}
    if "kernel-x" in own:
        return values | dict(zip(("pad-y", "pad-x", "pad-b", "pad-r"), map(str, begins + ends)))
    if is_modern or "kernel" in own:
        return values | {"pads_begin": listed(begins), "pads_end": listed(ends)}
    return values | {"pads": listed(begins + ends)}


def _swapped_pad_inputs(layer: Layer) -> Iterator[Hypothesis]:
    constants = [info for info in layer.lowered.inputs[1:3] if info.is_constant]
    if "Pad" not in layer.active_ops or not constants:
        return
    first, last = constants[0].array(), constants[-1].array()
    if len(constants) == 2 and first.shape == last.shape:
        edits = [set_constant(layer, 1, last), set_constant(layer, 2, first)]
    else:
        # TensorFlow has a row for each axis, and ONNX all the beginnings before the ends.
        swapped = first[:, ::-1] if first.ndim == 2 else np.roll(first, first.size // 2)
        edits = [set_constant(layer, 1, swapped)]
    fix = ProposedFix(f"Swap the two sides' pads of '{layer.name}'", edits)
    yield Hypothesis("padding-side", layer, _FAULTS["padding-side"], "its sides are swapped", [fix])


def _resizings(region: Region, layer: Layer) -> Iterator[tuple[Cause, Values]]:
    own, kind = layer.source.attributes, layer.source.type
    node = next((n for n in layer.lowered.nodes if n.op.name == "Interpolate"), None)
    options: list[Values] = []
    if kind == "Resample":
        options = [{"type": f"caffe.ResampleParameter.{m}"} for m in ("NEAREST", "LINEAR", "CUBIC")]
    elif kind == "Interp":
        options = [{"align_corners": value} for value in ("0", "1")]
    elif kind in ("ResizeBilinear", "ResizeNearestNeighbor"):
        names = ("align_corners", "half_pixel_centers")
        options = [dict(zip(names, each)) for each in product(("false", "true"), repeat=2)]
    elif node and kind == "Interpolate" and node.op.since == 1:
        modes = product(("nearest", "linear", "cubic"), ("false", "true"))
        options = [{"mode": mode, "align_corners": corners} for mode, corners in modes]
    elif kind in ("Interpolate", "Resize"):
        linear = ("linear_onnx", "linear") if kind == "Interpolate" else ("linear",)
        if kind == "Resize":
            options = [{"antialias": value} for value in ("1", "0")]
        elif node and node.op.since >= 11:
            options = [{"mode": mode} for mode in ("bilinear_pillow", "bicubic_pillow")]
        for placement in _PLACEMENTS:
            placed = {"coordinate_transformation_mode": placement}
            options += [placed | {"mode": mode} for mode in (*linear, "cubic")]
            options += [placed | {"mode": "nearest", "nearest_mode": way} for way in _NEAREST]
    if kind == "Interpolate" and own.get("antialias", "").lower() in ("true", "1"):
        # By the specification this mode antialiases, but OpenVINO's CPU plugin does not.
        options = [values for values in options if values.get("mode") != "linear"]
    options.sort(key=lambda values: sum(own.get(name) != v for name, v in values.items()))
    return (("resize-mode", values) for values in options)

"""Finds an older op that computes exactly what a newer one does in a given layer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....model.core.graph import Layer
from ....model.edit.edits import (
    Apply,
    Edit,
    Feed,
    RemoveAttribute,
    Replace,
    SetAttribute,
    SetVersion,
    Term,
)
from ....model.edit.rewiring import source_of
from ....model.ops import Op, find_op
from ....model.problems import Undecided
from ...config.releases import Release

# The op is `Any`: each step reads the attributes of the one version that it is listed for.
Downgrader: TypeAlias = Callable[[Layer, Any], Sequence[Edit] | None]

# irlens reads these with the class of the version before.
_UNLISTED_VERSIONS = {"TopK": 3, "NonMaxSuppression": 9}
_LARGEST_I32 = 2**31 - 1


class Downgrade(NamedTuple):
    opset: int
    edits: Sequence[Edit]


def own_version(definition: type[Op], label: int) -> int:
    """The opset that introduced the version of the op which this label stands for."""
    unlisted = _UNLISTED_VERSIONS.get(definition.name, 0)
    return max(definition.since, unlisted if unlisted <= label else 0)


def find_downgrade(
    layer: Layer, definition: type[Op], version: int, release: Release
) -> Downgrade | None:
    """Steps back from `version`, one at a time, until the release has the op."""
    name, node = definition.name, layer.node(definition)
    edits: list[Edit] = []
    while not release.loads(name, version):
        if (name, version) not in _STEPS or node is None or None in layer.producers:
            return None
        version, step = _STEPS[name, version]
        try:
            more = step(layer, node.op)
        except Undecided:
            return None
        if more is None:
            return None
        if more and isinstance(more[0], Replace):
            return Downgrade(version, more) if release.loads(name, version) else None
        edits += more
    return Downgrade(version, [*edits, SetVersion(layer, f"opset{version}")])


def _if(is_equal: Callable[[Layer, Any], bool], *dropped: str) -> Downgrader:
    """A step that changes nothing but the label, and the attributes that the older op lacks."""
    return lambda layer, op: (
        [RemoveAttribute(layer, name) for name in dropped] if is_equal(layer, op) else None
    )


def _is_never_negative(layer: Layer, *inputs: int) -> bool:
    return all(n >= 0 for index in inputs for n in layer.lowered.inputs[index].ints())


def _sources(layer: Layer) -> list[Term]:
    return [source_of(layer, index) for index in range(len(layer.source.inputs))]


def _rebuilt(layer: Layer, op: Op, opset: int, inputs: Sequence[Term]) -> list[Edit]:
    """For an older op that has other ports."""
    older = find_op(op.name, opset)
    assert older is not None
    attributes = {name: getattr(op, name) for name in older.fields()}
    return [Replace(layer, Apply(op.name, inputs, attributes, opset))]


def _softmax(layer: Layer, op: Any) -> list[Edit]:
    if op.axis >= 0:
        return []
    return [SetAttribute(layer, "axis", str(op.axis + layer.lowered.inputs[0].rank))]


def _gather(layer: Layer, op: Any) -> list[Edit] | None:
    """Only Gather-8 counts negative indices from the end, and gives zeros outside the axis."""
    data, indices, axis = layer.lowered.inputs
    size, numbers = data.dims[int(axis.scalar())], indices.ints()
    if not isinstance(size, int):
        return [] if _is_never_negative(layer, 1) else None
    if not all(-size <= number < size for number in numbers):
        return None
    return [] if _is_never_negative(layer, 1) else [Feed(layer, 1, indices.array() % size)]


def _max_pool(layer: Layer, op: Any) -> list[Edit] | None:
    is_plain = set(op.dilations) <= {1} and op.rounding_type != "ceil_torch"
    return _rebuilt(layer, op, 1, _sources(layer)) if is_plain and not layer.consumers(1) else None


def _shape_of(layer: Layer, op: Any) -> list[Edit]:
    if op.output_type == "i64":
        return [RemoveAttribute(layer, "output_type")]
    shape = Apply("ShapeOf", _sources(layer))
    return [Replace(layer, Apply("Convert", [shape], {"destination_type": op.output_type}))]


def _interpolate(layer: Layer, op: Any) -> list[Edit] | None:
    """Interpolate-4 wants both sizes and scales, although it obeys only one of them."""
    if op.mode.endswith("pillow"):
        return None
    data, target, *axes = _sources(layer)
    inputs, result = layer.lowered.inputs, layer.lowered.outputs[0]
    listed = inputs[2].ints() if axes else range(result.rank)
    pairs = [(inputs[0].dims[axis], result.dims[axis]) for axis in listed]
    known = [(a, b) if isinstance(a, int) and isinstance(b, int) else (1, 1) for a, b in pairs]
    sizes = np.array([after for _, after in known], np.int64)
    scales = np.array([after / max(before, 1) for before, after in known], np.float32)
    both = (sizes, target) if op.by_scales else (target, scales)
    return _rebuilt(layer, op, 4, [data, *both, *axes])


def _slice(layer: Layer, op: Any) -> list[Edit] | None:
    data, *limits = layer.lowered.inputs
    starts, stops, steps, *listed = (info.ints() for info in limits)
    axes = [axis % data.rank for axis in listed[0]] if listed else list(range(len(starts)))
    if min(steps, default=0) < 1:
        return None
    table = np.tile(np.array([[0], [0], [1]], np.int64), max(axes) + 1)
    table[:, axes] = np.clip([starts, stops, steps], -_LARGEST_I32, _LARGEST_I32)
    whole = tuple(int(axis not in axes) for axis in range(max(axes) + 1))
    masks = {"begin_mask": whole, "end_mask": whole}
    return [Replace(layer, Apply("StridedSlice", [_sources(layer)[0], *table], masks))]


def _detection_output(layer: Layer, op: Any) -> list[Edit] | None:
    _, scores, priors, *_ = layer.lowered.inputs
    classes = op.count_classes(scores.dims[1], priors.dims[2] // op.prior_length)
    return [SetAttribute(layer, "num_classes", str(classes))] if isinstance(classes, int) else None


def _has_hard_suppression(layer: Layer, op: Any) -> bool:
    return all(sigma.scalar() == 0 for sigma in layer.lowered.inputs[5:])


def _scatters_plainly(layer: Layer, op: Any) -> bool:
    return op.reduction == "none" and _is_never_negative(layer, 1)


def _counts_in_its_input_type(layer: Layer, op: Any) -> bool:
    return all(info.dtype == op.output_type for info in layer.lowered.inputs)


def _pads_with_zeros(layer: Layer, op: Any) -> bool:
    return len(layer.source.inputs) == 3 and not op.bilinear_interpolation_pad


def _has_known_squeeze(layer: Layer, op: Any) -> bool:
    return not op.allow_axis_skip or layer.lowered.inputs[0].static_shape is not None


_ROUNDS_PLAINLY = _if(lambda _, op: op.rounding_type != "ceil_torch")

# By op and version: the version before, and the step that leads there.
_STEPS: dict[tuple[str, int], tuple[int, Downgrader]] = {
    ("AvgPool", 16): (14, _if(lambda _, op: set(op.dilations) <= {1}, "dilations")),
    ("AvgPool", 14): (1, _ROUNDS_PLAINLY),
    ("Broadcast", 3): (1, _if(lambda _, op: op.mode in ("numpy", "explicit"))),
    ("DeformableConvolution", 8): (1, _if(_pads_with_zeros, "bilinear_interpolation_pad")),
    ("DetectionOutput", 8): (1, _detection_output),
    ("Gather", 8): (7, _gather),
    ("Gather", 7): (1, _if(lambda _, op: op.batch_dims == 0, "batch_dims")),
    ("GatherND", 8): (5, _if(lambda layer, op: op.batch_dims < 2 and _is_never_negative(layer, 1))),
    ("Gelu", 7): (2, _if(lambda _, op: op.approximation_mode == "ERF", "approximation_mode")),
    ("Interpolate", 11): (4, _interpolate),
    ("MaxPool", 14): (8, _ROUNDS_PLAINLY),
    ("MaxPool", 8): (1, _max_pool),
    ("MulticlassNms", 9): (8, _if(lambda layer, _: len(layer.source.inputs) == 2)),
    ("NonMaxSuppression", 9): (5, _if(_has_hard_suppression)),
    ("OneHot", 16): (
        1,
        _if(lambda _, op: op.negative_indices_mode != "normalize", "negative_indices_mode"),
    ),
    ("Pad", 12): (1, _if(lambda layer, _: _is_never_negative(layer, 1, 2))),
    ("PriorBox", 8): (
        1,
        _if(lambda _, op: op.min_max_aspect_ratios_order, "min_max_aspect_ratios_order"),
    ),
    ("Range", 4): (1, _if(_counts_in_its_input_type, "output_type")),
    ("ROIAlign", 9): (3, _if(lambda _, op: op.aligned_mode == "asymmetric", "aligned_mode")),
    ("ScatterElementsUpdate", 12): (3, _if(_scatters_plainly, "reduction", "use_init_val")),
    ("ScatterNDUpdate", 15): (4, _if(_scatters_plainly, "reduction")),
    ("ShapeOf", 3): (1, _shape_of),
    ("Slice", 8): (1, _slice),
    ("Softmax", 8): (1, _softmax),
    ("Squeeze", 15): (1, _if(_has_known_squeeze, "allow_axis_skip")),
    ("TopK", 11): (3, _if(lambda _, op: not op.stable, "stable")),
    ("TopK", 3): (1, _if(lambda _, op: op.index_element_type == "i32")),
}

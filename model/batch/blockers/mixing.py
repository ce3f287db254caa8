"""Layers that work across the samples, or that drop the axis which holds them."""

from __future__ import annotations

from ...core.dims import differ, format_shape
from ...core.dtypes import is_float
from ...edit.edits import Bypass, SetAttribute, SetAxes
from ...ops.checks import normalize_axes
from ...ops.math.linear import MatMul
from ...ops.math.reduction import CumSum, Reduce
from ...ops.math.sorting import TopK
from ...ops.movement.gather import Gather, GatherND
from ...ops.nn.activations import Softmax
from ...ops.nn.convolution import Filtering
from ...ops.nn.normalization import AlongAxes, Normalization
from ...ops.nn.pooling import Pooling
from ...ops.nn.recurrent import Recurrence
from ...problems import Problem, Undecided
from ..steps import FROM_AXIS_1, LOST, Blocker, Repair, Site, Step, try_infer
from ..tensors import Batched, Place

# Other ops may be told which sample is which by their other inputs, as GatherND is.
_MIXING = (
    Softmax | Reduce | CumSum | Normalization | TopK | MatMul | Filtering | Pooling | Recurrence
)
# Over one value, these give that value.
_IDEMPOTENT = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd")


def mixed_axes(site: Site) -> list[int]:
    try:
        return list(site.node.op.mixed_axes(*site.infos))
    except (Problem, Undecided):
        return []


def follow_mixing(site: Site) -> Step:
    """For a node whose result at one sample depends on the others."""
    op, (dims, place) = site.node.op, site.data
    if isinstance(op, Gather) and site.infos[1].is_constant:
        return _follow_pick(site)
    if isinstance(op, GatherND) and site.infos[1].is_constant and site.is_whole_layer:
        text = (
            f"its constant indices name the samples of {site.shown} that it reads, "
            "so a larger batch fails, or silently gets the values of those samples in every row"
        )
        return Step(None, Blocker("size", text, None, (1,)))
    # Integers that span the batch are mostly lengths and checks, not data.
    if not isinstance(op, _MIXING) or not is_float(site.infos[0].dtype):
        return LOST
    text = (
        f"it works across the samples of {site.shown}, "
        "so in a larger batch they silently change each other's results"
    )
    others = tuple(axis for axis in mixed_axes(site) if axis != place.axis)
    is_editable = dims[place.axis] == site.batch and site.is_whole_layer
    holders = (1,) if isinstance(op, Reduce | AlongAxes) and len(site.lowered.inputs) == 2 else ()
    repair, result = None, None
    if isinstance(op, Reduce) and is_editable:
        result = _reduced(site, op, others)
        repair = _set_axes(site, others) if result and (others or op.name in _IDEMPOTENT) else None
    elif isinstance(op, Softmax | Normalization | CumSum):
        result = site.inputs[0]
        wide = [axis for axis, dim in enumerate(dims) if axis != place.axis and dim != 1]
        if is_editable and holders and others:
            repair = _set_axes(site, others)
        elif not site.is_whole_layer and site.lowered.source.attributes.get("axis") == "0":
            # Until opset 13, ONNX's Softmax spans all the axes from `axis` on.
            repair = FROM_AXIS_1 if site.values[0].info.dims[0] == site.batch else None
        elif is_editable and len(wide) == 1 and "axis" in site.lowered.source.attributes:
            repair = Repair(
                f"Work along axis {wide[0]}, within each sample",
                lambda layer, _: [SetAttribute(layer, "axis", str(wide[0]))],
                keeps_numbers=False,
            )
    return Step(result and (result,), Blocker("mixing", text, repair, holders))


def follow_squeeze(site: Site) -> Step | None:
    """None for a Squeeze that leaves the batch alone."""
    (dims, place), infos = site.data, site.infos
    listed = normalize_axes(infos[1], len(dims), 1) if len(infos) > 1 else []
    if dims[place.axis] != site.batch or (
        listed and (place.axis not in listed or site.present > 1)
    ):
        return None
    is_decided = listed or all(dim == 1 or differ(dim, 1) for dim in dims)
    if not (site.is_whole_layer and is_decided):
        return LOST
    axes = tuple(a for a, dim in enumerate(dims) if dim == 1 and (a in listed or not listed))
    kept = [axis for axis in range(len(dims)) if axis not in axes]
    text = (
        f"it removes axis {place.axis} of {site.shown}, which holds the samples"
        if listed
        else f"without axes it removes the batch from {site.shown} exactly when that is 1"
    ) + ", so at another batch later layers fail or silently work on the wrong axes"
    is_dropped = site.present == 1
    if is_dropped and kept[0] != place.axis:
        return Step(None, Blocker("squeeze", text))
    place = Place(kept.index(place.axis))
    leaves_a_1 = len(kept) > 1 and dims[kept[1]] == 1
    if is_dropped and leaves_a_1 and site.wish == "elsewhere":
        axes = tuple(sorted((*axes, kept.pop(1))))
    elif is_dropped:
        guessed_at = site.position if leaves_a_1 else None
        place = place._replace(guessed_at=guessed_at, dropped_at=frozenset([site.position]))
    result = Batched(site.infos[0].with_shape(dims[axis] for axis in kept), place)
    repair = _set_axes(site, axes)._replace(keeps_numbers=True)
    return Step((result,), Blocker("squeeze", text, repair))


def _reduced(site: Site, op: Reduce, axes: tuple[int, ...]) -> Batched | None:
    dims, place = site.data
    if op.keep_dims:
        shape = (1 if axis in axes else dim for axis, dim in enumerate(dims))
        return Batched(site.infos[0].with_shape(shape), place)
    kept = [axis for axis in range(len(dims)) if axis not in axes]
    if kept[0] != place.axis or site.present > 1:
        return None
    dropped = Place(0, dropped_at=frozenset([site.position]))
    return Batched(site.infos[0].with_shape(dims[axis] for axis in kept), dropped)


def _set_axes(site: Site, axes: tuple[int, ...]) -> Repair:
    # With an open batch the mixing already is part of what the model computes.
    dims = site.lowered.inputs[0].shape
    is_single = dims is not None and dims[site.data[1].axis] == 1
    if not axes:
        return Repair("Remove the layer", lambda layer, _: [Bypass(layer)], is_single)
    title = f"Leave the batch out: use the axes {format_shape(axes)}"
    return Repair(title, lambda layer, _: [SetAxes(layer, axes)], is_single)


def _follow_pick(site: Site) -> Step:
    """A Gather that takes fixed samples, as x[0] does."""
    (dims, place), (data, picked, *_) = site.data, site.infos
    if not isinstance(try_infer(site.node.op, site.infos), tuple):
        return LOST
    text = (
        f"it takes only {format_shape(picked.numbers())} along the batch axis of {site.shown}, "
        "so the other samples of a larger batch are silently dropped"
    )
    is_all = site.present == 1 and dims[place.axis] == site.batch and len(picked.numbers()) == 1
    keeps_order = picked.rank == 1 or (picked.rank == 0 and place.axis == 0)
    if not (is_all and site.is_whole_layer and keeps_order):
        return Step(None, Blocker("size", text, None, (1,)))
    dropped_at = frozenset([site.position] if picked.rank == 0 else [])
    repair = Repair("Remove the layer, to keep every sample", lambda layer, _: [Bypass(layer)])
    result = Batched(data, place._replace(dropped_at=dropped_at))
    return Step((result,), Blocker("size", text, repair, (1,)))

"""Makes a model take another length or image size, or finds what stands in the way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...model.batch import BatchFlow
from ...model.batch.tensors import NAME
from ...model.core.dims import Dim, OpenDim, Shape, between, bounds, symbol
from ...model.core.dtypes import is_float
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.edit.edits import Edit, SetInputShape
from ...model.edit.resizing import with_fresh_dims
from ...model.problems import IrlensError
from ...model.sizes import Exactness, InputAxis, SizeBlocker, SizeFlow
from ...model.text import plural
from ...runtime.inputs.layouts import spatial_axes
from ..analyses.baked_sizes import open_axes

_MAX_NESTING = 4
# The sizes that a verification tries, as shares of the traced one. An image's keep its strides.
_TRIED_LENGTHS = (0.3, 1.5)
_TRIED_SIDES = (2, 1)
_USUAL_LENGTH, _USUAL_SIDE = 16, 224
_MULTIPLE_OF_STRIDES = 64 * 3 * 7


@dataclass
class Resized:
    after: Model
    changes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    obstacles: Sequence[SizeBlocker] = ()
    interpolated: Sequence[Layer] = ()
    """The tables that were stretched, which changes what the model has learned."""
    traced: dict[str, tuple[int, ...]] = field(default_factory=dict)
    tried: list[dict[str, tuple[int, ...]]] = field(default_factory=list)
    """The shapes, by input name, at which to verify the result."""


def with_sizes(model: Model, batch: BatchFlow, shapes: Mapping[int, Shape]) -> Resized:
    """`shapes` is keyed by the positions of inputs, and has their present batch."""
    shapes = _with_companions(model, shapes)
    axes = [axis for at, shape in shapes.items() for axis in _changing(model, at, shape, batch)]
    # A model that takes any batch must go on doing so, whatever its inputs say.
    is_free = isinstance(batch.declared, int) and not (batch.blockers or batch.unfollowed)
    free = {at: (axis, symbol(NAME, 1)) for at, axis in batch.input_axes.items() if is_free}
    keys = {at: model.top.layer(at).key for at in model.graph.inputs}
    base, flow, earlier = model, SizeFlow(model, axes, free), list[SizeBlocker]()
    for _ in range(_MAX_NESTING):
        if not flow.edits_in_bodies:
            break
        earlier += (each for each in flow.blockers if each.layer.view.owner)
        base = base.edited(flow.edits_in_bodies)
        assert all(base.top.layer(at).key == key for at, key in keys.items())
        flow = SizeFlow(base, axes, free)
    if flow.obstacles:
        return Resized(model, obstacles=flow.obstacles)
    result = Resized(model)
    shapes = {at: _bounded(model, at, shape, flow, result) for at, shape in shapes.items()}
    edits: list[Edit] = [SetInputShape(base.top.layer(at), shape) for at, shape in shapes.items()]
    result.after = with_fresh_dims(_edited(base, [*flow.edits, *edits], flow))
    blockers = [*earlier, *flow.blockers]
    result.changes += _describe(blockers)
    result.interpolated = [b.holder for b in blockers if b.exactness is Exactness.INTERPOLATED]
    result.traced, result.tried = plan_sizes(model, shapes, flow)
    return result


def plan_open_sizes(
    model: Model, batch: BatchFlow
) -> tuple[dict[str, tuple[int, ...]], list[dict[str, tuple[int, ...]]]]:
    """As `plan_sizes`, for a model whose inputs are open, but whose constants hold one size."""
    axes = open_axes(model, batch)
    flow = SizeFlow(model, axes)
    # Behind strides, the constants tell the size of a feature map. A run of the shapes gives the
    # stride, and so the size of the image.
    strided = SizeFlow(model, [each._replace(wanted=_MULTIPLE_OF_STRIDES) for each in axes])
    flow.traced = {
        each: flow.traced[each] or size for each, size in zip(axes, strided.traced.values())
    }
    shapes = {
        each.position: model.top.layer(each.position).lowered.outputs[0].dims for each in axes
    }
    return plan_sizes(model, shapes, flow)


def plan_sizes(
    model: Model, shapes: Mapping[int, Shape], flow: SizeFlow
) -> tuple[dict[str, tuple[int, ...]], list[dict[str, tuple[int, ...]]]]:
    """The shapes of the export, and those at which to try the inputs that now have `shapes`."""
    axes = {(each.position, each.axis): each for each in flow.traced}

    def size(position: int, axis: int, dim: Dim, turn: int | None) -> int:
        layer = model.top.layer(position)
        old, each = layer.lowered.outputs[0].dims[axis], axes.get((position, axis))
        spatial = spatial_axes(layer)
        usual = 1 if axis == 0 else _USUAL_SIDE if axis in spatial else _USUAL_LENGTH
        alike = (n for other, n in flow.traced.items() if each and n and other[1:] == each[1:])
        traced = (
            (each and flow.traced[each])
            or next(alike, None)
            or (old if isinstance(old, int) else usual)
        )
        if not each and isinstance(old, OpenDim):
            # The original takes the new size too, so the two can be compared there.
            return _within(_within(traced, old), dim)
        if turn is None:
            return traced
        if axis in spatial:
            share = _TRIED_SIDES[(turn + spatial.index(axis)) % 2]
        else:
            share = _TRIED_LENGTHS[turn] if each else 1
        limit = min((n for n, _ in flow.limits.values()), default=None) if each else None
        return _within(min(max(round(traced * share), 2), limit or traced * 2), dim)

    def planned(turn: int | None) -> dict[str, tuple[int, ...]]:
        return {
            model.top.layer(at).name: tuple(size(at, a, dim, turn) for a, dim in enumerate(shape))
            for at, shape in shapes.items()
        }

    traced, first, second = map(planned, (None, 0, 1))
    return traced, [first] if second in (first, traced) else [first, second]


def _within(size: int, dim: Dim) -> int:
    low, high = bounds(dim)
    return int(min(max(size, low), high))


def _with_companions(model: Model, shapes: Mapping[int, Shape]) -> dict[int, Shape]:
    """A mask and the types of tokens have the shape of the ids, and go with them."""
    infos = {layer.position: layer.lowered.outputs[0] for layer in model.inputs}
    found = dict(shapes)
    for at, info in infos.items():
        alike = (named for named in shapes if infos[named].static_shape == info.static_shape)
        named = next(alike, None)
        is_tokens = info.static_shape and not is_float(info.dtype)
        if named is not None and is_tokens and not is_float(infos[named].dtype):
            found.setdefault(at, shapes[named])
    return found


def _changing(model: Model, position: int, shape: Shape, batch: BatchFlow) -> list[InputAxis]:
    """The axes with a fixed size that changes. An image's sides count together."""
    layer = model.top.layer(position)
    old, spatial = layer.lowered.outputs[0].shape or (), spatial_axes(layer)
    axes = {axis for axis, dim in enumerate(old) if dim != shape[axis]}
    axes |= set() if axes.isdisjoint(spatial) else set(spatial)
    return [
        InputAxis(
            position, axis, size, wanted if isinstance(wanted, int) else None, axis in spatial
        )
        for axis, (size, wanted) in enumerate(zip(old, shape))
        if axis in axes and isinstance(size, int) and axis != batch.input_axes.get(position)
    ]


def _bounded(model: Model, position: int, shape: Shape, flow: SizeFlow, result: Resized) -> Shape:
    """With the limits that tables set, also through an input that had the same size."""
    layer, dims = model.top.layer(position), list(shape)
    for each in (each for each in flow.traced if each.position == position):
        alike = (limit for axis, limit in flow.limits.items() if axis[1:] == each[1:])
        limit, table = min(alike, key=lambda pair: pair[0], default=(None, None))
        low, high = bounds(dims[each.axis])
        if limit is not None and table is not None and high > limit:
            if high != float("inf") or low > limit:
                raise IrlensError(
                    f"axis {each.axis} of '{layer.name}' can be at most {limit}, found "
                    f"{dims[each.axis]}: {table.label} holds no more positions. Export the model "
                    "again with a longer input"
                )
            dims[each.axis] = between(max(low, 1), limit)
            remark = f"{table.label} holds {limit} positions, so that is the longest input."
            result.remarks += [remark] if remark not in result.remarks else []
        if isinstance(dim := dims[each.axis], OpenDim):
            dims[each.axis] = symbol(_name_of(each, len(dims), flow), int(dim.low), dim.high)
    return tuple(dims)


def _name_of(axis: InputAxis, rank: int, flow: SizeFlow) -> str:
    """For formats that name open dims. Inputs that had the same size get the same name."""
    kinds = list(
        dict.fromkeys((a.axis, a.traced) for a in flow.traced if a.is_spatial == axis.is_spatial)
    )
    number = kinds.index((axis.axis, axis.traced))
    if axis.is_spatial and rank == 4 and number < 2:
        return ("height", "width")[number]
    return ("size" if axis.is_spatial else "length") + (f"_{number + 1}" if number else "")


def _edited(model: Model, edits: Sequence[Edit], flow: SizeFlow) -> Model:
    try:
        return model.edited(edits)
    except IrlensError as error:
        names = ", ".join(each.layer.label for each in flow.blockers[:1]) or "the input"
        raise IrlensError(f"cannot give {names} another size: {error}") from None


def _describe(blockers: Sequence[SizeBlocker]) -> list[str]:
    verbs = {
        Exactness.COMPUTED: "Take the size from the input",
        Exactness.SLICED: "Cut the table to the length of the input",
        Exactness.INTERPOLATED: "Interpolate the table to the size of the image (bicubic)",
    }
    lines = []
    for exactness, verb in verbs.items():
        layers = list(dict.fromkeys(each.layer for each in blockers if each.exactness is exactness))
        if layers:
            more = f", here and in {plural(len(layers) - 1, 'more layer')}" if layers[1:] else ""
            lines.append(f"{layers[0].name}: {verb}{more}")
    return lines

"""Layers that pick or replace elements by their position."""

from __future__ import annotations

from collections.abc import Sequence

from .....core.attributes import Ints, parse_attribute
from .....core.dims import Dim, OpenDim, format_shape, less
from .....core.graph import Value
from .....inference.builder import Builder
from .....limits import MAX_RANK
from .....ops.checks import expect_rank, normalize_axis
from .....problems import AttributeProblem, ShapeProblem
from ..base import LegacyLayer, assumed_shape, declared_shape, layer_type
from ..values import integers, output_type, reshaped, sizes_of, sliced, unified

_TO_THE_END = 2**31 - 1


@layer_type("Crop")
class Crop(LegacyLayer):
    axis: Ints = ()
    offset: Ints = ()
    dim: Ints = ()
    crop_begin: Ints = ()
    crop_end: Ints = ()

    def lower(self, b: Builder, data: Value, reference: Value | None = None) -> Value:
        crop = self._with_children(b)
        if not crop.axis:
            raise AttributeProblem(
                "the attribute 'axis' is missing", attribute="axis", advice="List the axes to cut."
            )
        axes = [normalize_axis(axis, data.rank, attribute="axis") for axis in crop.axis]
        if reference is not None:
            return crop._like(b, data, reference, axes)
        starts = crop._per_axis("crop_begin" if crop.crop_begin else "offset", axes)
        if crop.crop_end:
            ends = crop._per_axis("crop_end", axes)
            for axis, start, end in zip(axes, starts, ends):
                _check_inside(data, axis, start + end + 1, "crop_end")
            stops = [-end or _TO_THE_END for end in ends]
        else:
            sizes = crop._per_axis("dim", axes) if crop.dim else [assumed_shape(b)[a] for a in axes]
            stops = [start + size for start, size in zip(starts, sizes)]
            for axis, stop in zip(axes, stops):
                _check_inside(data, axis, stop, "dim" if crop.dim else "offset")
        return sliced(b, data, dict(zip(axes, zip(starts, stops))))

    def _with_children(self, b: Builder) -> Crop:
        """IR v2 has a <crop> element for each axis."""
        children = [child.attributes for child in b.layer.records.get("data", ())]
        return self.replace(
            **{
                name: [parse_attribute(name, child[name], int) for child in children]
                for name in ("axis", "offset", "dim")
                if children and all(name in child for child in children)
            }
        )

    def _per_axis(self, name: str, axes: list[int]) -> Ints:
        values: Ints = getattr(self, name)
        if len(values) != len(axes) or min(values) < 0:
            raise AttributeProblem(
                f"expected a value of 0 or more in '{name}' for each of the {len(axes)} axes, "
                f"found {','.join(map(str, values)) or 'none'}",
                attribute=name,
            )
        return values

    def _like(self, b: Builder, data: Value, reference: Value, axes: list[int]) -> Value:
        expect_rank(reference.info, data.rank, "a reference", 1)
        later = slice(axes[0] + 1, None)
        # As in Caffe, one axis may stand for all from it on, and one offset for all axes.
        if len(axes) == 1 and (declared_shape(b) or ())[later] == reference.dims[later]:
            axes = list(range(axes[0], data.rank))
        offsets = self.offset * len(axes) if len(self.offset) == 1 else self.offset
        starts = self.replace(offset=offsets)._per_axis("offset", axes)
        return cropped_like(b, data, reference, axes, starts)


def cropped_like(
    b: Builder, data: Value, reference: Value, axes: Sequence[int], starts: Ints
) -> Value:
    """The part of `data` from `starts` on that is as large as `reference` along `axes`."""
    stops = [start + reference.dims[axis] for axis, start in zip(axes, starts)]
    for axis, stop in zip(axes, stops):
        _check_inside(data, axis, stop, "offset")
    if any(isinstance(stop, OpenDim) for stop in stops):
        end = b.op("Add", sizes_of(b, reference, axes), b.constant(starts))
    else:
        end = b.constant(stops)
    steps = b.constant([1] * len(axes))
    return b.op("Slice", data, b.constant(starts), end, steps, b.constant(axes))


def _check_inside(data: Value, axis: int, needed: Dim, attribute: str) -> None:
    if less(data.dims[axis], needed):
        raise ShapeProblem(
            f"expected a crop within the {data.dims[axis]} elements along axis {axis} of "
            f"{format_shape(data.dims)}, found one that needs {needed}",
            attribute=attribute,
        )


@layer_type("StridedSlice")
class StridedSlice(LegacyLayer):
    begin_mask: Ints = ()
    end_mask: Ints = ()
    ellipsis_mask: Ints = ()
    new_axis_mask: Ints = ()
    shrink_axis_mask: Ints = ()

    def lower(
        self,
        b: Builder,
        data: Value,
        begin: Value | None = None,
        end: Value | None = None,
        strides: Value | None = None,
    ) -> Value:
        length = begin.dims[0] if begin and begin.rank else None
        count = length if isinstance(length, int) else data.rank
        if count > 2 * MAX_RANK:
            raise ShapeProblem(f"expected one start for each axis, found {count:,}", input=1)
        masks = {name: (getattr(self, name) + (0,) * count)[:count] for name in self.fields()}
        # Here 1 means that the bound is used; in the core op, that it is ignored.
        for name, bound in (("begin_mask", begin), ("end_mask", end)):
            used = (getattr(self, name) + (1,) * count)[:count]
            masks[name] = tuple(int(bound is None or not bit) for bit in used)
        bounds = [
            integers(b, bound) if bound else b.constant([default] * count)
            for bound, default in ((begin, 0), (end, 0), (strides, 1))
        ]
        return b.op("StridedSlice", data, *unified(b, bounds), **masks)


@layer_type("Gather")
class Gather(LegacyLayer):
    axis: int = 0

    def lower(self, b: Builder, data: Value, indices: Value) -> Value:
        axis = normalize_axis(self.axis, data.rank, attribute="axis")
        indices = integers(b, indices)
        # A scalar index was often declared as [1]; the output's rank gives it away.
        if indices.info.shape == (1,) and 0 < len(declared_shape(b) or ()) == data.rank - 1:
            indices = reshaped(b, indices, ())
        return b.op("Gather", data, indices, b.constant(axis))


@layer_type("GatherTree")
class GatherTree(LegacyLayer):
    def lower(
        self, b: Builder, steps: Value, parents: Value, lengths: Value, end_token: Value
    ) -> Value:
        *inputs, end_token = unified(b, b.inputs)
        return b.op("GatherTree", *inputs, reshaped(b, end_token, ()))


@layer_type("ScatterUpdate")
class ScatterUpdate(LegacyLayer):
    """With the axis as an attribute, it is what is now called ScatterElementsUpdate."""

    axis: int = 0

    def lower(
        self, b: Builder, data: Value, indices: Value, updates: Value, axis: Value | None = None
    ) -> Value:
        op = type(self).__name__ if axis else "ScatterElementsUpdate"
        axis = axis or b.constant(normalize_axis(self.axis, data.rank, attribute="axis"))
        data, updates = unified(b, [data, updates])
        return b.op(op, data, integers(b, indices), updates, integers(b, axis))


@layer_type("ScatterElementsUpdate")
class ScatterElementsUpdate(ScatterUpdate):
    pass


@layer_type("ReverseSequence")
class ReverseSequence(LegacyLayer):
    seq_axis: int = 1
    batch_axis: int = 0

    def lower(self, b: Builder, data: Value, lengths: Value) -> Value:
        axes = {"seq_axis": self.seq_axis, "batch_axis": self.batch_axis}
        return b.op("ReverseSequence", data, integers(b, lengths), **axes)


@layer_type("OneHot")
class OneHot(LegacyLayer):
    depth: int
    on_value: float = 1
    off_value: float = 0
    axis: int = -1

    def lower(self, b: Builder, indices: Value) -> Value:
        values = (b.constant(value, output_type(b)) for value in (self.on_value, self.off_value))
        inputs = (integers(b, indices), b.constant(self.depth), *values)
        return b.op("OneHot", *inputs, opset=1, axis=self.axis)

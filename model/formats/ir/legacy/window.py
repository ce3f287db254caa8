"""The sliding window of convolutions and pooling, in each of its three spellings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ....core.attributes import Attributed, Ints, parse_attribute
from ....core.dims import format_shape
from ....core.graph import Value
from ....inference.builder import Builder
from ....problems import AttributeProblem, ShapeProblem
from .base import declared_shape

SCALAR_NAMES = {
    "kernel": ("kernel-y", "kernel-x"),
    "strides": ("stride-y", "stride-x"),
    "dilations": ("dilation-y", "dilation-x"),
    "pads_begin": ("pad-y", "pad-x"),
    "pads_end": ("pad-b", "pad-r"),
}
_CAFFE_NAMES = {
    "kernel": ("kernel_size", "kernel_h", "kernel_w"),
    "strides": ("stride", "stride_h", "stride_w"),
    "pads_begin": ("pad", "pad_h", "pad_w"),
}


class Padding(Attributed):
    auto_pad: Literal["explicit", "notset", "valid", "same_upper", "same_lower"] = "explicit"


class Window(NamedTuple):
    kernel: Ints
    strides: Ints
    dilations: Ints
    pads_begin: Ints
    pads_end: Ints
    auto_pad: str
    kernel_names: Sequence[str]
    """The attribute that gives the kernel's size along each axis."""
    states_end_pads: bool
    """False where the file leaves the end pads to default to the begin pads."""

    @staticmethod
    def read(attributes: Mapping[str, str], data: Value, *, is_pooling: bool = False) -> Window:
        names: Sequence[str]
        if attributes.get("kernel", "").strip():
            found = _read_lists(attributes, data)
            names = ["kernel"] * len(found["kernel"])
        elif "kernel-x" in attributes or "kernel-y" in attributes:
            found, names = _read_scalars(attributes), SCALAR_NAMES["kernel"]
        elif is_pooling and not attributes.keys().isdisjoint(_CAFFE_NAMES["kernel"]):
            found = _read_caffe(attributes)
            names = [n if n in attributes else "kernel_size" for n in _CAFFE_NAMES["kernel"][1:]]
        else:
            raise _missing("kernel")
        count = len(names)
        if data.rank != count + 2:
            raise ShapeProblem(
                f"expected an input of rank {count + 2} for its {count}-D kernel, "
                f"found {format_shape(data.dims)}",
                input=0,
            )
        ones, zeros = (1,) * count, (0,) * count
        auto_pad = Padding.parse(attributes).auto_pad.replace("notset", "explicit")
        begin = found.get("pads_begin", zeros)
        return Window(
            found["kernel"],
            found.get("strides", ones),
            ones if is_pooling else found.get("dilations", ones),
            begin if auto_pad == "explicit" else zeros,
            found.get("pads_end", begin) if auto_pad == "explicit" else zeros,
            auto_pad,
            names,
            "pads_end" in found,
        )

    @property
    def extents(self) -> Ints:
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations))

    def attributes(self) -> dict[str, Any]:
        """What every core op with a window takes."""
        names = ("strides", "pads_begin", "pads_end", "auto_pad")
        return {name: getattr(self, name) for name in names}

    def explicit(self, sizes: Sequence[int]) -> Window:
        """The same window over an input of these sizes, with the automatic pads written out."""
        if not self.auto_pad.startswith("same"):
            return self._replace(auto_pad="explicit")
        totals = [
            max(extent - (size % stride or stride), 0)
            for size, extent, stride in zip(sizes, self.extents, self.strides)
        ]
        begin = tuple((total + (self.auto_pad == "same_lower")) // 2 for total in totals)
        end = tuple(total - first for total, first in zip(totals, begin))
        return self._replace(pads_begin=begin, pads_end=end, auto_pad="explicit")

    def slack(self, sizes: Sequence[int]) -> Ints:
        """How far the window can move along each padded axis."""
        padded = self.explicit(sizes)
        parts = zip(sizes, padded.pads_begin, padded.pads_end, self.extents)
        return tuple(size + begin + end - extent for size, begin, end, extent in parts)

    def output_sizes(self, sizes: Sequence[int]) -> Ints:
        """The number of whole windows along each axis."""
        return tuple(room // stride + 1 for room, stride in zip(self.slack(sizes), self.strides))

    def as_declared(self, b: Builder, data: Value) -> Window:
        """The window with the end pads that the declared dims imply, as the engine took them."""
        sizes, declared = spatial_sizes(data), (declared_shape(b) or ())[2:]
        if sizes is None or self.output_sizes(sizes) == declared:
            return self
        if self.auto_pad == "explicit" and not self.states_end_pads:
            # Before end pads could be written, TensorFlow's SAME showed only in the dims.
            same = self._replace(auto_pad="same_upper").explicit(sizes)
            if same.pads_begin == self.pads_begin and same.output_sizes(sizes) == declared:
                return same
        rounded_down = tuple(size // stride for size, stride in zip(sizes, self.strides))
        if self.auto_pad == "same_lower" and declared == rounded_down:
            padded = self.explicit(sizes)
            # One cell less at the end loses the last window.
            ends = zip(padded.pads_end, self.slack(sizes), sizes, self.strides)
            return padded._replace(
                pads_end=tuple(
                    end - room % stride - 1 if size % stride else end
                    for end, room, size, stride in ends
                )
            )
        return self

    def check_fit(self, data: Value) -> None:
        sizes = spatial_sizes(data)
        for axis, room in enumerate(self.slack(sizes) if sizes else ()):
            if room < 0:
                extent = self.extents[axis]
                raise ShapeProblem(
                    f"expected a kernel that spans at most {extent + room} along axis {axis + 2} "
                    f"of the padded input {format_shape(data.dims)}, found one that spans {extent}",
                    attribute=self.kernel_names[axis],
                )


def spatial_sizes(data: Value) -> Ints | None:
    return data.info.with_shape(data.dims[2:]).static_shape


def _read_lists(attributes: Mapping[str, str], data: Value) -> dict[str, Ints]:
    found = {name: parse_attribute(name, attributes.get(name, ""), Ints) for name in SCALAR_NAMES}
    # The input is only to blame if the lists agree with each other.
    lengths = {len(values) for values in found.values() if values}
    count = lengths.pop() if len(lengths) == 1 else data.rank - 2
    for name, values in found.items():
        if values and len(values) != count:
            raise AttributeProblem(
                f"expected {count} values in '{name}', one for each spatial axis of "
                f"{format_shape(data.dims)}, found {len(values)}",
                attribute=name,
            )
        for value in values:
            _check_range(name, value, name)
    return {name: values for name, values in found.items() if values}


def _read_scalars(attributes: Mapping[str, str]) -> dict[str, Ints]:
    found: dict[str, Ints] = {}
    for field, names in SCALAR_NAMES.items():
        if field == "pads_end" and attributes.keys().isdisjoint(names):
            continue
        values = []
        for axis, name in enumerate(names):
            if field == "kernel" and name not in attributes:
                raise _missing(name)
            default = found["pads_begin"][axis] if field == "pads_end" else _least(field)
            value = parse_attribute(name, attributes.get(name, str(default)), int)
            # In this spelling, the engine reads a stride of 0 as 1.
            values.append(_check_range(field, value or int(field == "strides"), name))
        found[field] = tuple(values)
    return found


def _read_caffe(attributes: Mapping[str, str]) -> dict[str, Ints]:
    found: dict[str, Ints] = {"pads_end": (0, 0)}
    for field, (both, *names) in _CAFFE_NAMES.items():
        shared = parse_attribute(both, attributes.get(both, str(int(field == "strides"))), int)
        own = [parse_attribute(name, attributes.get(name, "0"), int) for name in names]
        found[field] = tuple(
            _check_range(field, value or shared, name if value else both)
            for name, value in zip(names, own)
        )
    return found


def _least(field: str) -> int:
    return 0 if field.startswith("pads") else 1


def _check_range(field: str, value: int, name: str) -> int:
    if value < _least(field):
        raise AttributeProblem(
            f"expected {_least(field)} or more in '{name}', found {value}", attribute=name
        )
    return value


def _missing(name: str) -> AttributeProblem:
    return AttributeProblem(
        f"the attribute '{name}' is missing", attribute=name, advice="Add the kernel's size."
    )

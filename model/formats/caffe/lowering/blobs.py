"""A layer's learned numbers. Its shapes are inferred whether or not the .caffemodel has them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.attributes import parse_attribute
from ....core.dims import Shape, format_shape, product
from ....core.dtypes import Array
from ....core.graph import Value
from ....core.tensor import TensorInfo
from ....inference.builder import Builder
from ....ops.data.boundary import AbsentConstant
from ....problems import Part, Undecided
from ...ir.legacy.values import channel_count, channel_shape
from ..caffemodel import CaffeModel, SavedBlob

OWNER = "param.owner"
"""The attribute that names the earlier layer whose blobs a layer shares."""
_MAX_BILINEAR_KERNEL = 256


class Learned(NamedTuple):
    """A blob that a layer needs."""

    role: str
    shape: Shape
    """As Caffe saves it."""
    view: Shape | None = None
    """The shape in which the core op takes it, if that is another."""
    filler: str = "filler"
    """The message that gives its start values."""


def learned(b: Builder, *wanted: Learned) -> list[Value]:
    """All the blobs of the layer, in Caffe's order."""
    views = [_static(each.shape if each.view is None else each.view) for each in wanted]
    file = CaffeModel.of(b.weights)
    saved = _saved(b)
    if saved is None and file.index.fault:
        cause, reason = "file", file.index.fault
    elif saved is None:
        starts = [_start_values(b, each, view) for each, view in zip(wanted, views)]
        if all(start is not None for start in starts):
            return [
                b.op("Broadcast", b.constant(start, "f32"), b.constant(view))
                for start, view in zip(starts, views)
            ]
        cause, reason = "layer", f"{file.name} has no weights for a layer of this name"
    elif misfit := _misfit(wanted, saved, file.name):
        cause, reason = "shape", misfit
    else:
        stored = (b.stored(blob.data, view, Part(), exact=True) for blob, view in zip(saved, views))
        return [b.cast(value, "f32") for value in stored]
    return [
        b.add(AbsentConstant(element_type="f32", shape=view, cause=cause, reason=reason))[0]
        for view in views
    ]


def weights_and_biases(
    b: Builder, shape: Shape, bias_view: Shape, has_biases: bool, view: Shape | None = None
) -> tuple[Value, Value | None]:
    """The blobs of a convolution or a dense layer. `shape` and `view` are the weights'."""
    wanted = [Learned("weights", shape, view, "weight_filler")]
    if has_biases:
        wanted.append(Learned("biases", (product(bias_view),), bias_view, "bias_filler"))
    weights, *biases = learned(b, *wanted)
    return weights, biases[0] if biases else None


def plus(b: Builder, result: Value, biases: Value | None) -> Value:
    return result if biases is None else b.op("Add", result, biases)


def per_channel(
    b: Builder, role: str, data: Value, is_shared: bool, filler: str = "filler"
) -> Value:
    count = 1 if is_shared else channel_count(data)
    return learned(b, Learned(role, (count,), channel_shape(data, count), filler))[0]


def saved_count(b: Builder) -> int:
    return len(_saved(b) or ())


def _saved(b: Builder) -> Sequence[SavedBlob] | None:
    layers = CaffeModel.of(b.weights).index.layers
    return layers.get(b.layer.name) or layers.get(b.layer.attributes.get(OWNER, b.layer.name))


def _static(shape: Shape) -> tuple[int, ...]:
    static = TensorInfo(None, shape).static_shape
    if static is None:
        raise Undecided
    return static


def _misfit(wanted: Sequence[Learned], saved: Sequence[SavedBlob], file: str) -> str | None:
    if len(wanted) != len(saved):
        roles = ", ".join(each.role for each in wanted)
        noun = "blob" if len(wanted) == 1 else "blobs"
        return f"expected {len(wanted)} {noun} ({roles}) in {file}, found {len(saved)}"
    for each, blob in zip(wanted, saved):
        # Old files pad every shape to four dims.
        if [dim for dim in each.shape if dim != 1] != [dim for dim in blob.shape if dim != 1]:
            expected, found = format_shape(each.shape), format_shape(blob.shape)
            return f"expected {each.role} of shape {expected} in {file}, found {found}"
    return None


def _start_values(b: Builder, blob: Learned, view: tuple[int, ...]) -> Array | None:
    """What Caffe repeats over a new blob, where the file sets that to fixed numbers on purpose."""
    attributes = b.layer.attributes
    kind = attributes.get(f"{blob.filler}.type", "constant")
    name = f"{blob.filler}.value"
    if kind == "bilinear" and len(view) > 3 and view[-1] == view[-2] <= _MAX_BILINEAR_KERNEL:
        factor = (view[-1] + 1) // 2
        ramp = 1 - abs(np.arange(view[-1]) - (view[-1] - 1) / 2) / factor
        return np.outer(ramp, ramp)
    if kind == "constant" and (name in attributes or blob.filler == "bias_filler"):
        return np.array(parse_attribute(name, attributes.get(name, "0"), float))
    return None

"""Where data enters a network: inputs, with their <pre-process> means, and constants."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from ....core.attributes import parse_attribute
from ....core.dims import differ
from ....core.graph import Value
from ....core.source import Blob, Scope
from ....inference.builder import Builder
from ....problems import AttributeProblem, Part, PortProblem, ShapeProblem, Undecided
from ..syntax.elements import element_type
from .base import LegacyLayer, blob, declared_shape, layer_type
from .values import channel_count, channel_shape, floats, output_type


@layer_type("Input")
class Input(LegacyLayer):
    def lower(self, b: Builder) -> Value:
        shape, dtype = _own_shape(b), output_type(b)
        if b.supplied:
            shape, dtype = b.supplied.shape, b.supplied.dtype or dtype
        return b.op("Parameter", shape=shape, element_type=dtype)


@layer_type("Const")
class Const(LegacyLayer):
    def lower(self, b: Builder) -> Value:
        shape = _own_shape(b)
        if shape is None:
            raise Undecided
        # The engine takes the only blob, whatever it is called.
        name = "custom" if "custom" in b.layer.blobs else next(iter(b.layer.blobs), "custom")
        return blob(b, name, shape)


def _own_shape(b: Builder) -> tuple[int, ...] | None:
    if not b.layer.outputs:
        raise PortProblem("expected 1 output port, found 0")
    return declared_shape(b)


class _Mean(NamedTuple):
    """One <channel>, as written: what is wrong with it is reported on the input's layer."""

    channel: str
    value: str | None
    offset: str
    size: str


class PreProcess(NamedTuple):
    """The means that the engine subtracts from one input. The CPU never applied <scale>."""

    layer_name: str
    means: tuple[_Mean, ...]
    dtype: str | None

    @staticmethod
    def read(root: Element, scope: Scope) -> PreProcess | None:
        element = root.find("pre-process")
        if element is None:
            return None
        means = tuple(
            _Mean(channel.get("id", ""), m.get("value"), m.get("offset", "0"), m.get("size", "0"))
            for channel in element.iterfind("channel")
            if (m := channel.find("mean")) is not None
        )
        name = element.get("reference-layer-name") or _default_input(scope)
        dtype = element_type(element.get("mean-precision"))
        return PreProcess(name, means, dtype) if means else None

    def apply(self, b: Builder, data: Value) -> Value:
        means = self._in_channel_order(data)
        if all(mean.value is not None for mean in means):
            values = [parse_attribute("mean value", mean.value or "", float) for mean in means]
            mean = b.constant(np.reshape(values, channel_shape(data, len(values))), "f32")
        else:
            mean = self._mean_image(b, means)
        return b.op("Subtract", floats(b, data), mean)

    def _in_channel_order(self, data: Value) -> list[_Mean]:
        by_channel, channel = dict[int, _Mean](), -1
        for mean in self.means:
            channel = parse_attribute("channel id", mean.channel or str(channel + 1), int)
            by_channel[channel] = mean
        found = sorted(by_channel)
        if differ(channel_count(data), len(found)) or found != list(range(len(found))):
            raise ShapeProblem(
                f"expected a mean in <pre-process> for each of its {channel_count(data)} "
                f"channels, found means for the channels {','.join(map(str, found))}"
            )
        return [by_channel[channel] for channel in found]

    def _mean_image(self, b: Builder, means: list[_Mean]) -> Value:
        planes = [
            Blob(
                parse_attribute("mean offset", mean.offset, int),
                parse_attribute("mean size", mean.size, int),
                self.dtype,
            )
            for mean in means
        ]
        if any(plane.offset < 0 for plane in planes):
            raise AttributeProblem("expected no negative offset in <pre-process>, found one")
        size = (declared_shape(b) or ())[2:]
        if all(one.offset + one.size == two.offset for one, two in pairwise(planes)):
            whole = planes[0]._replace(size=sum(plane.size for plane in planes))
            return floats(b, b.stored(whole, (1, len(planes), *size), Part(), exact=True))
        parts = [b.stored(plane, (1, 1, *size), Part(), exact=True) for plane in planes]
        return floats(b, b.op("Concat", *parts, axis=1))


def _default_input(scope: Scope) -> str:
    """The first image among the inputs, in name order; else the first input."""
    inputs = [
        (len(layer.outputs[0].declared.shape or ()) != 4, layer.name)
        for layer in scope.layers
        if layer.type.lower() == "input" and layer.outputs
    ]
    return min(inputs)[1] if inputs else ""

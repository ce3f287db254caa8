"""The weights and biases of convolutions and dense layers: blobs, or inputs since IR v6."""

from __future__ import annotations

import math
from typing import NamedTuple

from ....core.attributes import Ints
from ....core.dims import differ, format_shape, product
from ....core.graph import Value
from ....inference.builder import Builder
from ....problems import BlobProblem, Part, Problem, ShapeProblem, Undecided
from .base import blob, blob_length, declared_shape
from .values import channel_blob, channel_count, channel_shape, floats, reshaped


class Filters(NamedTuple):
    """The numbers that decide how many weights a layer has."""

    inputs: int
    outputs: int
    outputs_attribute: str
    kernel: Ints = ()
    """Empty for a dense layer."""
    groups: int = 1

    @property
    def length(self) -> int:
        return self.inputs * self.outputs * math.prod(self.kernel) // self.groups

    def read(self, b: Builder, shape: Ints, given: Value | None) -> Value:
        """The weights in the shape that the core op takes."""
        if given is not None:
            found = product(given.dims)
            if isinstance(found, int) and found != self.length:
                raise self._blame(b, found) or ShapeProblem(self._misfit(found), input=given.slot)
            return reshaped(b, floats(b, given), shape)
        try:
            return floats(b, blob(b, "weights", shape))
        except BlobProblem as problem:
            found = blob_length(b, "weights")
            if found is None:
                raise
            raise self._blame(b, found) or BlobProblem(
                self._misfit(found), part=Part("blob", "weights"), sizes=problem.sizes
            ) from None

    def _blame(self, b: Builder, found: int) -> Problem | None:
        """Where the ports fit the weights, it is the attribute or the input that has changed."""
        outputs = (declared_shape(b) or ())[1:2]
        if outputs and self._replace(outputs=outputs[0]).length == found:
            return ShapeProblem(self._misfit(found), attribute=self.outputs_attribute)
        stated = (b.layer.inputs[0].declared.static_shape or ())[1:]
        inputs = math.prod(stated[:1] if self.kernel else stated)
        if self._replace(inputs=inputs).length == found:
            return ShapeProblem(self._misfit(found), input=0)
        return None

    def _misfit(self, found: int) -> str:
        ins, outs = ("input channels", "output channels") if self.kernel else ("inputs", "outputs")
        needs = f"{self.inputs} {ins} and {self.outputs} {outs}"
        if self.groups > 1:
            needs += f" in {self.groups} groups"
        fits = [
            f"{size * found // self.length} {noun}"
            for size, noun in ((self.inputs, ins), (self.outputs, outs))
            if size * found % (self.length * self.groups) == 0
        ]
        if self.kernel:
            needs += f" with a {'x'.join(map(str, self.kernel))} kernel"
            cells = math.prod(self.kernel) * found / self.length
            side = round(cells ** (1 / len(self.kernel)))
            if side ** len(self.kernel) == cells:
                fits.append(f"a {'x'.join([str(side)] * len(self.kernel))} kernel")
        hint = f", which would fit {' or '.join(fits)}" if fits else ""
        return f"expected {self.length:,} weights for {needs}, found {found:,}{hint}"


def input_size(b: Builder, axes: slice) -> int:
    """The product of input dims that the weights fix. If it is open, the port's dims give it."""
    for shape in (b.inputs[0].dims, b.layer.inputs[0].declared.dims):
        if isinstance(size := product(shape[axes]), int):
            return size
    raise Undecided


def add_biases(b: Builder, result: Value, given: Value | None) -> Value:
    if given is None:
        has_biases = "biases" in b.layer.blobs
        return b.op("Add", result, channel_blob(b, "biases", result)) if has_biases else result
    channels = channel_count(result)
    if differ(product(given.dims), channels):
        raise ShapeProblem(
            f"expected {channels} biases, one for each output channel, "
            f"found {format_shape(given.dims)}",
            input=given.slot,
        )
    biases = floats(b, given)
    if result.rank > 2 or biases.rank != 1:
        biases = reshaped(b, biases, channel_shape(result, channels))
    return b.op("Add", result, biases)

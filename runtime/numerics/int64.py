"""Simulates what OpenVINO's CPU plugin does with 64-bit integers: it computes in 32 bits.

It folds constants first, in 64 bits, and clamps those that are left. Inputs and results wrap.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...model.core.dtypes import Array, is_float
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.ops.data.boundary import Parameter, Result
from ...model.ops.data.state import ReadValue
from ..backends.backend import Adjuster
from ..formatting import format_error

MIN_I32, MAX_I32 = -(2**31), 2**31 - 1
WIDE_TYPES = ("i64", "u64")
LIMIT = "OpenVINO's CPU plugin computes int64 in 32 bits"
ADVICE = "Keep the values below 2^31: in a hash, take the modulus before the product."
# The ends of int64, give or take one, say "as far as possible", and do so when clamped too.
_ENDLESS = range(2**63 - 2, 2**63 + 1)


def is_too_wide(number: int) -> bool:
    return not (MIN_I32 <= number <= MAX_I32 or abs(number) in _ENDLESS)


def widest(array: Array) -> int:
    """The furthest value that does not fit 32 bits; 0 if there is none."""
    if array.dtype.kind not in "iu" or array.itemsize < 8 or not array.size:
        return 0
    if array.min() >= MIN_I32 and array.max() <= MAX_I32:
        return 0
    values = np.unique(array)
    ends = [*values[:4].tolist(), *values[-4:].tolist()]
    return max(filter(is_too_wide, ends), key=abs, default=0)


def describe_overflow(peak: int, error: float) -> str:
    outcome = "the run fails" if math.isinf(error) else f"an output is {format_error(error)} off"
    return f"its values reach {peak:,}, and {LIMIT}. With that simulated, {outcome}. {ADVICE}"


class Int32Arithmetic(Adjuster):
    def __init__(self, model: Model) -> None:
        graph = model.graph
        self._varying = graph.downstream([*graph.inputs, *graph.positions_of(ReadValue)])
        self.spoiled: dict[Layer, int] = {}
        """The layers whose values were changed, in the order of the run, each with the widest."""

    def is_folded(self, layer: Layer) -> bool:
        is_known = all(info.is_constant for info in layer.lowered.outputs)
        is_fixed = layer.is_constant or layer.outermost.position not in self._varying
        return is_fixed or (is_known and not layer.node(Result))

    def outputs(self, layer: Layer, inputs: Sequence[Array], arrays: list[Array]) -> list[Array]:
        return [self._narrowed(layer, port, array) for port, array in enumerate(arrays)]

    def _narrowed(self, layer: Layer, port: int, array: Array) -> Array:
        if array.dtype.kind not in "iu" or array.itemsize < 8:
            return array
        is_folded = self.is_folded(layer)
        if is_folded or layer.node(Parameter):
            users = (user for user, _ in layer.consumers(port))
            if all(self._reads_all_bits(layer, user) for user in users):
                return array
        if peak := widest(array):
            self.spoiled.setdefault(layer, peak)
        lowest = MIN_I32 if array.dtype.kind == "i" else 0
        narrow = np.clip(array, lowest, MAX_I32) if is_folded else array.astype(np.int32)
        return np.asarray(narrow).astype(array.dtype)

    def _reads_all_bits(self, layer: Layer, user: Layer) -> bool:
        if not layer.node(Parameter):
            return self.is_folded(user)
        gives_floats = all(is_float(info.dtype) for info in user.lowered.outputs)
        return user.lowered.op_names <= {"Convert", "Result"} and gives_floats

"""Finds the layer at which 16-bit rounding spoils a result."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ...model.graph import Layer, Output
from ..kinds import RECTIFYING, SATURATING, WEIGHTED, is_deciding, ops_of
from ..measures import relative_error
from .sides import Side, data_sources
from .tolerances import format_of

SPOILED = {"f16": 0.1, "bf16": 0.2}
"""The relative error from which a result is no longer taken for a rounded one."""
_LEAST_JUMP = 8


class Loss(NamedTuple):
    layer: Layer
    seen_at: Output
    inherited: float
    error: float
    """Infinite where Inf or NaN is born."""


def find_loss(exact: Side, rounded: Side, spoiled: Iterable[Output], limit: float) -> Loss | None:
    """Follows the error back from the spoiled tensors to the first layer that multiplies it.

    None if it only builds up, or if a tie was tipped, as any rounding may do to a healthy model.
    """

    @cache
    def error(tensor: Output) -> float:
        has_both = tensor in exact.tensors and tensor in rounded.tensors
        return relative_error(exact.tensors[tensor], rounded.tensors[tensor]) if has_both else 0.0

    reached, pending = set[Output](), [tensor for tensor in spoiled if error(tensor) > limit]
    while pending:
        if (tensor := pending.pop()) not in reached:
            reached.add(tensor)
            pending += (s for s in data_sources(exact, tensor.layer) if error(s) > limit / 4)
    # Every quantizer tips some ties, so there only Inf and NaN prove anything.
    is_quantized = bool(reached) and format_of(exact) == "quantized"
    for tensor in (each for each in exact.tensors if each in reached):
        layer = exact.layer(tensor)
        inherited = max(map(error, data_sources(exact, tensor.layer)), default=0.0)
        if math.isinf(inherited) or error(tensor) < _LEAST_JUMP * inherited:
            continue
        if math.isinf(error(tensor)):
            return Loss(layer, tensor, inherited, math.inf)
        if not (is_quantized or is_deciding(layer) or ops_of(layer) <= SATURATING | RECTIFYING):
            return Loss(_with_bias(exact, layer), tensor, inherited, error(tensor))
    return None


def _with_bias(side: Side, layer: Layer) -> Layer:
    """A bias that cancels a product only shows what the product has lost."""
    sources = data_sources(side, layer.position)
    is_bias = ops_of(layer) <= {"Add", "Subtract"} and len(sources) == 1
    return (
        side.layer(sources[0]) if is_bias and ops_of(side.layer(sources[0])) & WEIGHTED else layer
    )

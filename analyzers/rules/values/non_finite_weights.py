import math
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ....model.core.dtypes import FLOAT16_TYPES, Array
from ....model.core.graph import Layer
from ....model.core.model import Model
from ....model.core.weights import Weights
from ....model.ops.data.boundary import Constant, InlineConstant
from ....runtime.numerics.weights import Victim, find_victim
from ...analyses.observations import observations_of
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule
from .lookup import condensed, examined

_MAX_VALUES = 1 << 22
_MIN_VALUES_EACH = 1 << 10
_MAX_READS = 1 << 12
_FLOATS = ("f64", "f32", *FLOAT16_TYPES, "f8e4m3", "f8e5m2")


@rule("non-finite-weights", "values", "error", uses="run")
def check(context: Context) -> Iterator[Report]:
    """Weights hold NaN or Inf, from a training that diverged or from a trip through f16.

    The output need not show it: a variance of Inf makes its channel a constant, and some kernels
    for ReLU turn NaN into 0. Inf in a mask, a bound or a fill value is no fault. NaN in a table
    may mark missing entries, and is only a warning.

    `check` reads about 4 million values, an equal share from the start of each constant, and at
    least 1,024. That is all of a small model, and the biases and statistics of a large one. From
    8,192 layers on it reads only some of the constants. An editor reads a constant again only
    after an edit near it. A run sees every value, and where NaN or Inf reaches an output it
    reports `nan-origin` instead.
    """
    seen = {each.layer for each in observations_of(context, "given", "weights")}
    reports = [
        _report(each.layer, each.counts, Victim(each.later, is_certain=True))
        for each in observations_of(context, "weights")
        if each.later
    ]
    if _is_read_as_written(context):
        reports += (
            each
            for each in examined(context, Constant, _plan_scan(context.model))
            if each.layer and each.layer not in seen and not context.is_dead(each.layer)
        )
    yield from condensed(reports)


def _is_read_as_written(context: Context) -> bool:
    """Bytes at a wrong offset, or of another type, look like NaN. Other rules name that cause."""
    blobs = context.blobs
    return not (blobs.overlaps or blobs.past_end or blobs.other_precision)


class _Scan(NamedTuple):
    weights: Weights
    share: int
    """How many values of a constant are read."""
    stride: int
    """Of this many layers, one is read. Small constants are known without that."""

    def __call__(self, layer: Layer) -> Report | None:
        for node in layer.lowered.nodes:
            op, known = node.op, node.outputs[0].info.values if node.outputs else None
            if not isinstance(op, Constant) or op.element_type not in _FLOATS:
                continue
            if isinstance(op, InlineConstant) or (known and all(map(math.isfinite, known))):
                continue
            if not known and crc32(layer.source.id.encode(errors="replace")) % self.stride:
                continue
            size = math.prod(op.shape)
            values = op.read(self.weights, min(size, self.share))
            if values is None or np.isfinite(values).all():
                continue
            if victim := find_victim(layer, node, values.astype(np.float64)):
                return _report(layer, _counts(values, size, is_own=victim.layer == layer), victim)
        return None


def _plan_scan(model: Model) -> _Scan:
    """In coarse steps, so that it stays the same through most edits, and its results are kept."""
    constants = len(model.graph.lowered) // 2
    share = max(_MAX_VALUES >> constants.bit_length(), _MIN_VALUES_EACH)
    return _Scan(model.weights, share, stride=constants // _MAX_READS * 2 + 1)


def _counts(values: Array, size: int, *, is_own: bool) -> str:
    counts = {"NaN": int(np.isnan(values).sum()), "Inf": int(np.isinf(values).sum())}
    what, count = " or ".join(name for name in counts if counts[name]), sum(counts.values())
    which = f"first {values.size:,}" if values.size < size else f"{size:,}"
    among = f"{which} weights in one of its blobs" if is_own else f"{which} values"
    return (
        f"{count:,} of {'the' if is_own else 'its'} {among} {'is' if count == 1 else 'are'} {what}"
    )


def _report(layer: Layer, counts: str, victim: Victim) -> Report:
    advice = (
        "Export again from a checkpoint from before the training diverged."
        if "NaN" in counts
        else "A conversion to f16 does that to values above 65504: export again from f32 weights."
    )
    related = [] if victim.layer == layer else [Note(victim.layer, "computes with them")]
    severity = None if victim.is_certain else "warning"
    return Report(layer, f"{counts}. {advice}", related=related, severity=severity)

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ....model.core.graph import Layer
from ....model.core.traversal import reach
from ....model.core.weights import Weights
from ....model.ops.data.boundary import Constant, Parameter
from ....model.ops.traits import Trait
from ....runtime.numerics.int64 import (
    ADVICE,
    LIMIT,
    WIDE_TYPES,
    describe_overflow,
    is_too_wide,
    widest,
)
from ...analyses.observations import observations_of
from ...engine.context import Context
from ...engine.finding import Severity
from ...engine.report import Note, Report
from ...engine.rule import rule
from .lookup import examined, that_run

_MAX_READ = 1 << 16
# A clamped bound, divisor or bit mask still does its work on small values. These never do.
_EXACT = frozenset(("Add", "Subtract", "Multiply", "BitwiseOr", "BitwiseXor"))


@rule("int64-overflow", "values", "warning", uses="run")
def check(context: Context) -> Iterator[Report]:
    """An int64 value does not fit the 32 bits in which OpenVINO's CPU plugin computes.

    The plugin gives no warning. It clamps constants to 2147483647, and lets inputs and results
    wrap around, so a hash or a large id looks up the wrong row.

    `check` reports a constant that is added to, multiplied with or looked up by values that depend
    on an input. The largest int64, which ends a Slice, is no fault. A run that meets a value which
    is too wide is repeated with simulated 32-bit arithmetic, and reports the first such layer if
    an output changes. That is an error in IR, and a warning in a model that is not converted yet.
    """
    severity: Severity = "warning" if context.model.format.is_source else "error"
    seen: set[Layer] = set()
    for each in observations_of(context, "int64"):
        seen.add(each.layer)
        message = describe_overflow(int(each.seen.peak), each.seen.output_error)
        yield each.report(message, severity)
    reports = examined(context, Constant, _Scan(context.model.weights))
    for report in that_run(context, reports):
        if seen.isdisjoint([report.layer, *(note.layer for note in report.related)]):
            yield report


class _Scan(NamedTuple):
    weights: Weights

    def __call__(self, layer: Layer) -> Report | None:
        op, _, outputs = layer.lowered.nodes[0]
        if not isinstance(op, Constant) or op.element_type not in WIDE_TYPES or layer.source.inputs:
            return None
        if (known := outputs[0].info.values) is not None:
            peak = max(filter(is_too_wide, known), key=abs, default=0)
        else:
            values = op.read(self.weights, min(math.prod(op.shape), _MAX_READ))
            peak = 0 if values is None else widest(values)
        if not peak or not (user := next(filter(_is_computed, _exact_users(layer)), None)):
            return None
        message = f"its constant {peak:,} is clamped, since {LIMIT}. {ADVICE}"
        return Report(user, message, related=[Note(layer, "holds it")])


def _exact_users(constant: Layer) -> Iterator[Layer]:
    def passed_on(layer: Layer) -> Iterator[Layer]:
        for user, index in layer.consumers():
            is_wide = all(info.dtype in WIDE_TYPES for info in user.lowered.outputs)
            if not index and is_wide and user.does_only(Trait.MOVES | Trait.REPEATS):
                yield user

    uses = chain.from_iterable(each.consumers() for each in reach([constant], passed_on))
    for user, index in uses:
        if user.active_ops & _EXACT or (not index and user.active_ops == {"Gather"}):
            yield user


def _is_computed(layer: Layer) -> bool:
    """The plugin folds the rest before it narrows the types."""

    def unknown(later: Layer) -> Iterator[Layer]:
        fed = zip(later.producers, later.lowered.inputs)
        return (producer for producer, info in fed if producer and not info.is_constant)

    return any(each.node(Parameter) for each in reach([layer], unknown))

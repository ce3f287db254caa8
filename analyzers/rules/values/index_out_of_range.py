import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ....model.core.dtypes import is_integer
from ....model.core.graph import Layer
from ....model.core.weights import Weights
from ....model.edit.edits import SetVersion
from ....model.ops.movement.gather import Gather
from ....runtime.numerics.indices import GATHERS, Misses, find_misses, gathering_node
from ...analyses.blobs import constant_behind
from ...analyses.observations import observations_of
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report
from ...engine.rule import rule
from .lookup import examined, that_run

_MAX_READ = 1 << 16


@rule("index-out-of-range", "values", "error", uses="run")
def check(context: Context) -> Iterator[Report]:
    """An index lies outside the table that a Gather picks from.

    ONNX Runtime and TensorFlow fail there. OpenVINO gives zeros without a warning, so a token from
    another vocabulary, or a position past the longest, goes unnoticed. It does fail in
    GatherElements and GatherND. Its CPU plugin also gives zeros for a negative index in a Gather
    from before opset 8.

    `check` reports constant indices, of which it reads the first 65,536. A run reports those that
    are given or computed. For a negative index the fix is Gather of opset 8, which counts from
    the end.
    """
    examine = _Lookup(context.model.weights)
    found = chain.from_iterable(examined(context, kind, examine) for kind in GATHERS)
    stored = that_run(context, found)
    yield from stored
    for each in observations_of(context, "index"):
        if all(report.layer != each.layer for report in stored):
            report = _report(each.layer, Misses(*each.seen.misses))
            yield each.report(report.message, "error", report.related, report.fix)


class _Lookup(NamedTuple):
    weights: Weights

    def __call__(self, layer: Layer) -> Report | None:
        if not (gathering := gathering_node(layer)):
            return None
        node, index = gathering
        table, given = (value.info for value in node.inputs[:2])
        indices = given.array() if given.is_constant else None
        if indices is None and (constant := constant_behind(layer.producers[index])):
            # GatherND takes whole rows.
            row = max(constant.shape[-1], 1) if constant.shape else 1
            count = min(math.prod(constant.shape), max(_MAX_READ // row, 1) * row)
            values = constant.read(self.weights, count)
            indices = None if values is None else values.reshape(-1, row)
        if indices is None or table.shape is None:
            return None
        misses = find_misses(layer, node, table.shape, indices)
        if misses is None:
            return None
        # Shape arithmetic may read a dim that is not there, and then leave it unused.
        is_of_shape = table.values is not None and is_integer(table.dtype)
        return _report(layer, misses)._replace(severity="warning" if is_of_shape else None)


def _report(layer: Layer, misses: Misses) -> Report:
    outside, total, worst, size, axis = misses
    gathering = gathering_node(layer)
    assert gathering is not None
    which = f" ({outside:,} of {total:,} are outside)" if total > 1 else ""
    outcome = "OpenVINO gives zeros there, without a warning, and other engines fail."
    advice, fix = "Correct the indices, or use the table that they were made for.", None
    if not isinstance(gathering[0].op, Gather):
        outcome = "The inference fails."
    elif -size <= worst < 0:
        outcome = "Before opset 8, OpenVINO's CPU plugin gives zeros for a negative index."
        advice = "Use Gather of opset 8, which counts from the end."
        fix = Fix("Use Gather of opset 8", lambda: [SetVersion(layer, "opset8")], "unsafe")
    message = (
        f"expected indices from 0 to {size - 1} for axis {axis} of its table, "
        f"found {worst}{which}. {outcome} {advice}"
    )
    source = layer.producers[gathering[1]]
    return Report(layer, message, related=[Note(source, "gives them")] if source else [], fix=fix)

"""Turns the blockers that the batch analysis finds into reports."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ....model.batch import Blocker, Kind
from ....model.core.dtypes import is_float
from ....model.core.graph import Layer
from ....model.core.traversal import reach
from ....model.ops.movement.joining import Broadcast, Tile
from ....model.ops.movement.layout import Transpose
from ....model.text import plural
from ...engine.finding import Fix
from ...engine.report import MAX_RELATED, Note, Report

if TYPE_CHECKING:
    from ...engine.context import Context

_EXPORT = "export the model with an open batch."


def report_blockers(context: Context, kind: Kind) -> Iterator[Report]:
    flow = context.batch_flow
    is_required = context.settings.batch not in (None, flow.present)
    if kind != "reshape" and not (flow.is_surely_batch or is_required):
        return
    for layer, blocker in flow.blockers:
        if blocker.kind == kind:
            advice, fix, notes = _offer(context, layer, blocker)
            report = Report(
                layer,
                f"{blocker.fault}. {advice}",
                related=[*_parties(layer, blocker), *notes],
                fix=fix,
                severity="error" if is_required else None,
            )
            yield _moved_to_maker(report, layer, blocker)


def _offer(context: Context, layer: Layer, blocker: Blocker) -> tuple[str, Fix | None, list[Note]]:
    model, flow, batch_fix = context.model, context.batch_flow, blocker.fix
    if batch_fix is None:
        return f"No edit of this layer suits every batch: {_EXPORT}", None, []
    stretch = flow.stretch(layer)
    if (batch_fix.adds_layers or stretch) and not model.format.can_write("ShapeOf"):
        way = _EXPORT if model.format.is_current else "run `irlens upgrade` first."
        return (
            f"Its fix needs layers that {model.document.description} lacks: {way}",
            None,
            [],
        )
    if stretch and stretch.obstacle:
        advice = f"{stretch.obstacle.label} works on one sample only, so there is no fix: {_EXPORT}"
        return advice, None, [Note(stretch.obstacle, "cannot be given a batch axis")]
    batch_fixes = stretch.fixes if stretch else [(layer, batch_fix)]
    others = [other for other, _ in batch_fixes[: MAX_RELATED + 1] if other != layer]
    notes = [Note(other, "has to change with it") for other in others]
    gaining = stretch.outputs[:MAX_RELATED] if stretch else ()
    notes += [Note(output, "gains a first axis") for output in gaining]
    title = batch_fix.title
    if others:
        title += f", and adapt {plural(len(batch_fixes) - 1, 'other layer')}"
    is_safe = (stretch or batch_fix).keeps_numbers
    fix = Fix(title, lambda: flow.edits(batch_fixes), "safe" if is_safe else "unsafe", "batch")
    return f"{title}.", fix, notes


def _parties(layer: Layer, blocker: Blocker) -> Iterator[Note]:
    role = "is made for this batch only" if blocker.kind == "constant" else "holds the numbers"
    producers = layer.producers
    yield from (Note(producers[at], role) for at in blocker.inputs if at < len(producers))
    is_reordered = blocker.kind == "reshape" and blocker.fix and blocker.fix.adds_layers
    if is_reordered and producers[0] and producers[0].node(Transpose):
        yield Note(producers[0], "moves the samples away from the first axis")


def _moved_to_maker(report: Report, layer: Layer, blocker: Blocker) -> Report:
    """Where a Broadcast or a Tile makes the operand, its constant size is the cause."""
    operands = [layer.producers[at] for at in blocker.inputs] if blocker.kind == "constant" else []
    makers = list(filter(_repeats, reach(filter(None, operands), _with_same_first_dim)))
    if not makers:
        return report
    return report._replace(
        layer=makers[0],
        message=f"its size is fixed, and at {layer.label} {report.message}",
        related=[
            Note(layer, "needs the whole batch"),
            *(Note(maker, "has a fixed size too") for maker in makers[1:]),
            *(note for note in report.related if note.layer not in makers),
        ],
    )


def _repeats(layer: Layer) -> bool:
    return bool(layer.node(Broadcast) or layer.node(Tile))


def _with_same_first_dim(layer: Layer) -> Iterator[Layer]:
    """A token is often converted, given its position, or joined with others on its way."""
    shape = None if _repeats(layer) or not layer.lowered.outputs else layer.lowered.outputs[0].shape
    for producer, info in zip(layer.producers, layer.lowered.inputs):
        if producer and shape and info.shape and info.shape[0] == shape[0] and is_float(info.dtype):
            yield producer

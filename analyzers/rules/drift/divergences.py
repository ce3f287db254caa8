"""Turns the divergences of a comparison into reports."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ....model.edit.edits import Edit
from ....model.edit.packing import unpack_edits
from ....model.edit.resizing import with_refreshing
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report

if TYPE_CHECKING:
    from ....runtime.compare.messages import Cause, Divergence


def report_divergences(
    context: Context, is_wanted: Callable[[Cause | None], bool]
) -> Iterator[Report]:
    """Those of the last comparison that no edit has outdated."""
    evidence, model = context.comparison, context.model
    if evidence is None:
        return
    for each in evidence.result.divergences:
        if each.key is None and is_wanted(each.cause) and evidence.is_current(model):
            yield Report(None, f"this model {each.message}")
        keys = filter(None, (each.key, each.seen_at))
        layers = [evidence.current_layer(model, key) for key in keys]
        if not (is_wanted(each.cause) and layers and all(layers)):
            continue
        related = [Note(layers[-1], "shows the difference")] if layers[0] != layers[-1] else []
        before = filter(None, map(model.find, each.agreed_at))
        related += (Note(layer, "is the last tensor before it that both have") for layer in before)
        yield Report(layers[0], each.message, related=related, fix=_fix(context, each))


def _fix(context: Context, divergence: Divergence) -> Fix | None:
    model = context.model

    def edits() -> list[Edit]:
        return with_refreshing(model, unpack_edits(model, divergence.edits), model.top.layers())

    return Fix(divergence.fix_title, edits, "unsafe", "comparison") if divergence.edits else None

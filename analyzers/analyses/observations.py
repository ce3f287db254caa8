"""Gives rules the observations of the last run that no edit has outdated."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...model.core.graph import Layer
from ...runtime.formatting import format_error
from ..engine.context import Context
from ..engine.finding import Fix, Severity
from ..engine.report import Note, Report

if TYPE_CHECKING:
    from ...runtime.numerics.observations import Kind, Observation
    from ...runtime.worker.protocol import RunResult

_MILDER: dict[Severity, Severity] = {"error": "warning", "warning": "info"}


class LayerObservation(NamedTuple):
    """An observation, with the layers of the present model in the place of its keys."""

    seen: Observation
    layer: Layer
    later: Layer | None
    source: Layer | None
    region: Sequence[Layer]
    run: RunResult

    @property
    def counts(self) -> str:
        """Such as "3 of its 96 values are NaN"."""
        output = self.seen.output
        assert output is not None
        count = output.nan + output.inf
        what = " or ".join(name for name, n in (("NaN", output.nan), ("Inf", output.inf)) if n)
        if output.size == 1:
            return f"its value is {what}"
        return f"{count:,} of its {output.size:,} values {'is' if count == 1 else 'are'} {what}"

    @property
    def later_notes(self) -> list[Note]:
        """A link to the layer that decides what becomes of the values, if there is one."""
        if self.later is None:
            return []
        verb = "hides it" if self.seen.fate == "hidden" else "makes NaN of it"
        return [Note(self.later, verb)]

    def report(
        self,
        message: str,
        severity: Severity,
        related: Sequence[Note] = (),
        fix: Fix | None = None,
        layer: Layer | None = None,
    ) -> Report:
        """Says which run it was. Random input proves less, since the model may never get such."""
        files, total = self.seen.files, self.run.input_count
        given = files[0] if files else "random input"
        if len(files) > 1:
            given += f" and {len(files) - 1} more of the {total} inputs"
        is_narrow = self.seen.dtype != "f32" and not self.run.is_from_device
        how = f"Simulated in {self.seen.dtype}" if is_narrow else "Seen in a run"
        severity = severity if files else _MILDER.get(severity, severity)
        step = f", first at step {self.seen.step}" if self.seen.step else ""
        message = f"{message} {how} with {given}{step}."
        return Report(layer or self.layer, message, None, related, fix, severity)


def observations_of(context: Context, *kinds: Kind) -> Iterator[LayerObservation]:
    evidence, model = context.run, context.model
    if evidence is None:
        return
    for seen in evidence.result.observations:
        if seen.kind not in kinds:
            continue
        keys = [key for key in (seen.key, seen.later, seen.source, *seen.region) if key]
        found = {key: layer for key in keys if (layer := evidence.current_layer(model, key))}
        if len(found) == len(set(keys)):
            later, source = found.get(seen.later or ""), found.get(seen.source or "")
            region = [found[key] for key in seen.region]
            yield LayerObservation(seen, found[seen.key], later, source, region, evidence.result)


def describe_error(error: float) -> str:
    """How a tensor stands to its f32 values, to follow "is" or "are"."""
    return "no longer finite" if math.isinf(error) else f"{format_error(error)} off"

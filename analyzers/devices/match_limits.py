"""Finds the layers that break a device profile's limits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model.core.dims import format_shape, unnamed
from ..engine.context import Context
from ..engine.report import MAX_MARKED, Report, summarized
from .profile import Restriction
from .work import Work


def report_restrictions(context: Context, limits: Sequence[Restriction]) -> Iterator[Report]:
    profile, file_format = context.profile, context.model.format
    release = context.release or profile.default_release
    limits = [limit for limit in limits if limit.applies(file_format, release)]
    groups: dict[tuple[Restriction, str], list[tuple[Work, bool | str]]] = {}
    for work in context.device_work if limits else ():
        for limit in limits:
            if detail := limit.matches(work, release):
                groups.setdefault((limit, work.layer.source.type), []).append((work, detail))
                break

    is_later = bool(release and profile.examined_until and release > profile.examined_until)
    is_earlier = bool(release and profile.examined_since and release < profile.examined_since)
    named = str(profile.examined_until if is_later else release or "any release")
    side = "Later" if is_later else "Earlier"
    doubt = f" {side} releases were not examined." if is_later or is_earlier else ""
    # A converter may rewrite a framework's layer into ones that the device takes.
    is_certain = not (file_format.is_source or is_later or is_earlier)
    for (limit, _), works in groups.items():
        reports = [
            Report(
                work.layer,
                limit.message.format(release=named, shape=_output_shape(work), detail=detail)
                + ("" if limit.until and is_earlier else doubt),
                fix=limit.fix(work, context.model.weights) if limit.fix else None,
                severity=None if limit.is_confirmed and is_certain else "warning",
            )
            for work, detail in works
        ]
        has_fixes = any(report.fix for report in reports)
        if limit.is_about_open_dims:
            # It imports the reading of inputs, which a plain check does without.
            from ..fixes.static_shapes import static_fix

            reports[0] = reports[0]._replace(fix=static_fix(context.model, context.batch_flow))
        if len(reports) <= MAX_MARKED or has_fixes:
            yield from reports
        else:
            yield summarized(reports[0], [work.layer for work, _ in works[1:]])


def _output_shape(work: Work) -> str:
    outputs = work.layer.lowered.outputs
    return format_shape(unnamed(outputs[0].shape) if outputs else None)

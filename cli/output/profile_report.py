"""Prints the tables of a profile. The HTML page shows the same rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence

import typer

from ...analyzers.engine.finding import Finding
from ...model.core.model import Model
from ...model.text import plural, printable
from ...runtime.formatting import format_error, format_ms
from ...runtime.profile.messages import NodeTime, Profile, Total
from .columns import aligned
from .findings import render, summarize

NODE_HEADINGS = ("ms", "spread", "share", "type", "kernel", "precision", "layer")
TOTAL_HEADINGS = ("ms", "share", "nodes")
_NUMBERS = range(3)
_MAX_NODES = 20
_MAX_TOTALS = 8
_MAX_MODULES = 16
_MAX_FUSED_TYPES = 4


def print_profile(
    model: Model, profile: Profile, findings: Sequence[Finding], *, shows_all: bool
) -> None:
    nodes = profile.nodes if shows_all else profile.nodes[:_MAX_NODES]
    places = (f"{describe_place(model, node)} {describe_fused(model, node)}" for node in nodes)
    rows = [(*node_cells(profile, node), place) for node, place in zip(nodes, places)]
    _print_table(NODE_HEADINGS, rows, _NUMBERS)
    if rest := profile.nodes[len(nodes) :]:
        cost = profile.describe_cost(rest)
        typer.echo(f"{plural(len(rest), 'more node')}: {cost}. --all shows them.")
    for title, totals in (("type", profile.by_type()), ("module", module_totals(profile))):
        if len(totals) > 1:
            shown = totals if shows_all or title == "module" else totals[:_MAX_TOTALS]
            typer.echo()
            rows = [(*total_cells(profile, each), each.name or "(none)") for each in shown]
            _print_table((*TOTAL_HEADINGS, title), rows, _NUMBERS)
    typer.echo()
    for line in (describe_fates(model, profile), profile.summary, *profile.notes):
        typer.echo(printable(line))
    if findings:
        rendered = (render(finding, model.document.text) for finding in findings)
        typer.echo("\n".join(["", *rendered, f"Found {summarize(findings)}."]))


def node_cells(profile: Profile, node: NodeTime) -> tuple[str, ...]:
    """All but the layer."""
    spread = f"±{format_ms((node.time.high - node.time.low) / 2)}"
    share = format_error(profile.share(node.ms))
    return format_ms(node.ms), spread, share, node.layer_type, node.kernel, node.precision


def total_cells(profile: Profile, total: Total) -> tuple[str, ...]:
    return format_ms(total.ms), format_error(profile.share(total.ms)), f"{total.nodes:,}"


def module_totals(profile: Profile) -> list[Total]:
    """At the greatest depth at which they still fit on a screen, but deep enough to tell apart."""
    totals = profile.by_module(1)
    for depth in range(2, max((len(node.module) for node in profile.nodes), default=0) + 1):
        deeper = profile.by_module(depth)
        has_one_giant = totals[0].ms > profile.total_ms / 2 and len(deeper) <= 4 * _MAX_MODULES
        if len(deeper) > _MAX_MODULES and not has_one_giant:
            break
        totals = deeper
    return totals


def describe_place(model: Model, node: NodeTime) -> str:
    """The node's first layer; or the one that an added node serves."""
    if node.layers:
        return node.layers[0]
    served = None if node.neighbour is None else model.find(node.neighbour)
    return f"for {served.name}" if served else node.name


def describe_fates(model: Model, profile: Profile) -> str:
    fused = sum(not time.own and time.host is not None for time in profile.by_key.values())
    added = [node for node in profile.nodes if node.is_added]
    removed = (layer.source.type for key, _ in profile.removed if (layer := model.find(key)))
    common = ", ".join(f"{count} {kind}" for kind, count in Counter(removed).most_common(3))
    cost = f" ({profile.describe_cost(added)})" if added else ""
    return (
        f"{profile.engine} ran {plural(len(profile.nodes), 'node')}. It fused "
        f"{plural(fused, 'layer')} into others, optimised {len(profile.removed):,} away"
        f"{f' ({common})' if common else ''}, and added {plural(len(added), 'reorder')}{cost}."
    )


def describe_fused(model: Model, node: NodeTime) -> str:
    """Such as "+ Add + ReLU"."""
    kinds = [layer.source.type for key in node.keys[1:] if (layer := model.find(key))]
    more = [f"{len(kinds) - _MAX_FUSED_TYPES} more"] if len(kinds) > _MAX_FUSED_TYPES else []
    return " ".join(f"+ {kind}" for kind in (*kinds[:_MAX_FUSED_TYPES], *more))


def _print_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], numbers: Container[int]
) -> None:
    cells = [headings, *([*map(printable, row)] for row in rows)]
    for number, line in enumerate(aligned(cells, numbers)):
        typer.echo(line if number else typer.style(line, bold=True))

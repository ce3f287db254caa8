"""The tables of a profile's page: its nodes, and its totals as bars."""

from __future__ import annotations

from collections.abc import Sequence

from ....model.core.model import Model
from ....runtime.profile.messages import Profile, Total
from ....runtime.run.statistics import Statistics
from ..profile_report import NODE_HEADINGS, describe_fused, describe_place, node_cells, total_cells
from .markup import Markup, tag
from .tables import Row

PROFILE_HEADINGS = (NODE_HEADINGS[-1], "", *NODE_HEADINGS[:-1])
_NO_VALUES = Statistics((), "f32")
_BAR_WIDTH, _BAR_HEIGHT = 128, 26


def node_rows(model: Model, profile: Profile) -> list[Row]:
    slowest, rows = max((node.ms for node in profile.nodes), default=0), list[Row]()
    for node in profile.nodes:
        name = describe_place(model, node)
        fused = tag("small", describe_fused(model, node), title=", ".join(node.layers[1:]))
        cells = [tag("span", name, fused), _bar(node.ms, slowest), *node_cells(profile, node)]
        rows.append(Row(next(iter(node.keys), node.neighbour), name, _NO_VALUES, cells))
    return rows


def total_rows(profile: Profile, totals: Sequence[Total]) -> list[Row]:
    return [
        Row(
            None,
            each.name,
            _NO_VALUES,
            [each.name or "(none)", _bar(each.ms, totals[0].ms), *total_cells(profile, each)],
        )
        for each in totals
    ]


def _bar(ms: float, longest: float) -> Markup:
    width = _BAR_WIDTH * ms / longest if longest else 0.0
    bar = tag("path", d=f"M0 6h{width:.1f}v{_BAR_HEIGHT - 12}H0z")
    return tag("svg", bar, viewBox=f"0 0 {_BAR_WIDTH} {_BAR_HEIGHT}")

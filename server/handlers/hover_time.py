"""The part of a hover that tells what became of a layer in the last profile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model.core.graph import Layer
from ...model.text import plural
from ..buffer import Buffer
from ..markdown import code, outdated

_MAX_LISTED = 6


def describe_time(buffer: Buffer, layer: Layer) -> Iterator[str]:
    evidence = buffer.last_profile
    time = evidence.result.by_key.get(layer.key) if evidence else None
    if evidence is None or time is None:
        return
    profile, heading = evidence.result, f"**Last profile** ({code(evidence.description)})"
    if evidence.is_outdated(layer, buffer.require_model()):
        heading += outdated(evidence, "profile")
    lines = [heading]
    if time.own:
        lines.append(f"Takes {profile.describe_cost(time.own)}.")
        for node in time.own[:_MAX_LISTED]:
            fused = f", with {_listed(node.layers[1:])} fused in" if node.layers[1:] else ""
            lines.append(f"- {node.time} in {code(node.kernel)}, {code(node.precision)}{fused}")
    elif time.host:
        cost = profile.describe_cost([time.host])
        lines.append(f"Fused into {code(time.host.layers[0])}, which takes {cost}.")
    else:
        lines.append("Optimised away: it takes no time.")
    if time.added:
        added = plural(len(time.added), "reorder")
        lines.append(f"The engine added {added} for it: {profile.describe_cost(time.added)}.")
    yield "\n\n".join(lines)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(map(code, names[:_MAX_LISTED])) + more

"""The `irlens.graph` command: the layers to draw, and what to colour them by."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from lsprotocol import types

from ...analyzers.engine.evidence import Evidence
from ...analyzers.engine.finding import Finding, Severity
from ...model.core.graph import Layer, View
from ...model.text import printable
from ...runtime.compare.messages import Comparison
from ...runtime.profile.messages import TIME, Profile
from ...runtime.quantization.messages import IMPACT
from ...runtime.run.metrics import COSTS, Metric
from ...runtime.run.session import LayerResult
from ...runtime.worker.protocol import RunResult
from ..buffer import Buffer
from ..core import Server
from .arguments import find_layer, read_options
from .neighbourhood import Drawing, drawing_of

_MAX_LISTED = 5


@dataclass
class GraphOptions:
    position: types.Position | None = None
    select: str | None = None
    """A `Layer.key`, in the place of `position`."""
    centre: str | None = None
    """That of the last answer. It stays until the selection reaches the rim."""
    constants: bool = False


def register(server: Server) -> None:
    server.add_command("irlens.graph", graph)


async def graph(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    buffer, options = server.buffer_of(params), read_options(params, GraphOptions)
    chosen = find_layer(buffer, options.select, options.position)
    former = find_layer(buffer, options.centre)
    view = anchor.view if (anchor := chosen or former) else buffer.require_model().top
    drawing = drawing_of(view.graph, options.constants)

    selected = drawing.stand_in[chosen.position] if chosen else None
    centre = drawing.stand_in[former.position] if former and former.view == view else selected
    if centre is None:
        centre = next(iter([*view.graph.inputs, *drawing.drawn]), None)
    shown = set() if centre is None else drawing.around(centre)
    if selected is not None and (selected not in shown or drawing.hidden(selected, shown)):
        centre, shown = selected, drawing.around(selected)

    facts = _Facts(buffer, view, drawing)
    index = {position: number for number, position in enumerate(sorted(shown))}
    return {
        "nodes": [
            facts.node(view.layer(at)) | {"hidden": drawing.hidden(at, shown)} for at in index
        ],
        "edges": [
            [index[producer], number]
            for position, number in index.items()
            for producer in drawing.producers(position)
            if producer in shown
        ],
        "total": len(drawing.drawn),
        "centre": _key(view, centre),
        "selected": _key(view, selected),
        "owner": view.owner and {"name": printable(view.owner.name), "key": view.owner.key},
        "metrics": {each.title: each.unit for each in facts.metrics},
        "worst": {name: _key(view, position) for name, position in facts.worst().items()},
    }


class _Facts:
    """What is known of the layers of one scope, by position. What is outdated is left out."""

    def __init__(self, buffer: Buffer, view: View, drawing: Drawing) -> None:
        self._buffer, self._view, self._drawing = buffer, view, drawing
        self._findings: dict[int, list[Finding]] = {}
        for finding in sorted(buffer.findings, key=_gravity, reverse=True):
            # A layer answers for its constants, and for the layers in its bodies.
            layer = finding.subject
            while layer is not None and layer.view != view:
                layer = layer.view.owner
            if layer is not None:
                self._findings.setdefault(drawing.stand_in[layer.position], []).append(finding)
        self._results: Mapping[int, LayerResult] = dict(self._current(buffer.last_run))
        measured = buffer.last_run.result.metrics if buffer.last_run else COSTS
        self.metrics: dict[Metric, Mapping[int, float | None]] = {
            each: {at: result.metric(each.name) for at, result in self._results.items()}
            for each in measured
            if each.title
        }
        if impacts := self._impacts():
            self.metrics[IMPACT] = impacts
        if times := dict(self._current(buffer.last_profile)):
            self.metrics[TIME] = {at: time.ms / 1e3 for at, time in times.items() if time.own}
        self._errors = {
            position: max(pair.error for pair in pairs)
            for position, pairs in self._current(buffer.last_comparison)
        }

    def node(self, layer: Layer) -> dict[str, Any]:
        findings = self._findings.get(layer.position, [])[:_MAX_LISTED]
        result, error = self._results.get(layer.position), self._errors.get(layer.position)
        start = self._buffer.require_model().locate(layer).start
        return {
            "key": layer.key,
            "name": printable(layer.name or layer.source.id),
            "type": printable(layer.source.type),
            "outputs": [str(info) for info in layer.lowered.outputs[:_MAX_LISTED]],
            "start": self._buffer.positions.position(start),
            "findings": [{"severity": f.severity, "message": f.message} for f in findings],
            "bodies": [
                {"name": name, "key": View(body, layer, name).layer(body.wiring.order[0]).key}
                for name, body in layer.lowered.bodies.items()
                if body.lowered
            ],
            "values": result and _values(result),
            "metrics": {each.title: own.get(layer.position) for each, own in self.metrics.items()},
            "error": "mismatch" if error == math.inf else error,
        }

    def worst(self) -> dict[str, int | None]:
        """For each colouring, the first layer of the whole scope that has the highest measure."""
        results = self._results.items()
        # The cause of a difference matters more than the place where it has grown the most.
        drifts = {
            at: 1
            for at, found in self._findings.items()
            if any(f.category in ("drift", "quantization") and f.severity == "error" for f in found)
        }
        measures: dict[str, Mapping[int, float]] = {
            "finding": {at: _gravity(findings[0]) for at, findings in self._findings.items()},
            "range": {at: _magnitude(result) for at, result in results},
            "error": drifts or self._errors,
        }
        for metric, values in self.metrics.items():
            measures[str(metric.title)] = {at: x for at, x in values.items() if x is not None}
        drawn = self._drawing.drawn
        return {
            name: max(filter(measure.__contains__, drawn), key=measure.__getitem__, default=None)
            for name, measure in measures.items()
        }

    def _impacts(self) -> dict[int, float]:
        evidence = self._buffer.last_comparison
        result = evidence.result.quantization if evidence else None
        if not (evidence and result and evidence.is_current(self._buffer.require_model())):
            return {}
        found = ((at, result.by_key.get(self._view.layer(at).key)) for at in self._drawing.drawn)
        return {at: sum(each.impact for each in own) for at, own in found if own}

    def _current(
        self, evidence: Evidence[RunResult] | Evidence[Comparison] | Evidence[Profile] | None
    ) -> Iterator[tuple[int, Any]]:
        model = self._buffer.require_model()
        if evidence is None:
            return
        for layer in map(self._view.layer, self._drawing.drawn):
            found = evidence.result.by_key.get(layer.key)
            if found and not evidence.is_outdated(layer, model):
                yield layer.position, found


def _key(view: View, position: int | None) -> str | None:
    return None if position is None else view.layer(position).key


def _gravity(finding: Finding) -> int:
    return -get_args(Severity).index(finding.severity)


def _values(result: LayerResult) -> dict[str, Any]:
    outputs = result.outputs
    return {
        "min": min((each.min for each in outputs if each.min is not None), default=None),
        "max": max((each.max for each in outputs if each.max is not None), default=None),
        "nan": sum(each.nan for each in outputs),
        "inf": sum(each.inf for each in outputs),
    }


def _magnitude(result: LayerResult) -> float:
    sizes = (
        math.inf if each.nan or each.inf else max(-(each.min or 0), each.max or 0)
        for each in result.outputs
    )
    return max(sizes, default=0)

"""The findings, values, errors and metrics of a scope's layers, and the worst of each."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from typing import Any, get_args

from ...analyzers.analyses.counterparts import compared_layer
from ...analyzers.engine.evidence import Evidence
from ...analyzers.engine.finding import Finding, Severity
from ...model.core.graph import View
from ...runtime.compare.messages import Pair
from ...runtime.measures import MIN_MASK_VALUE
from ...runtime.profile.messages import TIME
from ...runtime.quantization.messages import IMPACT
from ...runtime.run.metrics import COSTS, Metric
from ...runtime.run.session import LayerResult
from ..buffer import Buffer
from .hierarchy import Hierarchy

MAX_LISTED = 5
_MAX_RANKED = 50


class Facts:
    """By position. What is outdated is left out."""

    def __init__(self, buffer: Buffer, view: View, hierarchy: Hierarchy) -> None:
        self._buffer, self._view, self._drawn = buffer, view, hierarchy.drawn
        self._model = buffer.require_model()
        self._findings: dict[int, list[Finding]] = {}
        for finding in sorted(buffer.findings, key=_gravity, reverse=True):
            # A layer answers for its constants, and for the layers in its bodies.
            layer = finding.subject
            while layer is not None and layer.view != view:
                layer = layer.view.owner
            if layer is not None:
                self._findings.setdefault(hierarchy.stand_in[layer.position], []).append(finding)
        self._results: dict[int, LayerResult] = dict(self._current(buffer.whole_run))
        self._results.update(self._current(buffer.last_run))
        blamed = (at for at, own in self._findings.items() if any(map(_is_numeric, own)))
        spoiled = view.graph.downstream(blamed)
        self._peaks = {at: _peak(result, at in spoiled) for at, result in self._results.items()}
        measured = buffer.last_run.result.metrics if buffer.last_run else COSTS
        self.metrics: dict[Metric, Mapping[int, float | None]] = {
            each: {at: result.metric(each.name) for at, result in self._results.items()}
            for each in measured
            if each.title
        }
        if buffer.last_comparison and buffer.last_comparison.result.quantization:
            self.metrics[IMPACT] = self._impacts()
        if buffer.last_profile:
            times = self._current(buffer.last_profile)
            self.metrics[TIME] = {at: time.ms / 1e3 for at, time in times if time.own}
        self._pairs: dict[int, Sequence[Pair]] = dict(self._current(buffer.last_comparison))
        for at in self._findings.keys() - self._pairs.keys() if self._pairs else ():
            assert buffer.last_comparison is not None
            later = compared_layer(view.layer(at), buffer.last_comparison.result.by_key)
            if later and later.position in self._pairs:
                self._pairs[at] = self._pairs[later.position]

    def of(self, layers: Sequence[int]) -> dict[str, Any]:
        """For one layer, or for all of a module."""
        findings = [finding for at in layers for finding in self._findings.get(at, ())]
        gravest = nlargest(MAX_LISTED, findings, _gravity)
        return {
            "findings": [{"severity": f.severity, "message": f.message} for f in gravest],
            "values": self._values([at for at in layers if at in self._results]),
            "metrics": {
                each.title: _pooled(each, own, layers) for each, own in self.metrics.items()
            },
            "error": _error([pair for at in layers for pair in self._pairs.get(at, ())]),
        }

    def ranked(self) -> dict[str, list[int]]:
        """For each colouring, the worst layers of the whole scope. Of equals, the first leads."""
        # The cause of a difference matters more than the place where it has grown the most.
        errors = {at: min(max(p.error for p in pairs), 1e9) for at, pairs in self._pairs.items()}
        for at, found in self._findings.items():
            if any(
                f.category in ("drift", "quantization") and f.severity == "error" for f in found
            ):
                errors[at] = math.inf
        # After a NaN's origin, the next thing to see is not the layer that it is passed on to.
        sources = self._view.graph.sources
        inherits = {
            at
            for at, peak in self._peaks.items()
            if peak == math.inf and any(s and self._peaks.get(s.layer) == peak for s in sources[at])
        }
        measures: dict[str, Mapping[int, float]] = {
            "finding": {at: _gravity(findings[0]) for at, findings in self._findings.items()},
            "range": {at: peak for at, peak in self._peaks.items() if at not in inherits},
            "error": errors,
        }
        for metric, values in self.metrics.items():
            measures[str(metric.title)] = {at: x for at, x in values.items() if x is not None}
        return {
            name: nlargest(_MAX_RANKED, filter(own.__contains__, self._drawn), own.__getitem__)
            for name, own in measures.items()
        }

    def origins(self) -> dict[str, dict[str, str | None]]:
        """For each colouring, the command that measures it, and what has outdated its result."""
        buffer = self._buffer
        evidence = {
            "run": buffer.last_run,
            "compare": buffer.last_comparison,
            "profile": buffer.last_profile,
        }
        commands = {str(each.title): "run" for each in self.metrics} | {"range": "run"}
        commands |= {"error": "compare", str(IMPACT.title): "compare", str(TIME.title): "profile"}
        reasons = {name: own and own.why_outdated(self._model) for name, own in evidence.items()}
        return {name: {"command": c, "outdatedBy": reasons[c]} for name, c in commands.items()}

    def _values(self, layers: Sequence[int]) -> dict[str, Any] | None:
        if not layers:
            return None
        outputs = [output for at in layers for output in self._results[at].outputs]
        peak = max(self._peaks[at] for at in layers)
        return {
            "min": min((each.min for each in outputs if each.min is not None), default=None),
            "max": max((each.max for each in outputs if each.max is not None), default=None),
            "nan": sum(each.nan for each in outputs),
            "inf": sum(each.inf for each in outputs),
            "peak": None if peak == math.inf else peak,
        }

    def _impacts(self) -> dict[int, float]:
        evidence = self._buffer.last_comparison
        result = evidence.result.quantization if evidence else None
        if not (evidence and result and evidence.is_current(self._model)):
            return {}
        found = ((at, result.by_key.get(self._view.layer(at).key)) for at in self._drawn)
        return {at: sum(each.impact for each in own) for at, own in found if own}

    def _current(self, evidence: Evidence[Any] | None) -> Iterator[tuple[int, Any]]:
        if evidence is None:
            return
        for layer in map(self._view.layer, self._drawn):
            found = evidence.result.by_key.get(layer.key)
            if found and not evidence.is_outdated(layer, self._model):
                yield layer.position, found


def _gravity(finding: Finding) -> int:
    return -get_args(Severity).index(finding.severity)


def _is_numeric(finding: Finding) -> bool:
    return finding.category in ("nan", "precision") and finding.severity in ("error", "warning")


def _peak(result: LayerResult, follows_fault: bool) -> float:
    """An Inf that no finding explains is a mask's, as is a low end far beyond the high one."""
    peaks = [0.0]
    for each in result.outputs:
        low, high = -(each.min or 0), each.max or 0
        is_masked = low >= MIN_MASK_VALUE and low > 100 * high and not follows_fault
        is_fault = each.nan or (each.inf and follows_fault)
        peaks.append(math.inf if is_fault else high if is_masked else max(low, high))
    return max(peaks)


def _pooled(metric: Metric, values: Mapping[int, float | None], layers: Sequence[int]) -> object:
    known = [value for at in layers if (value := values.get(at)) is not None]
    return (sum if metric.unit in ("seconds", "count", "bytes") else max)(known) if known else None


def _error(pairs: Sequence[Pair]) -> float | str | None:
    """NaN on both sides makes no difference, but is no agreement either."""
    worst = max((pair.error for pair in pairs), default=None)
    if worst == math.inf:
        return "mismatch"
    return "NaN" if any(pair.candidate.statistics.nan for pair in pairs) else worst

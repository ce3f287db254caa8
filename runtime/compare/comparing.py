"""Carries out a request to compare, and puts the answer together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...model.dtypes import Array
from ...model.graph import Output
from ...model.problems import IrlensError
from ..formatting import describe_backend
from ..inputs import input_sets
from ..measures import measure, relative_error
from ..messages import Report, RunRequest, RunResult
from ..running import Runs
from ..statistics import summarize
from .blaming import Blame
from .marks import check_output
from .messages import CompareRequest, Comparison, Pair, Status, Tensor, is_recording
from .pairing import Link
from .sides import Side
from .stage import Stage
from .tolerances import LIMITS
from .verdicts import ensure_meaningful, verdict_on

_MOST_NAMES = 3


def compare(request: CompareRequest, report: Report) -> Comparison:
    """Of a folder of inputs, the first that shows a divergence; or else the one that is worst."""
    setup, agreeing = request.setup, list[Comparison]()
    sets = input_sets(setup.inputs)
    if len(sets) > 1 and (setup.recording or is_recording(setup.reference)):
        raise IrlensError("a recording holds the tensors of one input; name a file, not a folder")
    for options in sets:
        result = _compare_once(replace(request, setup=replace(setup, inputs=options)), report)
        if len(sets) > 1:
            shown = "the first that shows a divergence" if result.divergences else "the worst"
            note = f"Of {len(sets)} inputs this is {shown}: {', '.join(options.files)}."
            result = replace(result, notes=[*result.notes, note])
        if result.divergences:
            return result
        # A folder may be large, so only the worst so far is kept.
        agreeing = [max([*agreeing, result], key=_worst_output)]
    return agreeing[0]


def _worst_output(comparison: Comparison) -> float:
    outputs = (pair.metrics for pair in comparison.pairs if pair.output and pair.metrics)
    return max((metrics.relative_l2 or 0 for metrics in outputs), default=0)


def _compare_once(request: CompareRequest, report: Report) -> Comparison:
    with np.errstate(all="ignore"):
        stage = Stage(request, report)
        blame = Blame(stage)
        ensure_meaningful(stage, blame)
        pairs = list(_pairs(stage, blame))
        verdict = verdict_on(stage, blame, pairs)
    links = stage.pairing.links.values()
    title, other_title = _title_of_own(stage), _title(stage.other, "f32", None)
    unpaired = _unpaired(stage.own, {link.own for link in links if stage.arrays(link)})
    other_unpaired = _unpaired(stage.other, {link.other for link in links})
    is_own_reference = stage.is_recorded
    return Comparison(
        title if is_own_reference else other_title,
        other_title if is_own_reference else title,
        pairs,
        blame.divergences,
        verdict,
        unpaired_reference=unpaired if is_own_reference else other_unpaired,
        unpaired_candidate=other_unpaired if is_own_reference else unpaired,
        notes=list(_notes(stage)),
        run=_numeric_run(request, stage, blame, pairs),
        setup=request.setup,
    )


def _pairs(stage: Stage, blame: Blame) -> Iterator[Pair]:
    depths: dict[int, int] = {}
    for place, tensor in enumerate(stage.own.tensors):
        before = (depths.get(source.layer, -1) for source in stage.own.sources(tensor.layer))
        depths[tensor.layer] = 1 + max(before, default=-1) if stage.own.model else place
    for tensor, link in stage.pairing.links.items():
        if (arrays := stage.arrays(link)) is None:
            continue
        own = _tensor(stage.own, tensor, arrays[0 if stage.is_recorded else 1])
        other = _tensor(stage.other, link.other, stage.other.tensors[link.other])
        fits = arrays[0].shape == arrays[1].shape
        is_last = tensor in blame.of_model.last and stage.own.model is not None
        own_error = blame.of_model.own_errors.get(tensor)
        yield Pair(
            *((own, other) if stage.is_recorded else (other, own)),
            depths[tensor.layer],
            link.basis.label,
            _status(stage, blame, link, arrays),
            measure(*arrays) if fits else None,
            own_error if own_error is not None and np.isfinite(own_error) else None,
            bool(link.alignment and link.alignment.is_transposed),
            check_output(*arrays) if fits and is_last else None,
        )


def _tensor(side: Side, tensor: Output, array: Array) -> Tensor:
    key = side.layer(tensor).key if side.model else None
    return Tensor(key, side.name(tensor), tensor.port, summarize(array))


def _status(stage: Stage, blame: Blame, link: Link, arrays: tuple[Array, Array]) -> Status:
    if link.own in blame.blamed:
        return "diverges"
    tracers = (tracer for tracer in (blame.of_model, blame.of_device) if tracer)
    for tracer in tracers:
        status = tracer.statuses.get(link.own, "agrees")
        if status == "inherited" and not blame.divergences:
            return "rounding"
        if status != "agrees":
            return status
    error = link.error if stage.candidate in (stage.own, stage.other) else relative_error(*arrays)
    if error <= LIMITS["f32"]:
        return "agrees"
    is_spoiled = error > LIMITS["bf16"] and any(d.cause == "rounding" for d in blame.divergences)
    return "inherited" if is_spoiled else "rounding"


def _unpaired(side: Side, paired: set[Output]) -> list[str]:
    layers = {tensor.layer for tensor in paired}
    return list(dict.fromkeys(side.name(t) for t in side.tensors if t.layer not in layers))


def _title(side: Side, precision: str, backend: str | None) -> str:
    if side.model is None:
        return f"{side.title} (recorded)"
    return f"{side.title} ({describe_backend(backend or side.model.document.backend, precision)})"


def _title_of_own(stage: Stage) -> str:
    if stage.device and not stage.is_recorded:
        return f"{stage.own.title} (run by {stage.setup.backend} in {stage.half or 'f32'})"
    half = None if stage.is_recorded else stage.half
    return _title(stage.own, half or "f32", stage.setup.backend)


def _notes(stage: Stage) -> Iterator[str]:
    own, asked = stage.own, stage.setup.precision
    yield from stage.mapping_notes
    for side in (stage.other, own):
        if side.failure:
            yield f"The run stopped early. {side.failure}."
    if stage.device and not stage.is_recorded and asked not in ("declared", stage.half or "f32"):
        yield f"The device does not compute in {asked}; it used {stage.half or 'f32'}."
    if own.model and own.model.graph.outputs and not own.failure:
        missing = [
            f"'{own.name(t)}'" for t in own.model.graph.outputs if t not in stage.pairing.links
        ]
        if missing:
            more = " and more" if len(missing) > _MOST_NAMES else ""
            names = ", ".join(missing[:_MOST_NAMES])
            yield f"Not compared, for want of a counterpart: the output {names}{more}."


def _numeric_run(
    request: CompareRequest, stage: Stage, blame: Blame, pairs: list[Pair]
) -> RunResult | None:
    """The rules on precision need a run that was watched, which is worth it only in these cases."""
    if request.model is None:
        return None
    if stage.device:
        is_wanted = any(each.cause == "rounding" for each in blame.divergences)
    else:
        is_wanted = bool(stage.half) or any(pair.candidate.statistics.nan for pair in pairs)
    if not is_wanted:
        return None
    precision, backend = stage.simulation
    runs = Runs(
        RunRequest(request.model, stage.setup.inputs, precision, backend=backend), stage.report
    )
    runs.add(stage.setup.inputs, stage.own.inputs)
    return runs.result()

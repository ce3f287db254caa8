"""The job behind the tensor view: it runs a model up to one layer, and pictures the output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Output
from ...model.problems import IrlensError
from ..backends.computed import Computed
from ..backends.registry import create_runner
from ..backends.scheduling import schedule
from ..compare.experiment import aligned_tensors
from ..compare.messages import CompareRequest, CompareSetup
from ..decoding.decoder import start_decoding
from ..decoding.steps import Steps
from ..decoding.token_axes import token_axes
from ..inputs.prepare import prepare_inputs
from ..options import RunOptions
from ..worker.protocol import ModelSource, ReportProgress, Request, message
from .picture import Framing, Picture, take_picture


@message
@dataclass(frozen=True)
class Subject:
    """Everything that decides a tensor's values, but for the contents of files."""

    model: ModelSource
    options: RunOptions
    key: str
    port: int
    comparison: CompareSetup | None = None


@message
@dataclass(frozen=True)
class TensorRequest(Request[Picture]):
    subject: Subject
    framing: Framing
    may_reuse: bool = False
    """Whether the arrays of the last request will do, as when only the page is turned."""


class _Shown(NamedTuple):
    tensors: dict[str, Array]
    texts: Sequence[Sequence[str]] = ()
    """The tokens of each text that an axis may run along."""


_kept: list[tuple[Subject, _Shown]] = []
"""The last subject with its tensors, if there is one."""


def inspect(request: TensorRequest, report: ReportProgress) -> Picture:
    subject = request.subject
    if not (request.may_reuse and _kept and _kept[0][0] == subject):
        _kept.clear()
        tensors, texts = _both_sides(subject, report) or _compute(subject, report)
        drawable = {title: _drawable(array) for title, array in tensors.items()}
        _kept.append((subject, _Shown(drawable, texts)))
    shown = _kept[0][1]
    return take_picture(shown.tensors, request.framing, shown.texts)


def _both_sides(subject: Subject, report: ReportProgress) -> _Shown | None:
    if (setup := subject.comparison) is None:
        return None
    with np.errstate(all="ignore"):
        request = CompareRequest(setup, subject.model)
        step, feeds = subject.options.shown_step, list[Mapping[int, Array]]()
        arrays = aligned_tensors(request, subject.key, subject.port, report, step, feeds.append)
    if arrays is None:
        return None
    own, other = "this model", Path(setup.recording or setup.reference).name
    titles = (other, own) if setup.recording else (own, other)
    texts = token_axes(subject.model.read(), feeds[0], step, subject.options)
    return _Shown(dict(zip(titles, reversed(arrays))), texts)


def _compute(subject: Subject, report: ReportProgress) -> _Shown:
    """In a body, the values of the last iteration."""
    model = subject.model.read()
    layer = model.find(subject.key)
    assert layer is not None
    outer = layer.outermost
    wanted = [Output(outer.position, subject.port if outer is layer else 0)]
    options, step = subject.options, subject.options.shown_step
    is_whole = step > 1 or options.has_prompts
    inputs = prepare_inputs(model, options, ends=() if is_whole else wanted)
    start_decoding(model, inputs, step)
    turn = {at: n for n, at in enumerate(schedule(model.graph, wanted, frozenset(inputs)))}
    seen: list[Array] = []

    def observe(computed: Computed) -> None:
        if computed.layer.view.owner is None:
            report(turn.get(computed.layer.position, 0) / len(turn), computed.layer.name)
        elif computed.layer == layer:
            seen.append(computed.outputs[subject.port])

    runner = create_runner(model, options.precision, observe)
    run = Steps(runner, model, inputs, step, wanted)
    run.on_start = seen.clear
    (result,) = run.finish()
    if outer is not layer and not seen:
        raise IrlensError(f"the run gave no values for {layer.label}, inside {outer.label}")
    return _Shown({"": seen[-1] if seen else result}, token_axes(model, inputs, step, options))


def _drawable(array: Array) -> Array:
    if array.dtype.kind in "OSUc":
        raise IrlensError("the tensor does not hold real numbers, so there is nothing to draw")
    if not array.size:
        raise IrlensError("the tensor is empty in this run, so there is nothing to draw")
    return array.astype("f8" if array.dtype.kind in "iu" or array.itemsize > 4 else "f4")

"""Verifies a decoder whose cache was given a fixed length, against the one whose cache grows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.model import Model
from ...model.problems import IrlensError
from ..inputs.prepare import prepare_inputs
from ..inputs.roles import Kind, role_of
from ..measures import output_difference
from ..options import RunOptions
from ..worker.protocol import ReportProgress
from .engine_check import ChangeFailed, ModelChange, are_distinct, is_blank
from .engines import STATE_STEPS, Engine, describe_engines, own_engine, real_engine
from .verdict import Verdict

_Step = dict[str, Array]
"""The inputs of one inference, by name."""


def verify_fixed_cache(
    before: Model, after: Model, options: RunOptions, report: ReportProgress
) -> Verdict:
    change = ModelChange(before, after, options.tolerance, may_differ=False)
    engines = [own_engine(after), *filter(None, [real_engine(after)])]
    names, largest = tuple(engine.name for engine in engines), 0.0
    expected: list[list[Array]] = []
    try:
        growing, padded = zip(*_steps(after, options))
        for engine in engines:
            report(0.5, f"decoding {engine.place}")
            expected = _decode(engine, before, growing)
            largest = max(largest, _compare(change, engine, expected, padded))
    except ChangeFailed as error:
        return Verdict("failed", str(error), None, names)
    except IrlensError as error:
        return Verdict("not-run", str(error))
    shown = (
        f"{len(padded)} steps with the fixed cache give what they give with the growing one "
        f"{describe_engines(names, after)}"
    )
    values = list(zip(*expected))
    if not any(are_distinct(each, change.tolerance) and not is_blank(each[-1]) for each in values):
        return Verdict("not-run", f"{shown}, but the steps' outputs do not differ", None, names)
    return Verdict("verified", f"{shown} (largest difference {largest:.2g})", largest, names)


def _steps(model: Model, options: RunOptions) -> Iterator[tuple[_Step, _Step]]:
    """Other tokens at each step: with a mask that grows, and with one that is padded."""
    kinds = {layer.name: role_of(model, layer).kind for layer in model.inputs}
    mask = next(name for name in kinds if kinds[name] is Kind.MASK and "encoder" not in name)
    tokens = [name for name in kinds if kinds[name] in (Kind.INDICES, Kind.DATA)]
    for step in range(STATE_STEPS):
        seeded = replace(options, files=(), shapes={}, seed=options.seed + step)
        padded = {model.top.layer(at).name: a for at, a in prepare_inputs(model, seeded).items()}
        count = next(padded[name].shape[1] for name in tokens if padded[name].ndim > 1)
        if (seen := count * (step + 1)) > padded[mask].shape[-1]:
            if step > 1:
                return
            raise IrlensError("the cache is shorter than one step's input, so no step reads it")
        for name in (name for name in kinds if kinds[name] is Kind.POSITIONS):
            padded[name] = np.zeros_like(padded[name])
            padded[name][...] = np.arange(seen - count, seen)
        padded[mask] = np.zeros_like(padded[mask])
        padded[mask][..., -seen:] = 1
        yield padded | {mask: np.ascontiguousarray(padded[mask][..., -seen:])}, padded


def _decode(engine: Engine, model: Model, steps: Sequence[_Step]) -> list[list[Array]]:
    runner = engine.create(model)
    fed = ({layer.position: step[layer.name] for layer in model.inputs} for step in steps)
    return [runner.infer(model.top, inputs, model.graph.outputs) for inputs in fed]


def _compare(
    change: ModelChange, engine: Engine, expected: list[list[Array]], steps: Sequence[_Step]
) -> float:
    """The largest difference."""
    try:
        actual = _decode(engine, change.after, steps)
    except IrlensError:
        raise ChangeFailed(f"with a fixed cache the model does not run {engine.place}") from None
    largest = 0.0
    for step, (olds, news) in enumerate(zip(expected, actual), 1):
        for tensor, old, new in zip(change.after.graph.outputs, olds, news):
            if (difference := output_difference(old, new)).exceeds(change.limit(tensor, "rewrite")):
                raise ChangeFailed(
                    f"with a fixed cache, {change.name(tensor)} {difference.describe()} at step "
                    f"{step} {engine.place}; perhaps it counts positions from its cache"
                )
            largest = max(largest, difference.max_difference or 0.0)
    return largest

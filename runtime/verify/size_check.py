"""Verifies that a model takes other sizes than the one that it was exported with.

A short input must give what a long one gives whose end is masked, or lies in the future of a causal
model. Whether the end really does not count is first tried out on the long side alone.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ...model.core.dims import format_shape
from ...model.core.dtypes import Array
from ...model.core.tensor import shapes_conflict
from ...model.problems import IrlensError
from ..backends.computed import LayerError
from ..inputs.prepare import prepare_inputs
from ..inputs.roles import Kind, role_of
from ..measures import output_difference
from ..options import RunOptions
from ..worker.protocol import ReportProgress
from .engine_check import ChangeFailed, ModelChange, are_distinct, is_blank
from .engines import Engine, EngineSession, describe_engines, has_state, own_engine, real_engine
from .inputs import Sample, masked_value
from .job import compare_models
from .requests import VerifySizesRequest
from .verdict import Verdict

Shapes: TypeAlias = Mapping[str, Sequence[int]]
"""By input name."""


def verify_sizes(request: VerifySizesRequest, report: ReportProgress) -> Verdict:
    before, after = request.before.read(), request.after.read()
    options, same = replace(request.options, shapes=request.traced), None
    declared = {layer.name: layer.lowered.outputs[0].shape for layer in after.inputs}
    if not any(shapes_conflict(declared[name], tuple(s)) for name, s in request.traced.items()):
        same = compare_models(before, after, options, None, report, may_differ=request.may_differ)
        if same.status != "verified" or _describe(request.tried[0]) == _describe(request.traced):
            return same
    change = ModelChange(before, after, options.tolerance, may_differ=False)
    engines = [own_engine(after), *filter(None, [real_engine(after)])]
    check, names = _SizeCheck(change, replace(options, files=())), [each.name for each in engines]
    try:
        for engine in engines:
            for shapes in request.tried:
                report(0.5, f"running {_describe(shapes)} {engine.place}")
                check.add(engine, shapes)
    except ChangeFailed as error:
        return Verdict("failed", str(error), None, tuple(dict.fromkeys(names)))
    except IrlensError as error:
        return Verdict("not-run", str(error))
    names = list(dict.fromkeys(names))
    lead = "the outputs are the same at the exported size; " if same else ""
    tried = " and ".join(map(_describe, request.tried))
    place, difference = describe_engines(names, after), check.difference
    if check.doubts:
        detail = f"{lead}the model runs at {tried} {place}, but {check.doubts[0]}"
        return Verdict("not-run", detail, None, tuple(names))
    way = "padded and masked" if check.masks else "continued"
    detail = (
        f"{lead}at {tried} a short input gives what it gives when it is {way}, {place} "
        f"(largest difference {difference:.2g})"
    )
    return Verdict("verified", detail, difference, tuple(names))


class _SizeCheck:
    def __init__(self, change: ModelChange, options: RunOptions) -> None:
        self._change, self._options = change, options
        self.doubts: list[str] = []
        self.difference = 0.0
        roles = ((layer.name, role_of(change.after, layer)) for layer in change.after.inputs)
        self.masks = {name for name, role in roles if role.kind is Kind.MASK}
        if has_state(change.after):
            self.doubts.append("a state of another size has nothing to be compared with")

    def add(self, engine: Engine, shapes: Shapes) -> None:
        change, traced = self._change, self._options.shapes
        old, new = EngineSession(engine, change.before), EngineSession(engine, change.after)
        gaps = [a - b for name in shapes for a, b in zip(shapes[name], traced.get(name, ()))]
        is_shorter, is_longer = max(gaps, default=1) <= 0, min(gaps, default=-1) >= 0
        sides = (old, traced, new, shapes) if is_shorter else (new, shapes, old, traced)
        # An image's edge reaches far into every feature map, so there is no use in trying.
        is_sequence = all(len(shape) < 4 for shape in shapes.values())
        if not (is_sequence and (is_shorter or is_longer) and self._compare(engine, *sides)):
            outputs = self._run(new, self._generate(new, shapes, 0), engine)
            self.doubts.append(
                "it gives only NaN there"
                if all(map(is_blank, outputs))
                else "outputs of another size have nothing to be compared with"
            )

    def _compare(
        self,
        engine: Engine,
        long: EngineSession,
        long_shapes: Shapes,
        short: EngineSession,
        short_shapes: Shapes,
    ) -> bool:
        """False if the end of the long input counts, or the outputs show nothing."""
        change, results = self._change, list[list[Array]]()
        for seed in (0, 1):
            first, other = (self._generate(long, long_shapes, n) for n in (seed, seed + 2))
            padded, continued, cut = zip(*self._variants(first, other, short_shapes, padding=seed))
            expected = self._run(long, dict(padded), engine)
            rival = self._run(long, dict(continued), engine)
            actual = self._run(short, dict(cut), engine)
            expected = [_cropped(array, new.shape) for array, new in zip(expected, actual)]
            for tensor, old, new, again in zip(change.after.graph.outputs, expected, actual, rival):
                # Quantizers that adapt to their input see the padding, and round otherwise.
                limit = change.limit(tensor, "rewrite")
                is_padding_seen = output_difference(old, _cropped(again, old.shape)).exceeds(limit)
                if old.shape != new.shape or is_blank(old) or is_padding_seen:
                    return False
                if (difference := output_difference(old, new)).exceeds(limit):
                    raise ChangeFailed(
                        f"at {_describe(short_shapes)}, {change.name(tensor)} "
                        f"{difference.describe()} against the same input at "
                        f"{_describe(long_shapes)} {engine.place}"
                    )
                self.difference = max(self.difference, difference.max_difference or 0.0)
            results.append(expected)
        return any(are_distinct(arrays, change.tolerance) for arrays in zip(*results))

    def _variants(
        self, first: Mapping[str, Array], other: Mapping[str, Array], shapes: Shapes, padding: int
    ) -> Iterator[tuple[tuple[str, Array], ...]]:
        """For each input: a long value, the same with another end, and the short one.

        `padding` is how many positions the short one itself has masked.
        """
        for name, array in first.items():
            shape = shapes.get(name, array.shape)
            head = tuple(map(slice, shape))
            padded, continued = array.copy(), other[name].copy()
            if name in self.masks and name in shapes:
                kept = array.flat[0]
                padded[...] = masked_value(np.full_like(array, kept))
                padded[(*head[:-1], slice(max(shape[-1] - padding, 1)))] = kept
                continued = padded
            continued[head] = padded[head]
            yield (name, padded), (name, continued), (name, np.ascontiguousarray(padded[head]))

    def _generate(self, session: EngineSession, shapes: Shapes, offset: int) -> dict[str, Array]:
        model, seed = session.model, self._options.seed + offset
        sample = prepare_inputs(model, replace(self._options, shapes=shapes, seed=seed))
        return {model.top.layer(at).name: array for at, array in sample.items()}

    def _run(
        self, session: EngineSession, inputs: Mapping[str, Array], engine: Engine
    ) -> list[Array]:
        sample: Sample = {layer.position: inputs[layer.name] for layer in session.model.inputs}
        try:
            return session.run(sample, 1)[0]
        except IrlensError as error:
            if session.model is self._change.before or not self._original_runs(engine):
                raise
            shapes = {name: array.shape for name, array in inputs.items()}
            # The kernel's own words are about arrays that the user has never seen.
            place = f"at {error.layer.label}" if isinstance(error, LayerError) else engine.place
            raise ChangeFailed(f"with {_describe(shapes)} the model fails {place}") from None

    def _original_runs(self, engine: Engine) -> bool:
        session = EngineSession(engine, self._change.before)
        try:
            self._run(session, self._generate(session, self._options.shapes, 0), engine)
        except IrlensError:
            return False
        return True


def _cropped(array: Array, shape: tuple[int, ...]) -> Array:
    return array[tuple(map(slice, shape))] if array.ndim == len(shape) and shape else array


def _describe(shapes: Shapes) -> str:
    return " with ".join(dict.fromkeys(map(format_shape, shapes.values())))

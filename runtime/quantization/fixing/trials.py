"""The inputs of a fix, with the source's outputs: some to fit it to, and others to verify it on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.model import Model
from ...compare.feeding import data_inputs, feed_both
from ...compare.pairing.alignment import Alignment
from ...compare.pairing.pairs import Pairing
from ...compare.sides import Side
from ...inputs.layouts import is_channels_last
from ...inputs.prepare import input_sets
from ...options import RunOptions
from ...tolerances import TOLERANCES
from ...verify.engines import has_state, own_engine
from ...worker.protocol import ReportProgress
from ..samples import Sample, spread

_HELD_OUT_EVERY = 4
_NOISE = 0.05


class Trials(NamedTuple):
    fitted: list[Sample]
    held_out: list[Sample]
    is_varied: bool
    """Whether the one that is held out was made from the only input."""


def read_trials(
    model: Model, source: Model, options: RunOptions, report: ReportProgress
) -> Trials | None:
    """None unless every output of the source has a counterpart."""
    sets = input_sets(options)
    feeds = [feed_both(source, model, sets[at], is_signed=False) for at in spread(len(sets))]
    pairs: list[tuple[Mapping[int, Array], Mapping[int, Array]]] = list(feeds)
    varied = len(pairs) == 1 and _varied(source, model, *pairs[0])
    if varied:
        pairs.append(varied)
    samples, links = list[Sample](), None
    for other, (_, ours) in zip(_sides(source, [theirs for theirs, _ in pairs]), pairs):
        report(len(samples) / len(pairs), "running the source")
        if links is None:
            (own,) = _sides(model, [ours])
            links = Pairing(own, other, TOLERANCES["quantized"]).outputs
        found = {link.own: (link.alignment, other.tensors[link.other]) for link in links}
        if len(found) < len(other.tensors) or not all(link.alignment for link in links):
            return None
        samples.append(sample := Sample.of(model, ours))
        sample.expected = [_aligned(*found[o]) if o in found else None for o in model.graph.outputs]
    count = len(samples)
    held = set(range(count - 1, 0, -_HELD_OUT_EVERY))
    fitted = [each for at, each in enumerate(samples) if at not in held]
    return Trials(fitted, [samples[at] for at in sorted(held)], bool(varied))


def _sides(model: Model, feeds: Sequence[Mapping[int, Array]]) -> Iterator[Side]:
    """Only the outputs of each, from the initial state."""
    engine, outputs = own_engine(model), model.graph.outputs
    first = engine.create(model)
    with first.repeating():
        for inputs in feeds:
            runner = (first.twin() or engine.create(model)) if has_state(model) else first
            arrays = runner.infer(model.top, inputs, outputs)
            yield Side("", model, dict(zip(outputs, arrays)), inputs, inputs)


def _aligned(alignment: Alignment | None, array: Array) -> Array:
    """The alignment is that of the first input, whose length may be another."""
    assert alignment is not None
    moved = array.transpose(alignment.axes)
    return moved if moved.ndim == len(alignment.shape) else _reshaped(moved, alignment.shape)


def _reshaped(array: Array, shape: tuple[int, ...]) -> Array:
    if array.size == np.prod(shape):
        return array.reshape(shape)
    sizes = iter(array.squeeze().shape)
    return array.reshape([1 if size == 1 else next(sizes, 1) for size in shape])


def _varied(
    source: Model, model: Model, theirs: Mapping[int, Array], ours: Mapping[int, Array]
) -> tuple[Mapping[int, Array], Mapping[int, Array]] | None:
    """The same input with a little noise, and mirrored if it is an image. None for tokens alone."""
    changed = dict(theirs), dict(ours)
    for layer in data_inputs(model):
        array = ours[layer.position]
        twins = [at for at, other in theirs.items() if np.array_equal(other, array)]
        if not twins:
            return None
        if array.ndim > 3:
            array = np.flip(array, -2 if is_channels_last(layer) else -1)
        noise = np.random.default_rng(0).normal(0, _NOISE * array.std(), array.shape)
        array = (array + noise).clip(array.min(), array.max()).astype(array.dtype)
        changed[0][twins[0]] = changed[1][layer.position] = array
    return changed if data_inputs(model) else None

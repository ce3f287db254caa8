"""Gives the candidate the noise that the reference drew, since no two engines draw alike."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ..backends.backend import Adjuster
from ..kinds import NOISE_TYPES, is_random
from .pairing.pairs import Pairing
from .sides import Side, data_tensors

# Two samples of one distribution differ by more standard errors once in hundreds of millions.
_MAX_STANDARD_ERRORS = 6


def random_layers(model: Model) -> list[Layer]:
    """The layers of the model's own scope that draw random numbers, or hold one that does."""
    return list(dict.fromkeys(layer.outermost for layer in model.layers() if is_random(layer)))


def noise_tensors(model: Model) -> list[Output]:
    """The last tensors that depend on chance and on no input: there two models can agree.

    Before that they need not: a converter makes normal noise from uniform noise.
    """
    sources = [each.position for each in model.top.layers() if each.source.type in NOISE_TYPES]
    if not sources:
        return []
    data = {tensor.layer for tensor in data_tensors(model, follows_noise=False)}
    graph, noise = model.graph, set(sources)
    for at in graph.wiring.order:
        if at not in data and any(source and source.layer in noise for source in graph.sources[at]):
            noise.add(at)
    layers = (model.top.layer(at) for at in graph.wiring.order if at in noise)
    return [
        Output(layer.position, 0)
        for layer in layers
        if len(layer.source.outputs) == 1
        and any(user.position in data or not user.source.outputs for user, _ in layer.consumers())
    ]


class SharedNoise(Adjuster):
    """Puts the reference's noise in the place of noise of the same shape and distribution."""

    def __init__(self, model: Model, reference: Side) -> None:
        assert reference.model is not None
        self._model, self._reference = model, reference
        self._own = {model.top.layer(tensor.layer) for tensor in noise_tensors(model)}
        self._theirs = [t for t in noise_tensors(reference.model) if t in reference.tensors]
        self.given: dict[int, Array] = {}
        """By the position of the candidate's layer."""
        self.mismatched: set[Layer] = set()
        """The layers whose own noise has another distribution, and so was left as it is."""

    def outputs(self, layer: Layer, inputs: Sequence[Array], arrays: list[Array]) -> list[Array]:
        if layer not in self._own:
            return arrays
        reference, names = self._reference, set(self._model.tensor_names(layer, 0))
        assert reference.model is not None
        fitting = [t for t in self._theirs if reference.tensors[t].shape == arrays[0].shape]
        named = [
            tensor
            for tensor in fitting
            if not names.isdisjoint(reference.model.tensor_names(reference.layer(tensor), 0))
        ]
        if len(options := named or fitting) != 1:
            return arrays
        noise = reference.tensors[options[0]]
        if not _are_alike(noise, arrays[0]):
            self.mismatched.add(layer)
            return arrays
        self.given[layer.position] = noise = noise.astype(arrays[0].dtype)
        return [noise]


def unshared_noise(
    pairing: Pairing, shared: SharedNoise | None, device: Side | None
) -> dict[Output, Layer]:
    """The own tensors that each side draws for itself, each with a random layer behind it."""
    own, other = pairing.own, pairing.other
    if own.model is None:
        return {}
    ours, theirs = (random_layers(side.model) if side.model else [] for side in (own, other))
    if theirs and not ours:
        drawn = _drawn(other, theirs, ())
        return {t: drawn[link.other] for t, link in pairing.links.items() if link.other in drawn}
    # Noise that the reference does not have is a fault like any other.
    if other.model and not theirs and device is None:
        return {}
    settled = [*own.feed, *(each.position for each in shared.mismatched)] if shared else own.feed
    return _drawn(own, ours, () if device else settled)


def _drawn(side: Side, layers: Sequence[Layer], settled: Container[int]) -> dict[Output, Layer]:
    by_position, found = {layer.position: layer for layer in layers}, dict[Output, Layer]()
    for tensor in (each for each in side.tensors if layers and each.layer not in settled):
        inherited = (found[source] for source in side.sources(tensor.layer) if source in found)
        if layer := next(inherited, by_position.get(tensor.layer)):
            found[tensor] = layer
    return found


def _are_alike(one: Array, other: Array) -> bool:
    """By mean and mean square. A few values cannot tell."""
    if one.size < 2 * _MAX_STANDARD_ERRORS:
        return True
    for power in (1, 2):
        first, second = (each.astype(np.float64) ** power for each in (one, other))
        error = math.sqrt((first.var() + second.var()) / one.size)
        if abs(first.mean() - second.mean()) > _MAX_STANDARD_ERRORS * error:
            return False
    return True

"""How far the number formats between two sides move a tensor, as simulations show."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

from ....model.core.dtypes import Array
from ....model.core.graph import Output
from ...backends.registry import stepping_backend
from ...measures import finite, output_difference
from ...number_formats import model_format
from ...run.statistics import rms
from ...tolerances import TOLERANCES
from ..experiment import Experiment
from ..pairing.pairs import Pairing, TensorLink
from ..sides import Side
from .rounding_noise import RoundingNoise

# A draw of noise only estimates an error. A device also sums in another order, perhaps in 16 bits.
_SLACK = 3
_DEVICE_SLACK = 5
# The error of a few values can come out small by chance, so then the noise is drawn again.
_MAX_DRAWS = 4
_MANY_VALUES = 64
# Two engines differ by nearly this much in f32, whatever tolerance is asked for.
_MIN_LIMIT = 1e-5

_Measure = Callable[[Output, Array, Array], float]


class RoundingEffect:
    """Runs nothing until it is asked: most healthy pairs are close enough without an excuse."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._noisy = cache(self._run_with_noise)

    def explains(
        self, link: TensorLink, error: float, *, is_exact: bool, is_share: bool = False
    ) -> bool:
        """Whether a tensor may be this far off. `is_exact` leaves computing in 16 bits out.

        `is_share` says that `error` is the share of labels that differ.
        """
        measure = self._share if is_share else None
        is_device = self._experiment.device is not None and not is_exact
        is_large = self._experiment.own.tensors[link.own].size >= _MANY_VALUES
        draws = 1 if is_large and not is_share else _MAX_DRAWS
        computing = 0.0 if is_exact else self._of_computing(link, measure)
        slack = _DEVICE_SLACK if is_device else _SLACK
        return error <= slack * computing or any(
            error <= slack * (computing + self._of_storage(link, draw, is_device, measure))
            for draw in range(draws)
        )

    def is_mostly_computing(self, link: TensorLink, error: float) -> bool:
        """Whether computing in 16 bits alone explains an error."""
        slack = _DEVICE_SLACK if self._experiment.device else _SLACK
        return error <= slack * self._of_computing(link)

    def limit(self, link: TensorLink, pairing: Pairing, *, is_device: bool) -> float:
        """The error up to which a tensor inside the model counts as rounded."""
        chosen, floor = self._experiment.setup.options.tolerance, TOLERANCES["f32"]
        if chosen is not None:
            floor = max(min(chosen, floor), _MIN_LIMIT)
        if link.error <= floor or pairing.own.model is None:
            return floor
        is_narrow = is_device or pairing.other.model is None
        computing = self._of_computing(link) if is_narrow else 0.0
        storage = self._of_storage(link, 0, is_device)
        slack = _DEVICE_SLACK if is_device else _SLACK
        return max(floor, min(slack * storage, pairing.limit), slack * computing)

    def usual_scale(self, link: TensorLink) -> float:
        """The size of an output of few values on another input; 0 for a larger output."""
        experiment = self._experiment
        if experiment.own.model is None or experiment.own.tensors[link.own].size >= _MANY_VALUES:
            return 0.0
        usual = experiment.probe and experiment.probe.tensors.get(link.own)
        return 0.0 if usual is None or usual.dtype.kind != "f" else finite(rms(usual)) or 0.0

    def _share(self, tensor: Output, expected: Array, actual: Array) -> float:
        meaning = self._experiment.pairing.meanings.get(tensor)
        return output_difference(expected, actual, meaning).distance

    def _of_computing(self, link: TensorLink, measure: _Measure | None = None) -> float:
        measure = measure or self._experiment.pairing.error
        own, rounded = self._experiment.own, self._experiment.rounded
        if rounded is None or link.own not in rounded.tensors:
            return 0.0
        return measure(link.own, own.tensors[link.own], rounded.tensors[link.own])

    def _of_storage(
        self, link: TensorLink, draw: int, is_device: bool, measure: _Measure | None = None
    ) -> float:
        measure = measure or self._experiment.pairing.error
        experiment, errors = self._experiment, list[float]()
        if experiment.own is experiment.other and not is_device:
            return 0.0
        noisy = self._noisy(experiment.own, draw, is_device)
        if noisy and link.own in noisy.tensors:
            pair = experiment.own.tensors[link.own], noisy.tensors[link.own]
            errors.append(measure(link.own, *pair))
        theirs = experiment.pairing.links.get(link.own)
        if theirs and theirs.alignment and experiment.own is not experiment.other:
            noisy = self._noisy(experiment.other, draw, False)
            if noisy and theirs.other in noisy.tensors:
                arrays = experiment.other.tensors[theirs.other], noisy.tensors[theirs.other]
                if arrays[0].shape == arrays[1].shape:
                    errors.append(measure(link.own, *map(theirs.alignment.apply, arrays)))
        # Noise that breaks a run says nothing about the rounding that it stands for.
        return sum(filter(math.isfinite, errors))

    def _run_with_noise(self, side: Side, draw: int, is_device: bool) -> Side | None:
        model, experiment = side.model, self._experiment
        if model is None or model_format(model) == "f32":
            return None
        # A device's integer kernels round in their own way, even what both models share.
        noise = RoundingNoise(draw, set() if is_device else experiment.shared_roundings)
        backend = stepping_backend(model).name
        return experiment.run(model, side.feed, "f32", backend, [noise])

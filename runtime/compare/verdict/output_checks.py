"""Checks each output against the reference's. The verdict rests on these alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...measures import Difference, Meaning, output_difference
from ...numerics.precision import SMALLEST_NORMAL
from ...outputs import holds_levels
from ...tolerances import TOLERANCES
from ..experiment import Experiment
from ..pairing.pairs import TensorLink
from ..sides import Side
from .rounding_effect import RoundingEffect


@dataclass(frozen=True)
class CheckedOutput:
    link: TensorLink
    name: str
    difference: Difference
    tolerance: float | None
    """None where the narrow formats do not explain the error, and so earn it no tolerance."""
    is_explained: bool
    """Whether a simulation of the number formats moves the output about as far."""
    passes: bool
    is_mostly_nan: bool
    """In the reference, which then has nothing to be compared with."""


def check_outputs(
    experiment: Experiment, effect: RoundingEffect, side: Side | None = None
) -> list[CheckedOutput]:
    """Those of the candidate as it was asked for, or of the run `side` of the own model."""
    found = (_check(experiment, effect, link, side) for link in experiment.pairing.outputs)
    return [each for each in found if each]


def _check(
    experiment: Experiment, effect: RoundingEffect, link: TensorLink, side: Side | None
) -> CheckedOutput | None:
    if (arrays := experiment.arrays(link, side)) is None:
        return None
    own, meaning = experiment.own, experiment.pairing.meanings.get(link.own, Meaning())
    difference = output_difference(*arrays, meaning)
    chosen, tolerance = experiment.setup.options.tolerance, TOLERANCES["f32"]
    if chosen is not None:
        passes, tolerance = difference.error <= chosen, chosen
    else:
        passes = difference.distance <= (0 if difference.is_discrete else tolerance)
    is_explained = False
    if not passes and own.model is None:
        # With no model to simulate, the formats of two recordings are given their due.
        is_explained = experiment.format != "f32" and not difference.exceeds(
            TOLERANCES[experiment.format]
        )
    elif not passes and difference.max_difference is not None:
        is_exact = side is own and not experiment.is_recorded and experiment.other.model is not None
        is_explained = effect.explains(
            link, difference.distance, is_exact=is_exact, is_share=difference.is_discrete
        )
    elif passes and difference.distance and experiment.half and side is not own:
        is_explained = effect.is_mostly_computing(link, difference.distance)
    if is_explained and not passes and chosen is None:
        tolerance = TOLERANCES[experiment.format]
        if difference.error > tolerance:
            # A value that lies near zero by chance, as an unlikely class does, magnifies rounding.
            smallest = SMALLEST_NORMAL["f16"] if experiment.half else 0
            scale = max(effect.usual_scale(link), smallest, meaning.min_scale)
            is_one_step = difference.is_discrete and difference.max_difference == 1
            are_levels = bool(is_one_step and own.model and holds_levels(own.model, link.own))
            meaning = meaning._replace(min_scale=scale, are_levels=are_levels)
            difference = output_difference(*arrays, meaning)
        passes = difference.error <= tolerance
    elif not passes and chosen is None and experiment.format != "f32":
        tolerance = None
    expected = arrays[0]
    is_mostly_nan = expected.dtype.kind == "f" and 2 * np.isnan(expected).sum() > expected.size
    name = own.output_name(link.own)
    return CheckedOutput(
        link, name, difference, tolerance, is_explained, passes, bool(is_mostly_nan)
    )

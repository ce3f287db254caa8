"""Names the cause of a difference, but only one that a new run proves."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from ....model.core.dtypes import Array
from ....model.problems import IrlensError
from ..changes import changed_model
from ..hypotheses import attributes, layout, preprocessing, weights
from ..hypotheses.hypothesis import Remedy, Trial
from ..pairing.pairs import Link
from .regions import Region

Hypothesis: TypeAlias = Callable[[Region], Iterator[Trial]]

# From the narrow to the broad: other weights would explain a scale folded into them too.
OF_MODELS: Sequence[Hypothesis] = (
    layout.usual_order,
    attributes.trials,
    preprocessing.spare_layers,
    preprocessing.channel_orders,
    weights.input_constants,
    preprocessing.input_scalings,
    layout.any_order,
    weights.trials,
    preprocessing.inner_scalings,
)
OF_INPUTS: Sequence[Hypothesis] = (preprocessing.channel_orders, preprocessing.input_scalings)

_MAX_TRIALS_EACH = 80
_MIN_GAIN = 10


class Proof(NamedTuple):
    trial: Trial
    link: Link
    """The region's link once the cause is gone."""
    remedy: Remedy | None
    """None if the model's format cannot take any of the trial's."""


def find_cause(
    region: Region,
    hypotheses: Sequence[Hypothesis],
    rounding: float,
    on_trial: Callable[[Trial], None],
) -> Proof | None:
    """A cause must leave no more than `rounding`, the error that the number formats explain."""
    limit = min(rounding, region.pairing.limit, region.own.error / _MIN_GAIN)

    def agreeing(array: Array | None) -> Link | None:
        link = None if array is None else region.judged(array)
        return link if link and link.error <= limit else None

    for hypothesis in hypotheses if region.values else ():
        for trial in islice(hypothesis(region), _MAX_TRIALS_EACH):
            on_trial(trial)
            link = agreeing(region.rerun(trial.replaced)) if trial.replaced else None
            if trial.replaced and link is None:
                continue
            # Fitted numbers are no cause if others fit as well: a large scale drowns an epsilon.
            if any(agreeing(region.rerun(rival)) for rival in trial.rivals):
                continue
            for remedy in trial.remedies:
                if written := agreeing(_result_with(region, remedy)):
                    return Proof(trial, written, remedy)
            if link:
                return Proof(trial, link, None)
    return None


def _result_with(region: Region, remedy: Remedy) -> Array | None:
    try:
        return region.rerun_in(changed_model(region.model, remedy.changes))
    except IrlensError:
        return None

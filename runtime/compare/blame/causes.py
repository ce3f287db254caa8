"""Tries hypotheses for a divergence, and names a cause only if a new run confirms it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from ....model.core.dtypes import Array
from ....model.problems import IrlensError
from ..hypotheses import attributes, layout, lengths, preprocessing, weights
from ..hypotheses.hypothesis import Hypothesis, ProposedFix
from ..pairing.pairs import TensorLink
from .regions import Region

HypothesisSource: TypeAlias = Callable[[Region], Iterator[Hypothesis]]

# From the narrow to the broad: other weights would explain a scale folded into them too.
OF_MODELS: Sequence[HypothesisSource] = (
    lengths.hypotheses,
    layout.usual_order,
    attributes.hypotheses,
    preprocessing.spare_layers,
    preprocessing.channel_orders,
    weights.input_constants,
    preprocessing.input_scalings,
    layout.any_order,
    weights.hypotheses,
    preprocessing.inner_scalings,
)
OF_INPUTS: Sequence[HypothesisSource] = (preprocessing.channel_orders, preprocessing.input_scalings)

_MAX_HYPOTHESES_EACH = 80
_MIN_GAIN = 10


class ProvenCause(NamedTuple):
    hypothesis: Hypothesis
    link: TensorLink
    """The region's link once the cause is gone."""
    fix: ProposedFix | None
    """None if the model's format cannot take any of the hypothesis's fixes."""


def find_cause(
    region: Region,
    sources: Sequence[HypothesisSource],
    rounding: float,
    on_hypothesis: Callable[[Hypothesis], None],
) -> ProvenCause | None:
    """A cause must leave no more than `rounding`, the error that the number formats explain."""
    limit = min(rounding, region.pairing.limit, region.own.error / _MIN_GAIN)

    def agreeing(array: Array | None) -> TensorLink | None:
        link = None if array is None else region.judged(array)
        return link if link and link.error <= limit else None

    for source in sources if region.values else ():
        for hypothesis in islice(source(region), _MAX_HYPOTHESES_EACH):
            on_hypothesis(hypothesis)
            link = agreeing(region.rerun(hypothesis.replaced)) if hypothesis.replaced else None
            if hypothesis.replaced and link is None:
                continue
            # Fitted numbers are no cause if others fit as well: a large scale drowns an epsilon.
            if any(agreeing(region.rerun(rival)) for rival in hypothesis.rivals):
                continue
            for fix in hypothesis.fixes:
                if written := agreeing(_result_with(region, fix)):
                    return ProvenCause(hypothesis, written, fix)
            if link:
                return ProvenCause(hypothesis, link, None)
    return None


def _result_with(region: Region, fix: ProposedFix) -> Array | None:
    try:
        return region.rerun_in(region.model.edited(fix.edits))
    except IrlensError:
        return None

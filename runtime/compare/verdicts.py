"""The sentence that sums a comparison up, or the reason why it can say nothing."""

from __future__ import annotations

from collections.abc import Sequence

from ...model.problems import IrlensError
from ..formatting import format_error
from .blaming import Blame
from .messages import Pair
from .names import Basis
from .rounding import SPOILED
from .sides import Side
from .stage import Stage
from .tolerances import LIMITS

_MOST_NAMES = 3
_ROUNDINGS = {"f16": "16-bit rounding (f16)", "bf16": "16-bit rounding (bf16)"}


def ensure_meaningful(stage: Stage, blame: Blame) -> None:
    """A comparison that has seen nothing must not pass, nor blame a layer."""
    own, other, pairing = stage.own, stage.other, stage.pairing
    links = [link for link in pairing.links.values() if not own.is_input(link.own)]
    agreeing = [link for link in links if link.error <= pairing.limit]
    is_proven = any(each.cause not in (None, "device") for each in blame.divergences)
    is_complete = all(tensor in pairing.links for tensor in own.outputs)
    failure = own.failure or (None if is_complete else other.failure)
    if failure and not blame.divergences:
        raise IrlensError(failure)
    if not (agreeing or is_proven or any(link.basis != Basis.ONLY_OUTPUT for link in links)):
        advice = "put the .mapping file beside the IR"
        if not (own.model and other.model):
            advice = "key the recording by layer name, as `irlens run --save` does"
        elif stage.mapping_notes:
            advice = f"mend the .mapping file. {' '.join(stage.mapping_notes).rstrip('.')}"
        raise IrlensError(
            f"the two share no tensor, by name or by value: {_sample(other)}, and {_sample(own)}. "
            f"Check that they are the same network, and {advice}"
        )
    if other.model is None and own.model and not agreeing:
        inputs = (
            link
            for link in pairing.links.values()
            if own.is_input(link.own) and link.basis != Basis.MAPPING
        )
        wrong = next((link for link in inputs if link.error > pairing.limit), None)
        if stage.is_generated:
            raise IrlensError(
                f"{other.title} does not hold its input, and random values give other results; "
                "name the input that it was recorded with, with --input"
            )
        if wrong and not is_proven:
            raise IrlensError(
                f"{other.title} was recorded with other values for '{own.name(wrong.own)}' than "
                "--input gives; leave --input out to use the recorded ones"
            )


def verdict_on(stage: Stage, blame: Blame, pairs: Sequence[Pair]) -> str:
    if blame.divergences:
        first = blame.divergences[0]
        if first.cause == "device":
            half = "16-bit rounding does not explain the difference. " if stage.rounded else ""
            return f"{half}The device or its plugin is the likely cause, first at '{first.layer}'."
        if first.cause == "rounding":
            return f"16-bit rounding explains the difference; the harm is done at '{first.layer}'."
        cause = f"Proven cause: {first.cause}." if first.cause else "No cause was proven."
        return f"The two part at '{first.layer}'. {cause}"
    outputs = [pair for pair in pairs if pair.output] or pairs
    if any(p.reference.statistics.nan for p in outputs):
        return "No divergence, but the reference's own output holds NaN."
    errors = (pair.metrics.relative_l2 or 0 for pair in outputs if pair.metrics)
    worst = max(errors, default=0.0)
    if worst <= LIMITS["f32"] / 10 and not any(p.metrics and p.metrics.mismatched for p in outputs):
        return f"No divergence: the two agree, to a relative L2 of {worst:.1g} at the outputs."
    reason = _ROUNDINGS.get(stage.half or stage.format, "rounding")
    if stage.format == "quantized":
        reason = "quantization"
    elif not stage.half and not stage.is_recorded and stage.format != "f32":
        reason = f"{reason} of the stored values"
    verdict = (
        f"No divergence: the outputs differ by {format_error(worst)}, which {reason} explains."
    )
    if worst > SPOILED["f16"]:
        verdict += (
            " That is much, but no one layer causes it: small errors add up, or tip a choice "
            "such as the order of detections."
        )
    return verdict


def _sample(side: Side) -> str:
    names = [f"'{side.name(tensor)}'" for tensor in list(side.tensors)[-_MOST_NAMES:]]
    return f"{side.title} has {', '.join(names) or 'no arrays'}"

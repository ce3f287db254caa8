"""Says why the most harmful quantizers are so. A range or a bias is named only if a run with
another one takes most of the harm away.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...model.core.graph import Layer
from ...model.ops.traits import Trait
from ...model.quantization.inventory import Quantizer
from ...model.quantization.levels import INT32_MAX, Grid
from ...model.quantization.neighbours import origins
from ...model.quantization.parts import ActivationQuantizer, WeightQuantizer
from ...model.text import plural
from ..formatting import format_error, format_number
from .messages import QuantizationCause, QuantizerFault
from .plan import Plan
from .ranking import Impact
from .samples import Harm, Sample
from .saturation import Saturation
from .study import Study

_MIN_OUTLIER_RATIO = 6
_MAX_OUTLIER_SHARE = 0.1
_MIN_CONCAT_RATIO = 16
# A sound range can be nearly this much worse than one that is fitted to the inputs at hand.
_MIN_MISFIT = 2
_MISCALIBRATED_SHARE = 0.2
_MAX_FAULTS = 5
_MIN_SHARE_OF_WORST = 0.1
# Of the harm, which is the square of an error.
_MIN_GAIN = 4
_RECALIBRATE = "Calibrate on inputs like these"

_Explained = tuple[QuantizationCause, str]


def find_faults(study: Study, ranking: Sequence[Impact], sample: Sample) -> list[QuantizerFault]:
    """The worst quantizer, and those near it that have a cause of their own."""
    worst = [
        e for e in ranking[:_MAX_FAULTS] if e.impact >= _MIN_SHARE_OF_WORST * ranking[0].impact
    ]
    unfit, is_miscalibrated = unfit_ranges(study)
    # The first range that does not fit tells best what data the model was calibrated on.
    first = [e for e in ranking if is_miscalibrated and e.quantizer is unfit[0] and e not in worst]
    worst = worst[: _MAX_FAULTS - len(first)] + first
    plans = [(Plan(), _refitted(study, each.quantizer)) for each in worst]
    variants = [study.variant(p, [e.quantizer]) for e, pair in zip(worst, plans) for p in pair]
    baseline, outputs = study.baseline(sample), study.outputs(sample, variants)
    harm, faults = Harm(baseline, sample.meanings), list[QuantizerFault]()
    total = sum(each.impact for each in ranking) or 1.0
    for (quantizer, impact, _), before, after in zip(worst, outputs, outputs):
        is_refitted = harm.of(before) > _MIN_GAIN * harm.of(after)
        errors = [format_error(sample.error(each, baseline)) for each in (before, after)]
        alone = f"Alone it puts the outputs {errors[0]} off"
        if isinstance(quantizer, ActivationQuantizer):
            found = _of_activations(study, quantizer, alone, errors[1] if is_refitted else None)
        else:
            found = _of_bias(study, quantizer, alone, errors[1]) if is_refitted else None
        if found or not faults:
            share = (
                f"{format_error(impact / total)} of the harm of {plural(len(ranking), 'quantizer')}"
            )
            cause, message = found or _of_rounding(study, quantizer, alone, share)
            faults.append(_fault(study, quantizer, cause, message))
    blamed = {each.key for each in faults}
    others = (_shown(study, each.quantizer).key for each in worst)
    related = [(key, "is among the most harmful too") for key in others if key not in blamed]
    message = faults[0].message
    if is_miscalibrated:
        message += f" {len(unfit)} of the model's {len(study.observed)} ranges do not fit."
    return [replace(faults[0], message=message, related=related), *faults[1:]]


def saturation_faults(study: Study, saturation: Saturation) -> Iterator[QuantizerFault]:
    layers = saturation.layers
    for weights, share, error in layers[:_MAX_FAULTS]:
        if error >= layers[0].error / 2:
            before, after = map(format_error, (saturation.before, saturation.after))
            message = (
                "its weights use all 8 bits, and a CPU without VNNI adds pairs of products in 16 "
                f"bits, where about {format_error(share)} of them saturate. The engine's outputs "
                f"are {before} from the simulation's, and {after} with 7 bits in "
                f"{plural(len(layers), 'layer')}. Quantize the weights to 7 bits: `overflow_fix` "
                "in NNCF, `reduce_range` in ONNX Runtime."
            )
            yield _fault(study, weights, "weights-saturate", message)


def unfit_ranges(study: Study) -> tuple[list[ActivationQuantizer], bool]:
    """Those far from the closest, and whether they are so many that no range is to be trusted."""
    unfit = [each for each, seen in study.observed.items() if seen.misfit > _MIN_MISFIT]
    return unfit, len(unfit) > max(_MISCALIBRATED_SHARE * len(study.observed), 1)


def outlier_channels(study: Study, quantizer: ActivationQuantizer) -> tuple[list[int], float]:
    """The few channels that are far larger than the rest, largest first, and the usual peak."""
    seen = study.observed[quantizer]
    peaks = seen.peaks()
    if peaks is None or not peaks.any() or (seen.grid and seen.grid.low.size > 1):
        return [], 0.0
    peaks = peaks.ravel()
    usual = float(np.median(peaks[peaks > 0]))
    large = [int(at) for at in np.argsort(-peaks) if peaks[at] >= _MIN_OUTLIER_RATIO * usual]
    return large if len(large) <= max(_MAX_OUTLIER_SHARE * peaks.size, 1) else [], usual


def _refitted(study: Study, quantizer: Quantizer) -> Plan:
    if isinstance(quantizer, ActivationQuantizer):
        seen = study.observed[quantizer]
        return Plan({quantizer: seen.closest}) if seen.misfit > _MIN_MISFIT else Plan()
    bias = study.counterparts[quantizer].bias
    return Plan() if bias is None else Plan(biases={quantizer: bias})


def _of_activations(
    study: Study, quantizer: ActivationQuantizer, alone: str, refitted: str | None
) -> _Explained | None:
    """`refitted` is the error that is left with the closest range, if that is far less."""
    seen, grid = study.observed[quantizer], quantizer.grid
    if not seen.count:
        return None
    values = f"{format_number(seen.low)} to {format_number(seen.high)}"
    step = float(grid.step.max()) if grid else (max(seen.high, 0) - min(seen.low, 0)) / seen.levels
    if joined := _unlike_parts(study, quantizer, is_refitted=refitted is not None):
        concat, small, large = study.inventory.shown(joined[0]), *map(format_number, joined[1:])
        return "concat-ranges", (
            f"{concat.label} joins values up to {small} with values up to {large}, and both get "
            f"one step of {format_number(step)}. {alone}. Leave the Concat and what follows it in "
            "float, or bring its inputs to one range first."
        )
    if refitted and grid:
        better = f"{alone}, and {refitted} with the range {_range(seen.closest)}. {_RECALIBRATE}."
        own, (low, high) = f"its range {_range(grid)}", grid.ends
        if seen.clipped and (grid.low.size > 1 or max(seen.high - high, low - seen.low) > step):
            clips = f"clips {format_error(seen.clipped)} of the values, which run from {values}"
            return "range-clips", f"{own} {clips}. {better}"
        if not outlier_channels(study, quantizer)[0] or high - low > 2 * (seen.high - seen.low):
            used = f"which use {seen.levels_used} of its {seen.levels:,} levels"
            wide = f"is far too wide for values from {values}, {used}"
            return "range-too-wide", f"{own} {wide}. {better}"
    channels, usual = outlier_channels(study, quantizer)
    if not channels:
        return None
    peak, more = max(-seen.low, seen.high), len(channels) - 1
    also = f" and {plural(more, 'other')} are outliers, up to" if more else " is an outlier, up to"
    return "outlier-channel", (
        f"channel {channels[0]}{also} {format_number(peak)} where a typical channel reaches "
        f"{format_number(usual)}. One range has to hold all, so a typical channel gets "
        f"{plural(2 * round(usual / step) + 1, 'level')} at most. {alone}. Move the outlier's "
        "scale into the next weights, as SmoothQuant does, or leave this tensor in float."
    )


def _unlike_parts(
    study: Study, quantizer: ActivationQuantizer, *, is_refitted: bool
) -> tuple[Layer, float, float] | None:
    """A Concat that it follows; or one that it feeds, with the range of a far larger input."""
    grid = quantizer.grid
    if grid and grid.low.size > 1:
        return None
    near = study.inventory.users(quantizer) if is_refitted else [*origins(quantizer.layer)][-1:]
    for concat in (each for each in near if each.does(Trait.JOINS) and each in study.spans):
        peaks = study.spans[concat][study.spans[concat] > 0]
        if peaks.size and peaks.max() >= _MIN_CONCAT_RATIO * peaks.min():
            reach = max(map(abs, grid.ends)) if grid else peaks.max()
            if peaks.max() / 2 <= reach <= peaks.max() * 2:
                return concat, float(peaks.min()), float(peaks.max())
    return None


def _of_bias(
    study: Study, weights: WeightQuantizer, alone: str, restored: str
) -> _Explained | None:
    own, theirs = study.biases[weights], study.counterparts[weights].bias
    if theirs is None:
        return None
    better = f"{alone}, and {restored} with the source's bias"
    if own.step is not None and (needed := np.abs(theirs / own.step)).max() > INT32_MAX:
        count = plural(int((needed > INT32_MAX).sum()), "channel")
        return "bias-overflow", (
            f"the bias of {count} overflows int32: in steps of the input's scale times the "
            f"weights', it is up to {needed.max():.3g}. {better}. Give those weights a larger "
            "scale."
        )
    shift, size = (
        format_number(float(np.abs(each).max())) for each in (own.values - theirs, theirs)
    )
    return "shifted-bias", (
        f"its bias is up to {shift} from the source's, which reaches {size}. Bias correction does "
        f"that when it is given other data. {better}. {_RECALIBRATE}."
    )


def _of_rounding(study: Study, quantizer: Quantizer, alone: str, share: str) -> _Explained:
    if isinstance(quantizer, ActivationQuantizer):
        seen = study.observed[quantizer]
        lead = f"rounding to {seen.levels:,} levels here"
    else:
        found = study.counterparts[quantizer]
        error = format_error(found.error**0.5)
        lead = f"rounding its weights to {found.levels:,} levels, which moves them by {error},"
    return "quantization-error", (
        f"{lead} does {share}, more than any other. {alone}. Leave the most harmful in float, "
        "or give them more bits."
    )


def _shown(study: Study, quantizer: Quantizer) -> Layer:
    return study.inventory.shown(study.inventory.layer_of(quantizer))


def _fault(
    study: Study, quantizer: Quantizer, cause: QuantizationCause, message: str
) -> QuantizerFault:
    layer = _shown(study, quantizer)
    return QuantizerFault(layer.key, layer.name, cause, message)


def _range(grid: Grid) -> str:
    return " to ".join(map(format_number, grid.ends))

"""Says what a plan has changed, and what is still quantized."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

from ....model.core.model import Model
from ....model.quantization.inventory import Quantizer
from ....model.quantization.neighbours import origins
from ....model.quantization.parts import ActivationQuantizer
from ....model.text import plural
from ...formatting import format_share
from ..messages import QuantizationCause, StillQuantized
from ..plan import Plan
from ..study import Study

_MAX_NAMES = 2


def describe_changes(
    study: Study, plan: Plan
) -> Iterator[tuple[QuantizationCause, str, list[str]]]:
    """For each kind of change: its rule, a sentence, and the names of the layers."""
    smoothed = [each for each in plan.smoothings if plan.smoothing(each)]
    ranges = [each for each in plan.grids if each not in smoothed]
    clipping = [each for each in ranges if study.observed[each].clipped]
    kinds: Sequence[tuple[QuantizationCause, str, Iterable[Quantizer]]] = (
        ("range-clips", "A new range, where the old one clipped", clipping),
        ("range-too-wide", "A narrower range", [each for each in ranges if each not in clipping]),
        ("shifted-bias", "A new bias, made from the source's", plan.biases),
        ("bias-overflow", "Larger steps of weights, so that the bias fits in int32", plan.widened),
        ("outlier-channel", "The scale of outlier channels moved into the next weights", smoothed),
        ("weights-saturate", "Weights in 7 bits, which do not saturate", plan.halved),
        ("quantization-error", "Left in float", plan.floats),
    )
    inventory = study.inventory
    for cause, lead, given in kinds:
        changed = plan.floats if cause == "quantization-error" else set(given) - plan.floats
        layers = (inventory.layer_of(each) for each in inventory.quantizers if each in changed)
        if names := list(dict.fromkeys(inventory.shown(each).name for each in layers)):
            shown = ", ".join(f"'{name}'" for name in names[:_MAX_NAMES])
            more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
            yield cause, f"{lead}: {shown}{more} [{cause}]", names


def still_quantized(study: Study, plan: Plan) -> tuple[StillQuantized, str]:
    activations, weights = study.inventory.activations, study.inventory.weights
    kept = [[each for each in kind if each not in plan.floats] for kind in (activations, weights)]
    size = sum(math.prod(each.shape) for each in weights if each not in plan.floats)
    total = sum(math.prod(each.shape) for each in weights)
    parts = []
    if activations:
        parts.append(f"{len(kept[0])} of {plural(len(activations), 'activation')}")
    if weights:
        tensors = plural(len(weights), "weight tensor")
        parts.append(
            f"{len(kept[1])} of {tensors}, with {format_share(size, total)} of their values"
        )
    counts = len(kept[0]), len(activations), len(kept[1]), len(weights)
    sentence = f"Still quantized: {', and '.join(parts)}."
    return StillQuantized(*counts, size / total if total else 1.0), sentence


def ignored_scope(study: Study, plan: Plan, source: Model) -> list[str]:
    """A tool quantizes a tensor for the layers that take it, so it is those that it must ignore."""
    inventory, known = study.inventory, {layer.name for layer in source.top.layers()}
    by_user = {
        inventory.layer_of(each): [user.name for user in found.users]
        for each, found in study.counterparts.items()
    }
    names: list[str] = []
    for each in (each for each in inventory.quantizers if each in plan.floats):
        layers = [inventory.layer_of(each)]
        if isinstance(each, ActivationQuantizer):
            # A tensor that only the model's outputs take is quantized for the layer that gives it.
            layers = inventory.users(each) or list(origins(each.layer))
        for layer in layers:
            names += by_user.get(layer) or [layer.name, layer.name.removesuffix("_quant")]
    return [name for name in dict.fromkeys(names) if name in known]

"""The messages of divergences. A layer's type and name go before each."""

from __future__ import annotations

from ....model.core.dims import format_shape
from ....model.core.graph import Layer, Output
from ...formatting import format_error
from ...measures import output_difference
from ..verdict.output_checks import CheckedOutput
from .causes import ProvenCause
from .regions import Region

OF_OTHER_NOISE = (
    "gives random numbers of another distribution than the reference's. Check its range, its mean "
    "and its scale."
)


def of_proven_cause(region: Region, proven: ProvenCause, other: str) -> str:
    hypothesis, seen = proven.hypothesis, region.side.layer(region.link.own)
    return (
        f"{hypothesis.fault}. Given the same inputs, {_place(hypothesis.layer, seen)} "
        f"{_gap(region)}. It agrees with {other} when {hypothesis.condition}."
    )


def of_shuffle(region: Region) -> str:
    return (
        f"has the reference's values in another order, so its layout is scrambled: it "
        f"{_gap(region)}. No Transpose fixes that; check the shapes and axes of {_extent(region)}."
    )


def of_unknown_cause(region: Region) -> str:
    return (
        f"given the same inputs as in the reference, its output {_gap(region)}. No known cause "
        f"explains that; check the attributes and weights of {_extent(region)}."
    )


def of_device(region: Region, half: str, simulated: float | None, *, is_converted: bool) -> str:
    """`simulated` is how far a simulation in the type `half` moves the tensor."""
    rounding = "The device computes in f32, so rounding does not explain that"
    if simulated is not None:
        rounding = (
            f"Rounding does not explain that: simulated {half} is {format_error(simulated)} off"
        )
    advice = "Try another release or another device."
    if is_converted:
        advice = "If the device ran a converted model, compare that with this one first."
    place = _extent(region)
    if region.pairing.other.model and region.link.own in region.side.outputs:
        # Inner tensors come from a second compilation, in which nothing is fused.
        place += ", or in any layers that it fuses"
    return (
        f"on the device, its output {_gap(region)}. {rounding}. "
        f"The device or its plugin is the likely cause, in {place}. {advice}"
    )


def of_quantizer(region: Region, quantizer: Layer) -> str:
    seen = region.side.layer(region.link.own)
    return (
        f"given the same inputs as in the reference, {_place(quantizer, seen)} {_gap(region)}, "
        "which a run without quantizers shows to be their doing. Calibrate on inputs like this "
        "one, or leave this part unquantized."
    )


def of_swap(region: Region, theirs: Output) -> str:
    name, other = region.side.output_name(region.link.own), region.pairing.other
    return (
        f"gives the output '{name}' the values of the reference's '{other.output_name(theirs)}', "
        f"where those of '{other.output_name(region.link.other)}' are expected. "
        "Swap the outputs back."
    )


def of_early_end(region: Region, theirs: Output) -> str:
    other = region.pairing.other
    return (
        f"ends the model with the values of the reference's {other.layer(theirs).label}, but the "
        f"reference goes on to {other.layer(region.link.other).label} for its output "
        f"'{other.output_name(region.link.other)}'. Add what is missing."
    )


def of_late_end(region: Region, own: Output) -> str:
    name = region.pairing.other.output_name(region.link.other)
    return (
        f"comes after {region.side.layer(own).label}, which already has the values of the "
        f"reference's output '{name}'. End the model there."
    )


def describe_failure(output: CheckedOutput) -> str:
    """To follow the output's name."""
    difference = output.difference
    # Another shape, label or top class is wrong whatever the tolerance.
    if not difference.describe().startswith("is "):
        return difference.describe()
    if output.tolerance is None:
        return f"{difference.describe()}, which is more than its number formats cause"
    return f"{difference.describe()}, where {format_error(output.tolerance)} is allowed"


def of_half(output: CheckedOutput, half: str, *, is_located: bool) -> str:
    harm = "it is the first to go wrong" if is_located else "small errors add up"
    part = "this part of the model" if is_located else "the model"
    return (
        f"simulated in {half}, {harm}, and {_failure(output)}. In f32 that does not happen, so "
        f"16-bit rounding is the cause. Keep {part} in f32."
    )


def of_storage(output: CheckedOutput, stored: str) -> str:
    cause, advice = "Weights stored in 16 bits", "Store them in f32"
    if stored == "quantized":
        cause, advice = "The quantized layers", "Quantize fewer layers, or to more bits"
    return (
        f"{_failure(output)}. {cause} together cause that much in a simulation, and no one layer "
        f"stands out. {advice}, or allow more with --tolerance."
    )


def of_state(output: CheckedOutput) -> str:
    return (
        "reads another state than the reference after a first step that agreed, and "
        f"{_failure(output)}. Check the layer that writes this state."
    )


def of_untraced(output: CheckedOutput, *, is_device: bool) -> str:
    place = "on the device, " if is_device else ""
    return (
        f"{place}{_failure(output)}. Rounding does not explain that, and no one layer makes the "
        "error: small differences add up. Look for where the errors in the table start to grow."
    )


def of_chance(output: CheckedOutput, random: Layer) -> str:
    return (
        f"{_difference(output)}, but it depends on {random.label}, which draws other random "
        "numbers on each side. Turn the noise off, or make it an input."
    )


def of_uncalibrated(output: CheckedOutput) -> str:
    return (
        f"{_difference(output)} through quantization, but generated values are unlike the data "
        "that the model was quantized for. Give a real input with --input."
    )


def of_tie(output: CheckedOutput, choice: Layer) -> str:
    return (
        f"{_difference(output)}, but the values from which {choice.label} chooses agree: rounding "
        "may have tipped a near tie. Give an input with clearer results, with --input."
    )


def _difference(output: CheckedOutput) -> str:
    return f"the output '{output.name}' {output.difference.describe()}"


def _failure(output: CheckedOutput) -> str:
    return f"the output '{output.name}' {describe_failure(output)}"


def _gap(region: Region) -> str:
    link = region.own
    array = region.values.get(link.own, region.side.tensors[link.own])
    theirs = region.pairing.counterpart(link)
    if link.alignment is None:
        return f"has the shape {format_shape(array.shape)}, against {format_shape(theirs.shape)}"
    is_reference = region.pairing.is_own_reference
    pair = (array, theirs) if is_reference else (theirs, array)
    if meaning := region.pairing.meanings.get(link.own):
        difference = output_difference(*pair, meaning)
    else:
        difference = output_difference(*region.pairing.unpadded(*pair))
    if difference.is_discrete or difference.max_difference is None:
        return difference.describe()
    return f"{difference.describe()} (largest difference {difference.max_difference:.3g})".replace(
        ") (", "; "
    )


def _place(blamed: Layer, seen: Layer) -> str:
    return "its output" if blamed == seen else f"'{seen.name}'"


def _extent(region: Region) -> str:
    first, count = region.layers[0], len(region.layers)
    return "this layer" if count == 1 else f"the {count} layers from '{first.name}' to this one"

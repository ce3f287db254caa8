"""What the user is told about a divergence. A layer's type and name go before each message."""

from __future__ import annotations

import math

from ...model.dims import format_shape
from ...model.graph import Layer
from ..formatting import format_error
from ..measures import measure
from .causes import Proof
from .regions import Region
from .rounding import Loss


def of_proof(region: Region, proof: Proof, other: str) -> str:
    trial, seen = proof.trial, region.side.layer(region.link.own)
    return (
        f"{trial.fault}. Given the same inputs, {_place(trial.layer, seen)} {_gap(region)}. "
        f"It agrees with {other} when {trial.cure}."
    )


def of_shuffle(region: Region) -> str:
    return (
        f"has the reference's values in another order, so its layout is scrambled: it "
        f"{_gap(region)}. No Transpose mends that; check the shapes and axes of {_extent(region)}."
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
    return (
        f"on the device, its output {_gap(region)}. {rounding}. "
        f"The device or its plugin is the likely cause, in {_extent(region)}. {advice}"
    )


def of_loss(loss: Loss, seen: Layer, half: str) -> str:
    harm = "is the first to give Inf or NaN"
    if math.isfinite(loss.error):
        harm = (
            f"raises the error from {format_error(loss.inherited)} to {format_error(loss.error)} "
            f"at {_place(loss.layer, seen)}"
        )
    return (
        f"simulated in {half}, it {harm}, which spoils the model's output. In f32 it does not, "
        "so 16-bit rounding is the cause. Keep this part of the model in f32."
    )


def _gap(region: Region) -> str:
    link = region.own
    array = region.values.get(link.own, region.side.tensors[link.own])
    theirs = region.pairing.counterpart(link)
    if link.alignment is None:
        return f"has the shape {format_shape(array.shape)}, against {format_shape(theirs.shape)}"
    is_reference = region.pairing.is_own_reference
    metrics = measure(array, theirs) if is_reference else measure(theirs, array)
    if metrics.mismatched:
        return f"differs in {metrics.mismatched:,} values that are NaN, Inf or text"
    share = f"is {format_error(metrics.relative_l2)} off" if metrics.relative_l2 else "is off"
    return f"{share} (largest difference {metrics.max_difference:.3g})"


def _place(blamed: Layer, seen: Layer) -> str:
    return "its output" if blamed == seen else f"'{seen.name}'"


def _extent(region: Region) -> str:
    first, count = region.layers[0], len(region.layers)
    return "this layer" if count == 1 else f"the {count} layers from '{first.name}' to this one"

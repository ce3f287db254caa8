"""What a run has shown about one layer's numbers. Judging and wording it is left to the rules."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from ..run.statistics import Statistics

Kind: TypeAlias = Literal[
    "given",
    "undefined",
    "overflow",
    "constant",
    "cancellation",
    "underflow",
    "headroom",
    "weights",
    "index",
    "int64",
    "cache",
]
"""`given`: an input or a constant holds NaN or Inf. `undefined`: the arithmetic itself gives them.
`overflow` and `constant`: rounding to 16 bits made Inf of a result, or of a constant.
`weights`: a constant's NaN or Inf spoils the layer `later`, although none reaches an output.
`index`: an index is out of range. `int64`: a value does not fit 32 bits, and that does harm.
`cache`: decoding step by step differs from one pass."""

Fate: TypeAlias = Literal["output", "hidden"]


@dataclass(frozen=True)
class Observation:
    """Layers are named by `Layer.key`. Errors are against an f32 run, by `measures.py`."""

    kind: Kind
    key: str
    dtype: str
    output: Statistics | None = None
    operands: Sequence[Statistics] = ()
    peak: float = 0.0
    """The value furthest from 0 before rounding; for a cancellation, that of the operands."""
    is_16_bit_only: bool = False
    """Whether the layer is sound in f32."""
    fate: Fate = "output"
    later: str | None = None
    """The layer that hides the values, or that makes NaN of Inf."""
    source: str | None = None
    """The mask whose Inf became NaN here."""
    error: float = 0.0
    """Of this layer; of `later`, if that hides the values."""
    output_error: float = 0.0
    """Of the worst output that depends on the layer: 0 if all are within the tolerance, and
    infinite if one is no longer finite."""
    region: Sequence[str] = ()
    """The layers that would have to stay in f32."""
    offset: Sequence[float] = ()
    """For a cancellation after a MatMul, the mean of each feature that enters it."""
    misses: Sequence[int] = ()
    """For indices that are out of range, the fields of `indices.Misses`."""
    step: int | None = None
    """Of several, the first that showed it, from 1."""
    text: str = ""
    """For a cache, what was found, to follow the layer's type and name."""
    files: Sequence[str] = ()
    """The inputs that showed it; none if they were generated."""


def pool_observations(observations: Iterable[Observation]) -> list[Observation]:
    """One for each layer and kind: the worst, naming its own input first."""
    groups: dict[tuple[Kind, str], list[Observation]] = {}
    for each in observations:
        groups.setdefault((each.kind, each.key), []).append(each)
    pooled = []
    for (kind, key), group in groups.items():
        if kind != "headroom" or ("overflow", key) not in groups:
            group.sort(key=lambda each: (-each.output_error, -abs(each.peak)))
            files = [file for each in group for file in each.files]
            region = list(dict.fromkeys(layer for each in group for layer in each.region))
            pooled.append(replace(group[0], files=files, region=region))
    return pooled

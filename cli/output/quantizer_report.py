"""Prints the ranking of a comparison's quantizers."""

from __future__ import annotations

from collections.abc import Iterator

from ...model.text import plural
from ...runtime.formatting import format_error
from ...runtime.quantization.messages import IMPACT, QuantizationResult, QuantizerResult
from .columns import aligned

_HEADINGS = ("quantizer", "rounds", "impact", "share", "clipped", "levels used")
_MAX_ROWS = 10


def describe_quantizers(result: QuantizationResult, *, shows_all: bool) -> Iterator[str]:
    shown = result.quantizers if shows_all else result.quantizers[:_MAX_ROWS]
    if shown:
        yield from aligned([_HEADINGS, *(_row(result, each) for each in shown)], range(2, 6))
    if rest := result.quantizers[len(shown) :]:
        share = format_error(sum(map(result.share, rest)))
        yield f"{plural(len(rest), 'more quantizer')}, with {share} of the harm; --all lists them."
    yield result.baseline


def _row(result: QuantizationResult, quantizer: QuantizerResult) -> tuple[str, ...]:
    return (
        quantizer.layer,
        quantizer.kind,
        ("" if quantizer.is_measured else "~") + IMPACT.format(quantizer.impact),
        format_error(result.share(quantizer)),
        format_error(quantizer.clipped),
        f"{quantizer.levels_used:,} of {quantizer.levels:,}",
    )

from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .divergences import report_divergences


@rule("rounding-divergence", "drift", "error", needs="comparison")
def check(context: Context) -> Iterator[Report]:
    """In a comparison, 16-bit rounding or quantization takes an output past its tolerance.

    A simulation of the number formats moves the output about as far. The finding is on the layer
    at which a 16-bit run first goes wrong, or on the first quantizer that does much harm. Where
    error only builds up from layer to layer, it is on the output. The findings of the categories
    `precision` and `nan` say what is lost in 16 bits, and have the fixes. Where the quantizers
    can be tried one by one, the category `quantization` reports instead.
    """
    quantization = context.comparison and context.comparison.result.quantization
    is_named = bool(quantization and quantization.is_to_blame)
    causes = ("rounding",) if is_named else ("rounding", "quantization")
    return report_divergences(context, lambda cause: cause in causes)

from collections.abc import Iterator

from ....runtime.formatting import format_number
from ....runtime.numerics.precision import LARGEST
from ...analyses.observations import describe_error, observations_of
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .stable_ops import avoid_overflow


@rule("overflow", "precision", "error", needs="run")
def check(context: Context) -> Iterator[Report]:
    """In a 16-bit run, this layer is the first whose values are too large for the type.

    They become Inf. That often turns into NaN further on, but it can also vanish: a division by Inf
    gives 0, and the output is then finite and wrong. Such a hidden overflow is reported if the
    layer that hides it differs from f32, and is an error if an output does too.

    The fix uses Softmax or SoftPlus for an Exp that is part of one. Otherwise it keeps the layers
    in f32 up to where the values fit again: with `precise` marks in an f32 IR, and with conversions
    in a model that is stored in 16 bits. An f32 ONNX model can have neither, but a layer
    normalization in it that is spelled out becomes the one op.
    """
    for observed in observations_of(context, "overflow"):
        seen, severity = observed.seen, "error"
        outcome = "That reaches the model's output."
        if seen.fate == "hidden":
            outcome = f"A later layer hides that, and is {describe_error(seen.error)}."
            if not seen.output_error:
                severity = "warning"
            else:
                outcome += f" The output is {describe_error(seen.output_error)}."
        message = (
            f"{observed.counts}: {seen.dtype} ends at {format_number(LARGEST.get(seen.dtype))}, "
            f"and the values reach {format_number(seen.peak)}. {outcome} "
            "Keep this part in f32, or scale the values down."
        )
        fix = avoid_overflow(context, observed)
        yield observed.report(message, severity, observed.later_notes, fix)

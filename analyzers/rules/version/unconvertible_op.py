from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.formats.registry import formats_that
from ....model.inference.dialect import Unconvertible
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule


@rule(
    "unconvertible-op",
    "version",
    "error",
    formats=formats_that(lambda each: each.is_source),
)
def check(context: Context) -> Iterator[Report]:
    """OpenVINO has no rule for converting an operator of an ONNX or TensorFlow model.

    The conversion fails, often with a message about a later layer. This is an error where there
    is proof, as for an operator of a private domain, and a warning where another release may
    have a rule. Each operator is reported once, on its first layer. If you load an extension that
    converts it, ignore this rule.

    In ONNX, a warning also marks a use that OpenVINO's rule does not take, such as `Pad` with
    `mode=wrap`, a `GridSample` of volumes, a sequence as an input or an output of the model, or a
    sparse initializer. ONNX Runtime runs these.
    """
    dialect = context.model.document.dialect
    found: dict[tuple[str, Unconvertible], list[Layer]] = {}
    for layer in context.model.layers():
        if reason := dialect.unconvertible(layer.source) or dialect.unconvertible_use(layer):
            found.setdefault((layer.source.type, reason), []).append(layer)
    for (_, reason), layers in found.items():
        first, *others = sorted(layers, key=context.is_dead)
        notes = [Note(layer, "cannot be converted either") for layer in others]
        message, severity = reason.message, None if reason.is_proven else "warning"
        if context.is_dead(first):
            message, severity = f"{message} No output uses this layer.", "warning"
        yield Report(first, message, related=notes, severity=severity)

from collections.abc import Iterator

from ....model.formats.ir.format import IR
from ....model.problems import Part
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("empty-attribute", "structure", "warning", formats=IR)
def check(context: Context) -> Iterator[Report]:
    """An attribute that takes a number, or one for each axis of a window, is empty.

    Converters write a value or leave the attribute out, so the value was probably lost in an
    edit. irlens goes on with the default. Lists that may well have no items are not reported.
    From v10 on, OpenVINO refuses an empty number, which makes it an `invalid-attribute`.
    """
    dialect = context.model.document.dialect
    for layer in context.suspects.layers():
        lowered = layer.lowered
        if lowered.is_known and not lowered.problem and not layer.source.read_problems:
            required = dialect.required_values(layer.source)
            for name in (name for name in required if layer.source.attributes.get(name) == ""):
                message = f"expected a value in '{name}', found none. Write the one you mean."
                yield Report(layer, message, Part("attribute", name))

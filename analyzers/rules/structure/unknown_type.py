from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.edit.edits import SetType
from ....model.formats.ir.modern.dialect import is_lost_sink
from ....model.formats.ir.modern.opsets import newest_definition
from ....model.formats.ir.spelling import respell
from ....model.formats.registry import FORMATS
from ....model.ops.registry import LATEST_OPSET, opset_of
from ....model.problems import Part
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report
from ...engine.rule import rule

_TYPE = Part("header", "type")


@rule("unknown-type", "structure", "error", formats=FORMATS, spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """A layer's type is misspelt, or is in no opset.

    A layer of an extension is no fault: its declared outputs are trusted. So in legacy IR, where
    any type may be a custom layer, only a near miss of a standard type is reported. A type that
    claims an opset newer than irlens knows is a warning.

    The fix takes the suggested spelling. It is unsafe, because it is a guess.
    """
    dialect = context.model.document.dialect
    # Finding the nearest spelling is slow, and one wrong type may stand on thousands of layers.
    respellings: dict[tuple[str, str | None], str | None] = {}
    for layer in context.suspects.layers():
        source = layer.source
        if layer.lowered.is_known or not source.type or source.read_problems:
            continue
        if known := dialect.standard_types(source):
            if (key := (source.type, source.version)) not in respellings:
                respellings[key] = respell(source.type, known)
            if report := _examine(layer, respellings[key]):
                yield report


def _examine(layer: Layer, meant: str | None) -> Report | None:
    written, version = layer.source.type, layer.source.version
    opset = opset_of(version)
    is_modern = opset is not None
    if is_modern and (newest_definition(written) or is_lost_sink(layer.source)):
        return None
    if meant:
        fix = Fix(f"Change the type to {meant}", lambda: [SetType(layer, meant)], "unsafe", "none")
        # Custom layers are often named after a standard one: ReLU1, Resample2.
        stem = written.lower().rstrip("0123456789")
        may_be_custom = not is_modern and written[-1].isdigit() and stem == meant.lower()
        severity = "hint" if may_be_custom else None
        message = f"there is no such layer type; did you mean '{meant}'?"
        return Report(layer, message, _TYPE, fix=fix, severity=severity)
    if is_modern:
        is_known = opset <= LATEST_OPSET
        found = f"{version} has no such type" if is_known else f"irlens does not know {version}"
        message = (
            f"{found}. Correct it, or load the extension that defines it before reading the model."
        )
        return Report(layer, message, _TYPE, severity=None if is_known else "warning")
    return None

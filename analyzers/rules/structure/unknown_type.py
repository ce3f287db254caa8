from collections.abc import Collection, Iterator
from difflib import SequenceMatcher, get_close_matches

from ....model.core.graph import Layer
from ....model.edit.edits import SetType
from ....model.ops import all_ops
from ....model.ops.registry import opset_of
from ....model.problems import Part
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report
from ...engine.rule import rule

_TYPE = Part("header", "type")


@rule("unknown-type", "structure", "error", spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """A layer's type is misspelt, or is not in the opset that the layer names.

    A layer of an extension is no fault: its declared outputs are trusted. So in legacy IR, where
    any type may be a custom layer, only a near miss of a standard type is reported. A type that
    claims a standard opset but resembles nothing in it is a warning.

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
                respellings[key] = _respell(source.type.lower(), known)
            if report := _examine(layer, respellings[key]):
                yield report


def _examine(layer: Layer, meant: str | None) -> Report | None:
    written, version = layer.source.type, layer.source.version
    is_modern = opset_of(version) is not None
    if is_modern and (versions := all_ops().get(written.lower())):
        needed = f"opset{versions[0].since}"
        message = (
            f'{version} does not have this type; it came with {needed}. Set version="{needed}".'
        )
        return Report(layer, message, Part("header", "version"))
    if meant:
        fix = Fix(f"Change the type to {meant}", lambda: [SetType(layer, meant)], "unsafe", "none")
        # Custom layers are often named after a standard one: ReLU1, Resample2.
        stem = written.lower().rstrip("0123456789")
        may_be_custom = not is_modern and written[-1].isdigit() and stem == meant.lower()
        severity = "hint" if may_be_custom else None
        message = f"there is no such layer type; did you mean '{meant}'?"
        return Report(layer, message, _TYPE, fix=fix, severity=severity)
    if is_modern:
        message = (
            f"{version} has no such type. Correct it, or load the extension that defines it "
            "before reading the model."
        )
        return Report(layer, message, _TYPE, severity="warning")
    return None


def _respell(written: str, known: Collection[str]) -> str | None:
    """The known type that the lower-case `written` is a typo for."""
    spellings = {name.lower(): name for name in known}
    close = get_close_matches(written, spellings, 1, 0.7)
    return spellings[close[0]] if close and _is_typo(written, close[0]) else None


def _is_typo(written: str, meant: str) -> bool:
    """Whether a key or two went wrong; only one in a short name, unless two were swapped."""
    steps = SequenceMatcher(None, written, meant).get_opcodes()
    wrong = sum(max(i2 - i1, j2 - j1) for tag, i1, i2, j1, j2 in steps if tag != "equal")
    return wrong <= (2 if len(meant) > 7 or sorted(written) == sorted(meant) else 1)

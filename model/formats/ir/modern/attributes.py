"""Reads <data> as OpenVINO does, which takes some text that its writer never gives.

It reads a number up to the first bad character, ignores a bad boolean or an unknown name, and
takes zero for much that is missing. The layer then means what the engine makes of it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from copy import copy
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, get_args, get_origin

from ....core.attributes import (
    REQUIRED,
    Attributed,
    Field,
    bare_kind,
    describe,
    format_attribute,
    malformed,
    parse_attribute,
)
from ....core.dtypes import ELEMENT_TYPES, ElementType
from ....core.source import SourceLayer
from ....ops import Op
from ....problems import AttributeProblem, Part
from ..spelling import respell
from .flaws import Flaw

_Parsed = TypeVar("_Parsed", bound=Attributed)

_PRECISIONS = {each.precision for each in ELEMENT_TYPES.values()}
_LEADING = {
    int: re.compile(r"\s*-?\d{1,20}+(?!\d)", re.A),
    float: re.compile(r"\s*-?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)", re.A | re.I),
}
# What OpenVINO takes for a missing attribute, where that is not the specification's default.
# Besides these, a required axis or real number is 0.
_IF_MISSING: Mapping[str, Mapping[str, str]] = {
    "CTCLoss": {"ctc_merge_repeated": "false"},
    "ExperimentalDetectronPriorGridGenerator": {"flatten": "false"},
    "LRN": {"bias": "0"},
    "MVN": {"normalize_variance": "false"},
    "OneHot": {"axis": "0"},
    "Parameter": {"shape": "", "element_type": "dynamic"},
    "RegionYolo": {"axis": "0", "end_axis": "0", "do_softmax": "false"},
}
# The specification has defaults for these, but OpenVINO refuses a layer that lacks them.
_NEEDED: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys(("AvgPool", "MaxPool"), ("strides",)),
    **dict.fromkeys(("GRUSequence", "LSTMSequence", "RNNSequence"), ("activations",)),
    "Bucketize": ("output_type",),
    "DeformableConvolution": ("group", "deformable_group"),
    "PSROIPooling": ("group_size", "mode"),
    "DepthToSpace": ("block_size",),
    "ExtractImagePatches": ("auto_pad",),
    "ShapeOf": ("output_type",),
    "SpaceToDepth": ("block_size",),
}


class Reading(NamedTuple):
    texts: Mapping[str, str]
    """The attributes, respelled to say what OpenVINO takes them for."""
    flaws: tuple[Flaw, ...]
    refusal: AttributeProblem | None


def parse_op(definition: type[_Parsed], layer: SourceLayer) -> _Parsed:
    assert issubclass(definition, Op)
    return parse_attributes(definition.name, definition, tuple(layer.attributes.items()))


@lru_cache(maxsize=4096)
def parse_attributes(
    name: str, definition: type[_Parsed], written: tuple[tuple[str, str], ...]
) -> _Parsed:
    reading = read_attributes(name, definition, written)
    if reading.refusal:
        # Lowering adds to the problem that it catches.
        raise copy(reading.refusal)
    return definition.parse(reading.texts)


@lru_cache(maxsize=4096)
def read_attributes(
    name: str, definition: type[Attributed], written: tuple[tuple[str, str], ...]
) -> Reading:
    """`name` is that of the op."""
    texts, refusal = dict(written), None
    fields = {each.spelling: each for each in definition.fields().values() if describe(each.kind)}
    flaws = list(_misspellings(texts, fields))
    explained = {flaw.fix for flaw in flaws}
    for spelling, field in fields.items():
        try:
            taken, message = _take(name, field, texts.get(spelling))
        except AttributeProblem as problem:
            refusal = refusal or problem.with_traceback(None)
            continue
        if taken is not None:
            texts[spelling] = taken
        if message and spelling not in explained:
            flaws.append(Flaw("misread", Part("attribute", spelling), message))
    return Reading(texts, tuple(flaws), refusal)


def _misspellings(texts: Mapping[str, str], fields: Mapping[str, Field]) -> Iterator[Flaw]:
    """Converters have always written attributes that nothing reads, so only near misses count."""
    absent = [name for name in fields if name not in texts]
    for name in (name for name in texts if absent and name not in fields):
        if meant := respell(name, absent):
            absent.remove(meant)
            message = (
                f"it has no attribute '{name}', so OpenVINO ignores it; did you mean '{meant}'?"
            )
            yield Flaw("misspelt", Part("attribute", name), message, meant)


def _take(op: str, field: Field, text: str | None) -> tuple[str | None, str | None]:
    """The text to parse in the place of `text`, and what to tell the user about it."""
    name, kind = field.spelling, bare_kind(field.kind)
    if text is None:
        return _take_missing(op, field)
    if not text and name in _NEEDED.get(op, ()):
        raise malformed(name, text, kind)
    # A Const's type is also parsed as a port's precision, which knows I64 but not F32.
    if kind is ElementType and (op != "Constant" or text in _PRECISIONS):
        text = text.lower()
    if kind is bool and text.lower() not in ("true", "false", "1", "0"):
        taken = _IF_MISSING.get(op, {}).get(name) or format_attribute(field.default is True)
    elif (number := _number_kind(kind)) is not None:
        items = text.removesuffix(",").split(",") if kind is not number else [text]
        matches = [_LEADING[number].match(item) for item in items if text or kind is number]
        if not all(matches):
            raise malformed(name, text, kind)
        taken = ",".join(match[0].strip() for match in matches if match)
        if _means_the_same(text, taken, field):
            return text, None
    elif kind is not str and (kind is ElementType or get_origin(kind) not in (None, tuple)):
        if not text or text != text.strip():
            raise malformed(name, text, kind)
        return text, None
    else:
        return text, None
    return (
        taken,
        f"{malformed(name, text, kind).message}. OpenVINO takes it for {taken}. Correct it.",
    )


def _take_missing(op: str, field: Field) -> tuple[str | None, str | None]:
    name = field.spelling
    if name in _NEEDED.get(op, ()):
        advice = f"Add it, with {describe(field.kind)}."
        raise AttributeProblem(f"the attribute '{name}' is missing", attribute=name, advice=advice)
    taken = _IF_MISSING.get(op, {}).get(name)
    if field.default is REQUIRED and (field.kind is float or name == "axis"):
        taken = "0"
    if taken is None:
        return None, None
    return taken, f"the attribute '{name}' is missing, so OpenVINO takes \"{taken}\". Add it."


def _number_kind(kind: Any) -> type | None:
    item = get_args(kind)[0] if get_origin(kind) is tuple else kind
    return item if item in _LEADING else None


def _means_the_same(text: str, taken: str, field: Field) -> bool:
    try:
        first, second = (parse_attribute(field.spelling, t, field.kind) for t in (text, taken))
    except AttributeProblem:
        return False
    return repr(first) == repr(second)

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from ....model.core.graph import Layer
from ....model.edit.edits import SetVersion
from ....model.formats.ir.format import MODERN_IR
from ....model.formats.ir.modern.dialect import is_lost_sink
from ....model.formats.ir.modern.opsets import definition_of, newest_definition
from ....model.formats.ir.spelling import respell
from ....model.ops import LATEST_OPSET, Op, all_ops
from ....model.ops.registry import opset_of
from ....model.problems import Part
from ...config.releases import NEWEST
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report
from ...engine.rule import rule

_OPSETS = [f"opset{number}" for number in range(1, LATEST_OPSET + 1)]
# Extensions have defined many later ops before an opset did, and their files are still in use.
_LAST_OPSET_WITHOUT_FORERUNNERS = 3


@rule("wrong-opset", "version", "error", formats=[MODERN_IR], spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """A layer's `version` is misspelt, names no opset, or names one that lacks the layer's type.

    The newest opset is unfinished: opset17 has its own new ops, and of the older ones only
    Parameter, Convert and ShapeOf. An extension may define a type of a standard name, so a
    version such as `extension` is not reported if the file has custom layers of that version, and
    is a warning on the ops that came after opset3.

    The fix sets the version. It is safe if the op has only one definition, and otherwise a guess.
    """
    unknown = [layer for layer in context.suspects.layers() if not layer.lowered.is_known]
    extensions = {
        layer.source.version for layer in unknown if not newest_definition(layer.source.type)
    }
    for layer in unknown:
        source, written = layer.source, layer.source.version or ""
        op = newest_definition(source.type)
        if op is None or source.read_problems or is_lost_sink(source):
            continue
        versions = all_ops()[op.name.lower()]
        if not _is_foreign(written):
            yield _report(layer, written, versions)
        elif written not in extensions:
            may_be_custom = versions[0].since > _LAST_OPSET_WITHOUT_FORERUNNERS
            report = _report(layer, written, versions)
            yield _as_warning(report) if may_be_custom else report


@lru_cache(maxsize=256)
def _is_foreign(version: str) -> bool:
    """Whether it could be the name of an extension."""
    return (
        bool(version)
        and not respell(version.rstrip("0123456789"), ["opset"])
        and not _respell(version)
    )


def _as_warning(report: Report) -> Report:
    message = f"{report.message} As it is, only an extension can load it."
    fix = report.fix and replace(report.fix, safety="unsafe")
    return report._replace(message=message, fix=fix, severity="warning")


def _report(layer: Layer, written: str, versions: list[type[Op]]) -> Report:
    opset, labels = opset_of(written), [f"opset{op.since}" for op in versions]
    meant = None if opset else _respell(written)
    if opset is None:
        problem = f'expected an opset as its version, found "{written[:40]}"'
    elif opset > LATEST_OPSET:
        problem = f"OpenVINO has no {written}: in {NEWEST}, the last is {_OPSETS[-1]}"
    elif opset < versions[0].since:
        problem, meant = f"{written} does not have this type; it came with {labels[0]}", labels[0]
    else:
        problem = f"{written} does not list this type"
        meant = [label for label, op in zip(labels, versions) if op.since <= opset][-1]
    if meant is None or definition_of(layer.source.type, meant) is None:
        meant = labels[0] if len(labels) == 1 else None
    advice = f'Set version="{meant}".' if meant else f"Set it to {' or '.join(labels)}."
    fix = None
    if label := meant:
        safety = "safe" if len(labels) == 1 else "unsafe"
        fix = Fix(f"Set the version to {label}", lambda: [SetVersion(layer, label)], safety, "none")
    return Report(layer, f"{problem}. {advice}", Part("header", "version"), fix=fix)


@lru_cache(maxsize=256)
def _respell(written: str) -> str | None:
    """The opset with the same digits, if the rest is a typo for "opset"."""
    digits = "".join(filter(str.isdigit, written)).lstrip("0")
    return respell(written, [label for label in _OPSETS if label == f"opset{digits}"])

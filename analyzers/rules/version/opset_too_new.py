from collections.abc import Iterator
from typing import NamedTuple

from ....model.core.graph import Layer
from ....model.formats.ir.format import MODERN_IR
from ....model.formats.ir.modern.opsets import definition_of, newest_definition
from ....model.ops.registry import opset_of
from ....model.problems import Part
from ....model.text import plural
from ...config.releases import FIRST_FOR_IR, Release, first_release
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report, summarized
from ...engine.rule import rule
from .downgrades import Downgrade, find_downgrade, own_version


class _Cause(NamedTuple):
    label: int
    op: str | None
    """None where only the label is too new, whatever the op."""
    has_fix: bool


@rule("opset-too-new", "version", "error", formats=[MODERN_IR])
def check(context: Context) -> Iterator[Report]:
    """A layer names an opset, or an op of it, that the release named by `--release` lacks.

    All the layers of one op and version make one finding. The fix takes an older op where that
    computes exactly the same: Softmax-1 with a positive axis, Gather-1 with constant indices,
    MaxPool-1 where the indices are unused, Interpolate-4, StridedSlice for Slice, and so on. If
    only the label is newer than the op, the fix corrects the label.
    """
    release = context.release
    if release is None or release < FIRST_FOR_IR[10]:
        return
    groups: dict[_Cause, dict[Layer, Downgrade | None]] = {}
    for layer in context.model.layers():
        source, label = layer.source, opset_of(layer.source.version)
        if not label or release.loads(source.type, label) or context.is_dead(layer):
            continue
        definition, downgrade, op = definition_of(source.type, source.version), None, source.type
        if definition is None and newest_definition(source.type):
            continue
        if definition:
            version = own_version(definition, label)
            downgrade = find_downgrade(layer, definition, version, release)
            op = None if downgrade and downgrade.opset == version else definition.name
        groups.setdefault(_Cause(label, op, downgrade is not None), {})[layer] = downgrade
    for cause, layers in groups.items():
        yield _report(cause, layers, release)


def _report(cause: _Cause, layers: dict[Layer, Downgrade | None], release: Release) -> Report:
    first, *others = layers
    needed = first_release(cause.op or "", cause.label)
    subject = f"{cause.op} of opset{cause.label}" if cause.op else f"opset{cause.label}"
    text = f"OpenVINO {release} has no {subject}"
    if needed:
        text += f", which came with {needed}"
    downgrades = [downgrade for downgrade in layers.values() if downgrade]
    fix, advice = None, f"Use a later release, or convert the model again with {release}."
    if downgrades:
        older = f"opset{downgrades[0].opset}"
        advice = f"Here an op of {older} computes the same."
        title = f"Move {plural(len(layers), 'layer')} to {older if cause.op else 'an older opset'}"
        fix = Fix(title, lambda: [edit for downgrade in downgrades for edit in downgrade.edits])
    return summarized(
        Report(first, f"{text}. {advice}", Part("header", "version"), fix=fix), others
    )

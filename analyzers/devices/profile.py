"""The classes that make up a device profile, and the predicates that its entries use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ...model.core.dims import Shape, differ
from ...model.core.graph import Node
from ...model.core.weights import Weights
from ...model.formats.format import Format
from ...model.formats.ir.format import LEGACY_IR
from ...model.formats.registry import FORMATS, formats_that
from ..config.releases import Release
from ..engine.finding import Fix
from .work import Work

Test: TypeAlias = Callable[[Work, Release | None], bool | str]
"""A test that matches may answer with text for its message."""

LEGACY = (LEGACY_IR,)
NOT_LEGACY = formats_that(lambda each: each.is_current)


@dataclass(frozen=True, eq=False)
class Restriction:
    """One thing that a device refuses or gets wrong."""

    matches: Test
    message: str
    """May name `{release}`, the layer's first output as `{shape}`, and the test's `{detail}`."""
    source: str
    """Where this is published, or how it was measured."""
    is_confirmed: bool = True
    formats: tuple[Format, ...] = FORMATS
    since: Release | None = None
    until: Release | None = None
    fix: Callable[[Work, Weights], Fix | None] | None = None
    is_about_open_dims: bool = False
    """Whether fixed dims for the inputs and variables lift it."""

    def applies(self, file_format: Format, release: Release | None) -> bool:
        if file_format not in self.formats:
            return False
        if release is None:
            # Only an old release can be meant for a legacy file.
            return self.since is None and (self.until is None or not file_format.is_current)
        return (self.since or release) <= release <= (self.until or release)


@dataclass(frozen=True)
class Profile:
    """In each list, the first limit that matches a layer is the one reported."""

    layers: tuple[Restriction, ...] = ()
    batching: tuple[Restriction, ...] = ()
    """What the dynamic batching of the old plugins refuses."""
    shapes: tuple[Restriction, ...] = ()
    bugs: tuple[Restriction, ...] = ()
    default_release: Release | None = None
    examined_since: Release | None = None
    examined_until: Release | None = None
    """Other releases may have other limits, so there they are only warnings."""
    dropped_in: Release | None = None
    computes_in_f16: bool = False
    """Whatever types the model declares."""
    precise_needs: str | None = None
    """The setting without which it computes in f16 even what is marked or converted to f32."""

    @property
    def needs_fixed_dims(self) -> bool:
        return any(each.is_about_open_dims for each in self.shapes)


def ops(names: str, when: Callable[[Node], bool] = lambda node: True) -> Test:
    """Layers that compute one of these core ops."""
    listed = frozenset(names.split())
    return lambda work, _: any(node.op.name in listed and when(node) for node in work.nodes)


def ops_other_than(names: str) -> Test:
    listed = frozenset(f"Parameter Result Identity {names}".split())
    return lambda work, _: bool(work.nodes) and listed.isdisjoint(n.op.name for n in work.nodes)


def types(names: str) -> Test:
    """Legacy layers of these types."""
    listed = frozenset(names.lower().split())
    return lambda work, _: work.legacy_type in listed


def types_other_than(added: Mapping[Release, str]) -> Test:
    """Legacy layers that the release did not have yet; without a release, that none had."""
    first = {name: release for release, names in added.items() for name in names.lower().split()}

    def test(work: Work, release: Release | None) -> bool:
        since = first.get(work.legacy_type)
        return since is None or (release is not None and release < since)

    return test


def moving_the_batch(kind: Test) -> Test:
    """Those layers of a kind whose input and output differ in their first dim."""

    def test(work: Work, release: Release | None) -> bool:
        lowered = work.layer.lowered
        if not (kind(work, release) and lowered.inputs and lowered.outputs):
            return False
        # TensorFlow's Split takes its axis first.
        data = min(work.varying)
        before, after = lowered.inputs[data].shape, lowered.outputs[0].shape
        return bool(before and after and differ(before[0], after[0]))

    return test


def inputs(when: Callable[[Shape | None], bool]) -> Test:
    """The model's inputs that have such a shape."""
    is_such = ops("Parameter", lambda node: when(node.outputs[0].info.shape))
    return lambda work, release: work.layer.view.owner is None and is_such(work, release)


def is_open(shape: Shape | None) -> bool:
    return shape is None or not all(isinstance(dim, int) for dim in shape)


def rank_of(node: Node) -> int | None:
    shape = node.outputs[0].info.shape
    return None if shape is None else len(shape)


def rank_above(most: int) -> Test:
    """The layers at which the rank first goes past a limit."""

    def test(work: Work, _: Release | None) -> bool:
        lowered = work.layer.lowered
        fed = (info for slot, info in enumerate(lowered.inputs) if slot in work.varying)
        before, after = (
            max((len(info.shape or ()) for info in infos), default=0)
            for infos in (fed, lowered.outputs)
        )
        return before <= most < after

    return test

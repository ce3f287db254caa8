"""The findings that a check returns, and the fixes that they offer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from ...model.core.graph import Layer
from ...model.edit.edits import Edit
from ...model.text import Span

Severity: TypeAlias = Literal["error", "warning", "info", "hint"]
Safety: TypeAlias = Literal["safe", "unsafe"]
Category: TypeAlias = Literal[
    "structure",
    "weights",
    "shape",
    "type",
    "batch",
    "reshape",
    "device",
    "version",
    "head",
    "values",
    "precision",
    "nan",
    "drift",
    "quantization",
    "performance",
]


@dataclass(frozen=True)
class Fix:
    title: str
    edits: Callable[[], Sequence[Edit]]
    """Called only when the fix is asked for."""
    safety: Safety = "safe"
    """The rule's claim that the model's numbers and interface stay as they are."""
    verified_by: Literal[
        "none", "outputs", "batch", "sizes", "precision", "comparison", "quantization"
    ] = "outputs"
    """What a run must show: nothing; the same outputs; also the right rows at another batch, or
    the right outputs at other sizes; or,
    at the precision that showed the finding, no such finding and outputs close to f32's; or
    agreement with the reference in a new comparison. For "quantization", the worker searches for
    the edits too, and verifies them on inputs that they were not fitted to."""
    may_hide_typo: bool = False
    """Whether it erases the evidence of a possible typo. The outputs stay the same either way, so
    no run can verify such a fix, and it is applied only when it is asked for by itself."""


@dataclass(frozen=True)
class Related:
    layer: str | None
    line: int | None
    message: str
    span: Span = field(repr=False)


@dataclass(frozen=True)
class Finding:
    """Lines and columns count from 1. `layer` is None for the file as a whole."""

    path: str
    rule: str
    category: Category
    severity: Severity
    layer: str | None
    line: int | None
    column: int | None
    message: str
    fix: Safety | None
    related: tuple[Related, ...]
    span: Span = field(repr=False)
    offered_fix: Fix | None = field(repr=False, compare=False)
    subject: Layer | None = field(repr=False, compare=False)

    def is_fixed_in_bulk(self, select: Sequence[str] = (), *, unsafe: bool) -> bool:
        """Whether a command that applies every fix of the rules in `select` applies this one."""
        if self.offered_fix is None or (
            self.offered_fix.may_hide_typo and set(select) != {self.rule}
        ):
            return False
        return unsafe or self.fix == "safe"

    def to_json(self) -> dict[str, Any]:
        names = (
            "path",
            "rule",
            "category",
            "severity",
            "layer",
            "line",
            "column",
            "message",
            "fix",
        )
        related = [{"layer": r.layer, "line": r.line, "message": r.message} for r in self.related]
        return {name: getattr(self, name) for name in names} | {"related": related}

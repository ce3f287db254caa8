"""Applies fixes to a model in memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.edit.edits import Bypass, Edit
from ...model.edit.resizing import with_fresh_dims
from ...model.problems import IrlensError
from ..config.settings import Settings
from ..engine.check import run_rules
from ..engine.context import Context
from ..engine.finding import Finding

# Each round uncovers what the last one hid. Most models settle in two or three, but one overflow
# hides the next, so a deep model may need a round for each of its blocks.
_MAX_ROUNDS = 32


@dataclass
class Fixed:
    """A model before and after some fixes."""

    before: Model
    after: Model
    applied: list[Finding] = field(default_factory=list)

    @property
    def frees_batch(self) -> bool:
        """Whether a fix claims to let the model take another batch."""
        return any(
            finding.offered_fix and finding.offered_fix.verified_by == "batch"
            for finding in self.applied
        )

    @property
    def frees_sizes(self) -> bool:
        """Whether a fix claims to let the model take another length or image size."""
        return any(f.offered_fix and f.offered_fix.verified_by == "sizes" for f in self.applied)

    @property
    def may_differ(self) -> bool:
        """Whether a fix does not claim to keep the outputs."""
        return any(finding.fix == "unsafe" for finding in self.applied)

    def settle(self, find: Callable[[Model], Sequence[Finding]]) -> bool:
        """Applies the fixes that `find` gives for the model, round by round, until there are none.

        False if they do not come to an end.
        """
        for _ in range(_MAX_ROUNDS):
            count = len(self.applied)
            if findings := find(self.after):
                self.apply(findings)
            if len(self.applied) == count:
                return True
        return False

    def apply(self, findings: Sequence[Finding]) -> None:
        """Applies as many of the fixes, which are for `after`, as touch different layers."""
        edits: list[Edit] = []
        touched: set[Layer] = set()
        offers = [
            (finding, finding.offered_fix.edits()) for finding in findings if finding.offered_fix
        ]
        # Removing a layer fixes whatever else was wrong with it.
        offers.sort(key=lambda offer: not any(isinstance(edit, Bypass) for edit in offer[1]))
        for finding, own in offers:
            layers = {edit.layer for edit in own}
            # What a layer's own fix assumes of its input is void once that has another source.
            removed = (edit.layer for edit in own if isinstance(edit, Bypass))
            affected = layers | {user for layer in removed for user, _ in layer.consumers()}
            if layers and touched.isdisjoint(affected):
                touched |= affected
                edits += own
                self.applied.append(finding)
        was_fresh = not any(each.stale_outputs for each in self.after.graph.lowered)
        self.after = self.after.edited(edits)
        if was_fresh and self.frees_batch:
            # A tensor that was given its batch axis back has another shape.
            self.after = with_fresh_dims(self.after, stale_only=True)


def fix_all(model: Model, settings: Settings, *, unsafe: bool) -> Fixed:
    """Applies fixes until none is left, so that fixing again changes nothing."""

    def find(model: Model) -> list[Finding]:
        findings = run_rules(Context(model, settings))
        return [f for f in findings if f.is_fixed_in_bulk(settings.select, unsafe=unsafe)]

    fixed = Fixed(model, model)
    if fixed.settle(find):
        return fixed
    raise IrlensError(
        f"the fixes for {fixed.applied[-1].rule} do not settle; leave it out with --ignore"
    )

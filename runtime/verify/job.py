"""Verifies a change to a model by running it before and after, on every engine that can."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from ...model.core.model import Model
from ...model.edit.states import has_growing_state, open_states
from ...model.problems import IrlensError
from ..compare.sides import data_tensors
from ..options import RunOptions
from ..worker.protocol import ReportProgress
from .cache_check import verify_fixed_cache
from .engine_check import ChangeFailed, ModelChange, OutputCheck, are_distinct, is_blank
from .engines import Engine, describe_engines, own_engine, real_engine
from .inputs import Rounds, Sample
from .requests import BatchPlan, VerifyRequest
from .row_check import RowCheck, WrongRows, input_axes, probed_tensors
from .verdict import Status, Verdict

_OTHER_INPUTS = "give inputs that show more with --input"


def verify(request: VerifyRequest, report: ReportProgress) -> Verdict:
    before = request.before.read()
    after = before if request.after == request.before else request.after.read()
    if has_growing_state(before) and not open_states(after):
        return verify_fixed_cache(before, after, request.options, report)
    return compare_models(
        before,
        after,
        request.options,
        request.batch,
        report,
        may_differ=request.may_differ,
        may_crash_original=request.may_crash_original,
    )


def compare_models(
    before: Model,
    after: Model,
    options: RunOptions,
    plan: BatchPlan | None,
    report: ReportProgress,
    *,
    may_differ: bool = False,
    may_crash_original: bool = False,
) -> Verdict:
    """`after` must give the outputs of `before`, and the `plan`'s model the rows of `after`."""
    change = ModelChange(before, after, options.tolerance, may_differ=may_differ)
    verification = _Verification(change, options, plan)
    try:
        verification.run(report, may_crash_original=may_crash_original)
    except WrongRows as error:
        return verification.wrong_rows(str(error))
    except ChangeFailed as error:
        return verification.verdict("failed", str(error))
    except IrlensError as error:
        return Verdict("not-run", str(error))
    return verification.conclude()


class _Verification:
    def __init__(self, change: ModelChange, options: RunOptions, plan: BatchPlan | None) -> None:
        self._change, self._options, self._plan = change, options, plan
        is_after = plan and plan.model.content == change.after.document.content
        self._batched = change.after if is_after else plan and plan.model.read()
        self._checks: list[tuple[OutputCheck, RowCheck | None]] = []
        """Of each engine that ran the changed model, irlens's own first."""
        self._refusal: str | None = None
        """Why the real engine runs neither model."""

    def run(self, report: ReportProgress, *, may_crash_original: bool) -> None:
        before, after, plan = self._change.before, self._change.after, self._plan
        rounds = Rounds(after, self._options, input_axes(after, plan) if plan else {})
        real, used, failure = real_engine(after), list[list[Sample]](), None
        report(0, f"running {own_engine(after).place}")
        try:
            self._start(own_engine(after), own_engine(before))
            used = self._run_enough(rounds)
        except IrlensError as error:
            self._checks, failure = [], error
        if real is None:
            if failure:
                raise failure
            return
        report(0.5, f"running {real.place}")
        # Another format has no like to be compared with. OpenVINO reads legacy IR as its upgrade.
        is_alike = before.document.description == after.document.description
        self._start(real, real if is_alike and not may_crash_original else None)
        try:
            if failure:
                self._run_enough(rounds)
            for samples in used:
                self._add(samples)
        except IrlensError as error:
            if failure:
                raise failure from None
            self._checks.pop()
            self._refusal = str(error)

    def _start(self, engine: Engine, original: Engine | None) -> None:
        change, plan = self._change, self._plan
        tensors = probed_tensors(change.after, plan) if plan else ()
        earlier = self._checks[0][0] if self._checks else None
        outputs = OutputCheck(change, engine, original, tensors, earlier)
        rows = plan and self._batched and RowCheck(change, plan, self._batched, outputs)
        self._checks.append((outputs, rows))

    def _run_enough(self, rounds: Rounds) -> list[list[Sample]]:
        used: list[list[Sample]] = []
        try:
            for samples in rounds:
                self._add(samples)
                used.append(samples)
                if len(used) >= rounds.needed and not any(self._gaps()):
                    break
        except IrlensError:
            # The model need not take what was generated beyond the usual inputs.
            if len(used) < rounds.needed:
                raise
        return used

    def _add(self, samples: Sequence[Sample]) -> None:
        outputs, rows = self._checks[-1]
        singles = outputs.add(samples)
        if rows:
            rows.add(samples, singles)

    def _gaps(self) -> Iterator[str]:
        """What the inputs so far have failed to show."""
        change, (outputs, rows) = self._change, self._checks[0]
        yield from rows.gaps() if rows else ()
        sessions = [rows.batched] if rows else []
        for session in sessions + ([] if change.after is change.before else [outputs.after]):
            yield from (f"no run has shown what {body} does" for body in session.bodies_not_run())
        # For each output, its last step's value in every run.
        values = list(zip(*(run[-1] for run in outputs.compared)))
        for tensor, arrays in zip(change.after.graph.outputs, values):
            if all(map(is_blank, arrays)):
                found = "held only NaN or Inf" if arrays[0].size else "was empty"
                yield f"{change.name(tensor)} {found} in the original"
        # The user's own inputs are meant as they are, and may be just one.
        must_vary = values and not (rows or self._options.has_inputs) and self._depends_on_values
        if must_vary and not any(are_distinct(arrays, change.tolerance) for arrays in values):
            yield "every input gave the same outputs"

    def conclude(self) -> Verdict:
        change, (last, rows) = self._change, self._checks[-1]
        doubts, remarks = list(self._doubts()), [last.remark] if last.remark else []
        if self._refusal:
            refusal = f"the real engine does not run the original either: {self._refusal}"
            (doubts if change.after.format.is_current else remarks).append(refusal)
        place = describe_engines(self._engines, change.after)
        difference = max(outputs.difference for outputs, _ in self._checks)
        changed = next((outputs.changed for outputs, _ in self._checks if outputs.changed), None)
        if changed and not rows:
            return self.verdict("changed", changed)
        if doubts:
            is_same = last.compared and not last.doubts
            ran = "the outputs are the same" if is_same else "the model runs"
            shown = f"{f'a batch of {rows.size} runs' if rows else ran} {place}, but {doubts[0]}"
        else:
            shown = "the outputs are the same"
            if rows:
                runs = f"{rows.runs} separate runs" if rows.runs > 1 else "a separate run"
                shown = f"one batch gives the same rows as {runs}"
            shown += f" over {change.steps} steps" if change.steps > 1 else ""
            is_rounded = any(outputs.has_rounding for outputs, _ in self._checks)
            cause = ", from rounding" if is_rounded else ""
            shown += f" {place} (largest difference {difference:.2g}{cause})"
        if changed:
            return self.verdict("changed", f"{changed}; after that, {shown}")
        detail = "; ".join([shown, *remarks])
        return self.verdict("not-run" if doubts else "verified", detail, difference)

    def _doubts(self) -> Iterator[str]:
        """Why runs that found no fault still verify nothing."""
        last, rows = self._checks[-1]
        yield from last.doubts
        if not last.compared:
            yield "the original does not run, so nothing was compared"
        yield from rows.doubts() if rows else ()
        yield from (f"{gap}; {_OTHER_INPUTS}" for gap in self._gaps())
        if self._plan and self._plan.untried:
            yield self._plan.untried

    def wrong_rows(self, fault: str) -> Verdict:
        """Past where the analysis lost the batch lies a blocker that no fix was meant for."""
        plan = self._plan
        if plan is None or plan.unfollowed is None:
            return self.verdict("failed", fault)
        cause = f"irlens cannot follow the batch past {plan.unfollowed}, so look there first"
        return self.verdict("failed" if plan.is_required else "incomplete", f"{fault}; {cause}")

    def verdict(self, status: Status, detail: str, difference: float | None = None) -> Verdict:
        return Verdict(status, detail, difference, self._engines)

    @cached_property
    def _depends_on_values(self) -> bool:
        """Anchors, for one, follow from the shapes of the inputs alone."""
        after = self._change.after
        return not data_tensors(after).isdisjoint(after.graph.outputs)

    @property
    def _engines(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(outputs.engine.name for outputs, _ in self._checks))

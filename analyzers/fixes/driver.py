"""Applies fixes in stages and verifies each by a run of its own, so that none hides another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeAlias

from ...model.batch import BatchFlow
from ...model.core.dims import Shape
from ...model.core.dtypes import FLOAT16_TYPES
from ...model.core.model import Model
from ...model.text import plural
from ...runtime.compare.messages import CompareSetup, is_recording
from ...runtime.number_formats import model_format
from ...runtime.options import RunOptions
from ...runtime.quantization.messages import Requantized, RequantizeRequest
from ...runtime.verify.requests import BatchPlan, VerifyRequest, VerifySizesRequest
from ...runtime.verify.verdict import Verdict
from ...runtime.worker.client import WorkerCrash
from ...runtime.worker.protocol import ModelSource
from ..config.loading import Config
from ..config.settings import Settings
from ..engine.finding import Finding
from .apply import Fixed, fix_all
from .batch_plan import plan_batch
from .rebatching import Batch, rebatch, wanted_batch
from .resizing import plan_open_sizes
from .verify_comparison import fix_divergences, is_for_divergence, verify_comparison
from .verify_precision import CallWorker, fix_numerics, is_numeric, verify_numerics

Goal: TypeAlias = Literal["source", "precision", "batch"]

_MAX_SUMMARIZED_CHANGES = 3
_FAILED = "a change failed its check."
_EXPORT = "Export it again with that axis open: in PyTorch, by `dynamic_shapes` or `dynamic_axes`."
_OUTCOMES = {
    "verified": "Applied and verified.",
    "changed": "Applied, and the outputs change.",
    "incomplete": "Applied, but not fully fixed.",
}
_WORST_FIRST = ("failed", "incomplete", "changed", "not-run", "verified")


class FixStage(NamedTuple):
    """What one verification has checked."""

    verdict: Verdict
    applied: Sequence[Finding] = ()
    changes: Sequence[str] = ()
    """What was changed that is not the fix of a finding, such as an input's shape."""
    remarks: Sequence[str] = ()
    """What the user should know besides, in sentences."""
    quantizer_fixes: Sequence[tuple[str, str]] = ()
    """The rule and the layer of each change to quantization, which `changes` sum up."""

    def describe_changes(self) -> list[str]:
        fixes = (
            f"{f.layer or f.path}: {f.offered_fix.title} [{f.rule}]"
            for f in self.applied
            if f.offered_fix
        )
        return [*fixes, *self.changes]

    def describe_verdict(self) -> str:
        if self.verdict.status == "failed" and not (self.applied or self.changes):
            return f"Not fixed: {self.verdict.detail}."
        return str(self.verdict)


class FixDriver:
    """Nothing is written. Once there is a `refusal`, nothing more is done."""

    def __init__(
        self,
        model: Model,
        config: Config,
        call: CallWorker,
        *,
        unsafe: bool,
        run: RunOptions | None = None,
        comparison: CompareSetup | None = None,
    ) -> None:
        """Numeric fixes are checked by repeating `run`, and those for a divergence `comparison`."""
        self.original = self.model = model
        self.stages: list[FixStage] = []
        self.refusal: str | None = None
        self.obstacles: list[Finding] = []
        self.goals: dict[Goal, Verdict] = {}
        """What the model has to do besides keeping its outputs, with the last verdict on each."""
        self.requantized: Requantized | None = None
        self._config = config
        self._call = call
        self._unsafe = unsafe
        # A fix is verified as a whole, on the format's own backend and on the real engine.
        self._options = replace(config.options, backend=None, outputs=())
        self._run = replace(run or self._options, backend=None, tolerance=config.options.tolerance)
        self._comparison = comparison
        self._source: CompareSetup | None = None
        self._rows: Verdict | None = None
        """The last verdict on the rows at another batch."""
        self._has_new_batch = False

    @property
    def has_changed(self) -> bool:
        return self.model is not self.original

    def fixes_json(self) -> list[dict[str, Any]]:
        def is_verified(finding: Finding, verdict: Verdict) -> bool:
            is_for_batch = (
                finding.offered_fix is not None and finding.offered_fix.verified_by == "batch"
            )
            verdicts = (verdict, self._rows) if is_for_batch else (verdict,)
            return all(each and each.status == "verified" for each in verdicts)

        fixes: list[tuple[str, str | None, bool]] = []
        for stage in self.stages:
            fixes += ((f.rule, f.layer, is_verified(f, stage.verdict)) for f in stage.applied)
            fixes += ((*each, stage.verdict.status == "verified") for each in stage.quantizer_fixes)
        return [dict(zip(("rule", "layer", "verified"), each)) for each in fixes]

    def summary(self, place: str = "") -> str:
        """One paragraph for an editor, which may show only its start: the outcome, then the rest.

        `place` is a sentence on where the result went.
        """
        changes = [change for stage in self.stages for change in stage.describe_changes()]
        shown = changes[:_MAX_SUMMARIZED_CHANGES]
        if more := len(changes) - len(shown):
            shown.append(f"and {plural(more, 'more change')}")
        verdicts = dict.fromkeys(stage.describe_verdict() for stage in self.stages)
        remarks = (remark for stage in self.stages for remark in stage.remarks)
        if not self.has_changed:
            faults = (s.describe_verdict() for s in self.stages if s.verdict.status != "verified")
            reasons = [*remarks, *dict.fromkeys(faults)]
            return " ".join(["Nothing was changed.", *reasons]) if reasons else "Nothing to fix."
        worst = _together([stage.verdict for stage in self.stages]).status
        lead = [_OUTCOMES.get(worst, "Applied, but not verified."), *filter(None, [place])]
        return " ".join([*lead, *remarks, f"{'; '.join(shown)}.", *verdicts])

    def apply_one(self, finding: Finding) -> None:
        fix, setup = finding.offered_fix, self._comparison
        if fix and fix.verified_by == "quantization" and setup:
            if not self._requantize(setup.reference, setup.all_inputs or setup.options):
                self.refusal = "no change to the quantizers was seen to help."
            return
        fixed = Fixed(self.model, self.model)
        fixed.apply([finding])
        self._check(fixed, tries_batch=fixed.frees_batch)

    def apply_fixes(self, settings: Settings | None = None, batch: Batch | None = None) -> None:
        """`batch` is the one that `resize` will be asked for."""
        if self.refusal:
            return
        settings = settings or self._config.settings
        steps = [fix_all(self.model, settings, unsafe=False)]
        if self._unsafe:
            steps.append(fix_all(steps[0].after, settings, unsafe=True))
        steps = [fixed for fixed in steps if fixed.applied]
        frees_batch = any(fixed.frees_batch for fixed in steps)
        if batch and len(steps) == 1 and not self._source and self._check_at(steps[0], batch):
            return
        for fixed in steps:
            if not self.refusal:
                # Another batch can work only once every blocker is gone.
                self._check(fixed, tries_batch=frees_batch and fixed is steps[-1])
        self._compare_with_source_again(has_changed=bool(steps))

    def apply_numeric_fixes(self) -> None:
        """For what a run at the configured precision shows."""
        if self.refusal:
            return
        fixed = Fixed(self.model, self.model)
        fix_numerics(fixed, self._config.settings, self._run, self._call, unsafe=self._unsafe)
        if fixed.applied or self._run.precision in FLOAT16_TYPES:
            self.goals["precision"] = verdict = self._verify_numerics(fixed)
            self._add(fixed.after, FixStage(verdict, fixed.applied))
        self._compare_with_source_again(has_changed=bool(fixed.applied))

    def match_source(self, source: str) -> None:
        """Applies the fixes for the causes that a comparison with `source` proves."""
        self._source = setup = CompareSetup(source, replace(self._options, precision="declared"))
        if self._requantize(source, setup.options):
            return
        fixed = Fixed(self.model, self.model)
        verdict = fix_divergences(fixed, self._config.settings, setup, self._call)
        self.goals["source"], needs = verdict, self._requantizing_needs(source, setup.options)
        is_left = verdict.status != "verified" and model_format(self.model) == "quantized"
        remarks = [f"A fix of the quantization needs {needs}."] if needs and is_left else []
        self._add(fixed.after, FixStage(verdict, fixed.applied, remarks=remarks))
        # Another fault may have hidden what the quantizers do.
        if (
            fixed.applied
            and verdict.status == "incomplete"
            and self._requantize(source, setup.options)
        ):
            self.stages[-2] = self.stages[-2]._replace(verdict=self.goals["source"])

    def apply_fixes_for(self, batch: Batch | None, shapes: Mapping[str, Shape]) -> None:
        """Only those that the inputs need in order to take these shapes."""
        has_new_batch = wanted_batch(self.model, BatchFlow(self.model), batch, shapes) is not None
        needed = ["size-baked", "batch"] if has_new_batch else ["size-baked"]
        needed.append("device-unsupported-layer")
        self.apply_fixes(replace(self._config.settings, select=needed))

    def resize(self, batch: Batch | None, shapes: Mapping[str, Shape]) -> None:
        if self.refusal or self._has_new_batch:
            return
        device = self._config.settings.device
        result = rebatch(
            self.model, batch, shapes, self._options, unsafe=self._unsafe, device=device
        )
        if result.obstacles:
            self._refuse_for(result.obstacles)
            return
        plan, verdicts = None, list[Verdict]()
        for request in result.verifications:
            verdicts.append(self._call(request))
            plan = request.batch if isinstance(request, VerifyRequest) else None
        if not verdicts:
            return
        self._add(
            result.after,
            FixStage(_together(verdicts), changes=result.changes, remarks=result.remarks),
        )
        if self.refusal and (plan is None or verdicts[-1].status != "failed"):
            self.refusal = f"the model does not work at that size. {_EXPORT}"
        if plan is None:
            return
        self._rows = rows = verdicts[-1]
        self.goals.pop("batch", None)
        if rows.status == "failed":
            self.refusal = f"the model does not work at that batch. {_EXPORT}"
        elif plan.unfollowed and rows.status != "verified":
            self.goals["batch"] = rows
            if result.changes and not self._unsafe:
                self.refusal = (
                    f"only a run can tell whether {plan.unfollowed} takes another batch. "
                    "--unsafe changes the inputs all the same."
                )

    def _requantize(self, source: str, options: RunOptions) -> bool:
        """False if quantization is not what keeps the model from its source."""
        if model_format(self.model) != "quantized" or self._requantizing_needs(source, options):
            return False
        result = self._call(RequantizeRequest(ModelSource.of(self.model), source, options))
        if result is None:
            return False
        self.requantized, self.goals["source"] = result, result.verdict
        stage = FixStage(result.verdict, (), result.changes, result.remarks, result.fixes)
        self._add(result.model.read() if result.model else self.model, stage)
        return True

    def _requantizing_needs(self, source: str, options: RunOptions) -> str | None:
        if is_recording(source):
            return "the source model, and not a recording"
        if not self.model.format.can_write("Constant", "Multiply"):
            return "a current format; run `irlens upgrade` first"
        return None if options.has_inputs else "real inputs; give --input a folder of them"

    def _compare_with_source_again(self, *, has_changed: bool) -> None:
        """It is the final model that has to agree with the source."""
        if not (self._source and has_changed) or self.refusal:
            return
        applied = [f for stage in self.stages for f in stage.applied if f.fix == "unsafe"]
        # A comparison would say no more, and not which inputs the quantizers were fitted to.
        if self.requantized and not applied and self.stages[-1].verdict.status == "verified":
            return
        verdict = verify_comparison(
            Fixed(self.original, self.model, applied), self._source, self._call
        )
        earlier, self.goals["source"] = self.goals["source"], verdict
        self.stages = [
            stage._replace(verdict=verdict) if stage.verdict is earlier else stage
            for stage in self.stages
            if stage.applied or stage.changes or stage.verdict is not earlier
        ]
        self.stages.append(FixStage(verdict))
        if verdict.status == "failed" and applied:
            self.refusal = _FAILED

    def _check(self, fixed: Fixed, *, tries_batch: bool) -> None:
        sizes = self._verify_sizes(fixed) if fixed.frees_sizes else None
        if sizes and not tries_batch:
            verdict = sizes
        elif self._comparison and is_for_divergence(fixed):
            verdict = verify_comparison(fixed, self._comparison, self._call)
        elif is_numeric(fixed) and not tries_batch:
            verdict = self._verify_numerics(fixed)
        elif tries_batch:
            self._rows = verdict = self._verify_rows(fixed)
            if verdict.status == "incomplete":
                self.goals["batch"] = verdict
            verdict = _together([sizes, verdict]) if sizes else verdict
        else:
            verdict = self._verify_outputs(fixed)
        may_hide_typo = any(f.offered_fix and f.offered_fix.may_hide_typo for f in fixed.applied)
        if may_hide_typo and verdict.status == "verified":
            detail = f"{verdict.detail}, as they would be if the fix hid a typo"
            verdict = replace(verdict, status="not-run", detail=detail)
        self._add(fixed.after, FixStage(verdict, fixed.applied))

    def _check_at(self, fixed: Fixed, batch: Batch) -> bool:
        """Verifies safe fixes and the new batch together, since compiling takes most of the time.

        False if that does not verify them. Stages of their own then tell which is at fault.
        """
        claims = {f.offered_fix.verified_by for f in fixed.applied if f.offered_fix}
        if fixed.may_differ or not claims <= {"none", "outputs", "batch"}:
            return False
        device = self._config.settings.device
        result = rebatch(fixed.after, batch, {}, self._options, device=device)
        if (request := result.request_since(fixed.before)) is None:
            return False
        with suppress(WorkerCrash):
            if (verdict := self._call(request)).status == "verified":
                self._rows, self._has_new_batch = verdict, True
                self._add(fixed.after, FixStage(verdict, fixed.applied))
                self._add(result.after, FixStage(verdict, (), result.changes, result.remarks))
                return True
        return False

    def _verify_sizes(self, fixed: Fixed) -> Verdict:
        traced, tried = plan_open_sizes(fixed.before, BatchFlow(fixed.before))
        # The original takes no other size, whatever the user's inputs have.
        self._options = replace(self._options, files=(), shapes=traced)
        sources = ModelSource.of(fixed.before), ModelSource.of(fixed.after)
        return self._call(
            VerifySizesRequest(*sources, self._options, traced, tried, fixed.may_differ)
        )

    def _verify_numerics(self, fixed: Fixed) -> Verdict:
        return verify_numerics(fixed, self._config.settings, self._run, self._call)

    def _verify_outputs(self, fixed: Fixed, plan: BatchPlan | None = None) -> Verdict:
        sources = ModelSource.of(fixed.before), ModelSource.of(fixed.after)
        request = VerifyRequest(*sources, self._options, plan, fixed.may_differ)
        try:
            return self._call(request)
        except WorkerCrash:
            # The crash may be the very fault that was fixed. A second one is the changed model's.
            return self._call(replace(request, may_crash_original=True))

    def _verify_rows(self, fixed: Fixed) -> Verdict:
        flow = BatchFlow(fixed.after)
        # Inputs that take any batch may now give wrong rows, where the model used to fail.
        is_open = not isinstance(flow.declared, int)
        if not flow.blockers:
            verdict = self._verify_outputs(fixed, plan_batch(fixed.after, flow))
            if is_open and flow.unfollowed and verdict.status == "not-run" and verdict.engines:
                self.goals["batch"] = verdict
            return verdict
        verdict = self._verify_outputs(fixed)
        if verdict.status == "failed":
            return verdict
        (layer, _), *others = flow.blockers
        also = f" and {plural(len(others), 'more layer')}" if others else ""
        detail = f"{verdict.detail}; another batch is still blocked by {layer.label}{also}"
        if is_open:
            return replace(verdict, status="incomplete", detail=detail)
        status = "not-run" if verdict.status == "verified" else verdict.status
        return replace(verdict, status=status, detail=detail)

    def _add(self, model: Model, stage: FixStage) -> None:
        if stage.verdict.status == "failed" and model is not self.model:
            self.refusal = _FAILED
        self.model = model
        self.stages.append(stage)

    def _refuse_for(self, obstacles: list[Finding]) -> None:
        self.obstacles = obstacles
        names = ", ".join(dict.fromkeys(f"'{each.layer}'" for each in obstacles[:3]))
        self.refusal = f"the change cannot get past {names}."
        if all(each.fix == "unsafe" for each in obstacles):
            self.refusal += " --unsafe fixes that."


def _together(verdicts: Sequence[Verdict]) -> Verdict:
    """The worst of them. Where all is verified, it says all that was shown."""
    worst = min(reversed(verdicts), key=lambda verdict: _WORST_FIRST.index(verdict.status))
    if worst.status != "verified":
        return worst
    return replace(worst, detail="; ".join(verdict.detail for verdict in verdicts))

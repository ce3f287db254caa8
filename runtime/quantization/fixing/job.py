"""The worker's job: fixes a model's quantization until its outputs are within the tolerance."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....model.core.model import Model
from ....model.formats.loading import load
from ....model.quantization.inventory import Inventory, Quantizer
from ....model.text import plural
from ...formatting import format_error
from ...tolerances import TOLERANCES
from ...verify.engines import EngineSession, describe_engines, own_engine, real_engine
from ...verify.verdict import Verdict
from ...worker.protocol import ModelSource, ReportProgress
from ..messages import Requantized, RequantizeRequest
from ..plan import Plan
from ..ranking import float_costs, rank
from ..samples import Outputs, Sample
from ..saturation import find_saturation
from ..study import Study
from .calibration import loosened, recalibrated, retuned
from .summary import describe_changes, ignored_scope, still_quantized
from .trials import Trials, read_trials
from .writing import write

# The share of the tolerance that the fitted inputs may use. Others will be a little worse.
_AIM = 0.9
_POINTS_EACH_ROUND = 5
_MAX_BLIND_STEP = 1
# An engine that is this many times as far off as the simulation has an error of its own.
_ENGINE_GAP = 2
# A quantizer with less than this share of the harm that is allowed is not worth tuning.
_NEGLIGIBLE = 0.05


def requantize(request: RequantizeRequest, report: ReportProgress) -> Requantized | None:
    model, options = request.model.read(), request.options
    inventory, source = Inventory(model), load(request.source)
    with np.errstate(all="ignore"):
        trials = read_trials(model, source, options, report) if inventory.quantizers else None
        if trials is None:
            return None
        tolerance = TOLERANCES["quantized"] if options.tolerance is None else options.tolerance
        return _Search(Study(inventory, source, report), source, trials, tolerance).run()


def _by_worth(quantizers: Sequence[Quantizer], impacts: Sequence[float]) -> list[Quantizer]:
    """In the order in which they are left in float."""
    worth = np.array(impacts) / float_costs(quantizers)
    return [quantizers[at] for at in np.argsort(-worth, kind="stable")]


class _Checked(NamedTuple):
    """A plan as the engine has run it."""

    plan: Plan
    model: Model
    errors: Sequence[float]
    """On every input."""
    outputs: Outputs
    """For the worst of them."""

    @property
    def error(self) -> float:
        return max(self.errors)


class _Search:
    def __init__(self, study: Study, source: Model, trials: Trials, tolerance: float) -> None:
        self._study, self._source, self._trials, self._tolerance = study, source, trials, tolerance
        self._samples = [*trials.fitted, *trials.held_out]
        original = study.inventory.original
        self._engine = real_engine(original) or own_engine(original)
        self._halved = frozenset()
        self._goal = tolerance
        self._worst = trials.fitted[0]
        """In the engine's last run."""

    def run(self) -> Requantized | None:
        study, fitted = self._study, self._trials.fitted
        study.check_rectifiers(fitted[0], fitted[0].expected)
        first = self._check(Plan())
        best = self._unsaturated(first)
        if best.error > self._tolerance:
            study.observe(fitted)
            floor = max(each.error(study.baseline(each)) for each in fitted)
            if floor > max(self._tolerance, first.error / 2):
                return None
            # What is left with every quantizer off is another matter, and no reason to drop more.
            self._goal = max(self._tolerance, floor / _AIM**2)
            for plan in self._plans():
                checked = self._unsaturated(self._check(replace(plan, halved=self._halved)))
                best = min(best, checked, key=lambda each: each.error)
                if best.error <= self._goal:
                    break
        return (
            None if best is first and best.error <= self._tolerance else self._result(first, best)
        )

    def _plans(self) -> Iterator[Plan]:
        """Those that are worth a run on the engine, the mildest first."""
        study, fitted = self._study, self._trials.fitted
        plan = recalibrated(study, fitted)
        if plan != Plan() and self._passing([plan]):
            yield plan
            if plan.grids:
                # It passed on the fitted inputs, so another may go further than those.
                yield loosened(study, plan)
        ranking = rank(study, plan, fitted)
        tuned, ranking = retuned(study, plan, ranking, fitted, _NEGLIGIBLE * self._goal**2)
        order = _by_worth([each.quantizer for each in ranking], [each.impact for each in ranking])
        count, more = self._fewest(tuned, order), 1
        is_new = tuned.smoothings or any(g is not plan.grids.get(q) for q, g in tuned.grids.items())
        while count < len(order):
            if count or is_new:
                yield replace(tuned, floats=frozenset(order[:count]))
            if more > _MAX_BLIND_STEP and self._worst in self._trials.held_out:
                # What harms this input did no harm to the fitted ones. It now counts among them.
                self._trials.held_out.remove(self._worst)
                variants = [study.variant(tuned, [each]) for each in order]
                order = _by_worth(order, study.harms(self._worst, variants, "trying quantizers"))
                fitted.append(self._worst)
                count, more = max(self._fewest(tuned, order) - 1, 0), 0
            count, more = count + max(more, 1), max(more * 2, 1)
        yield replace(tuned, floats=frozenset(order))

    def _fewest(self, plan: Plan, order: Sequence[Quantizer]) -> int:
        """How many of the first have to be left in float, as simulations show."""
        low, high = 0, len(order)
        while low < high:
            counts = sorted(
                {low + (high - low) * n // _POINTS_EACH_ROUND for n in range(_POINTS_EACH_ROUND)}
            )
            passing = self._passing([replace(plan, floats=frozenset(order[:n])) for n in counts])
            first = passing[0] if passing else len(counts)
            low, high = counts[first - 1] + 1 if first else low, [*counts, high][first]
        return high

    def _passing(self, plans: Sequence[Plan]) -> list[int]:
        """The numbers of those that a simulation finds good enough on every fitted input."""
        study, left = self._study, list(range(len(plans)))
        for count, sample in enumerate(self._trials.fitted):
            study.report(count / len(self._trials.fitted), "finding the fewest layers for float")
            outputs = study.outputs(sample, [study.variant(plans[at]) for at in left])
            left = [
                at for at, each in zip(left, outputs) if sample.error(each) <= _AIM * self._goal
            ]
        return left

    def _check(self, plan: Plan) -> _Checked:
        model, errors, worst = write(self._study, plan), list[float](), ()
        session = EngineSession(self._engine, model)
        for sample in self._samples:
            self._study.report(len(errors) / len(self._samples), f"running {self._engine.place}")
            outputs = session.run(sample.feed(model), 1)[-1]
            errors.append(sample.error(outputs))
            worst = outputs if errors[-1] == max(errors) else worst
        self._worst = self._samples[int(np.argmax(errors))]
        return _Checked(plan, model, errors, worst)

    def _unsaturated(self, checked: _Checked) -> _Checked:
        study, plan, sample = self._study, checked.plan, self._worst
        if checked.error <= min(self._tolerance, TOLERANCES["f16"]):
            return checked
        (simulated,) = study.outputs(sample, [study.variant(plan)])
        if checked.error <= _ENGINE_GAP * sample.error(simulated):
            return checked
        found = find_saturation(
            study, plan, sample, checked.outputs, lambda m: self._run(m, sample)
        )
        if found is None or (halved := self._check(found.plan)).error >= checked.error:
            return checked
        self._halved = found.plan.halved
        return halved

    def _run(self, model: Model, sample: Sample) -> Outputs:
        return EngineSession(self._engine, model).run(sample.feed(model), 1)[-1]

    def _result(self, first: _Checked, best: _Checked) -> Requantized:
        study, plan = self._study, best.plan
        verdict = self._verdict(first, best)
        if best is first:
            return Requantized(None, verdict)
        changes = list(describe_changes(study, plan))
        kept, sentence = still_quantized(study, plan)
        remarks, scope = [sentence], ignored_scope(study, plan, self._source)
        if scope:
            layers = plural(len(scope), "layer")
            how = " with SmoothQuant" if any(map(plan.smoothing, plan.smoothings)) else ""
            remarks.append(
                f"To quantize again{how}, ignore {layers}: `ignored_scope` in --format json."
            )
        if len(self._trials.fitted) == 1 and (plan.grids or plan.smoothings):
            remarks.append(
                "Ranges from one input may clip on others: give --input a folder of them."
            )
        return Requantized(
            ModelSource.of(best.model),
            verdict,
            [(cause, name) for cause, _, names in changes for name in names],
            [line for _, line, _ in changes],
            remarks,
            scope,
            kept,
        )

    def _verdict(self, first: _Checked, best: _Checked) -> Verdict:
        trials, engines = self._trials, (self._engine.name,)
        place, allowed = describe_engines(engines, best.model), format_error(self._tolerance)
        count, errors = len(trials.fitted), dict(zip(self._samples, best.errors))
        fitted, held_out = (
            max(map(errors.__getitem__, each), default=0.0)
            for each in (trials.fitted, trials.held_out)
        )
        if best is first:
            detail = (
                f"{place}, the outputs are {format_error(first.error)} off, where {allowed} is "
                "allowed, and no change to the quantizers helps"
            )
            return Verdict("failed", detail, None, engines)
        others = "a variation of it" if trials.is_varied else plural(len(trials.held_out), "other")
        detail = (
            f"{place}, the outputs were {format_error(first.error)} off, and now are at most "
            f"{format_error(fitted)} off on the {plural(count, 'input')} that the fix was fitted to"
        )
        detail += f" and {format_error(held_out)} on {others}" if trials.held_out else ""
        if best.error > self._tolerance:
            return Verdict("incomplete", f"{detail}, where {allowed} is allowed", None, engines)
        if not trials.held_out:
            advice = "but none was left to verify it on. Give --input a folder with more of them"
            return Verdict("not-run", f"{detail}, {advice}", None, engines)
        return Verdict("verified", f"{detail}, within the tolerance of {allowed}", None, engines)

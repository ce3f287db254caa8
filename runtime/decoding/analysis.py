"""The run analysis that holds a decoder's steps against one pass over the whole text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ...model.core.model import Model
from ..backends.computed import Computed
from ..numerics.observations import Observation
from ..run.analysis import Conclusion, RunAnalysis
from ..run.session import RunSession
from .one_pass import agrees_with_one_pass, can_check, find_cache_fault


class CacheCheck(RunAnalysis):
    def __init__(self, model: Model, session: RunSession) -> None:
        super().__init__(model, session)
        self._scores: list[Array] = []
        self._agrees = False

    def see(self, computed: Computed) -> None:
        """The logits tell whether anything is wrong. Only then are layers looked at."""

    def see_step(self, outputs: Sequence[Array]) -> None:
        session, run = self.session, self.session.steps
        if run.decoder is None or run.scores is None:
            return
        self._scores.append(run.scores)
        # Where the run itself agrees, nothing has to be repeated in f32.
        if run.is_last and not session.is_narrow and can_check(run.decoder, run.count):
            runner = run.runner.twin() or session.create_runner()
            self._agrees = agrees_with_one_pass(run.decoder, runner, self._scores)

    def conclude(
        self, inputs: Mapping[int, Array], steps: int, stopped_at: Layer | None
    ) -> Conclusion:
        decoder = self.session.steps.decoder
        if decoder is None or self._agrees or not (self._scores and can_check(decoder, steps)):
            return Conclusion()
        if (fault := find_cache_fault(decoder, steps)) is None:
            return Conclusion()
        later = None if fault.seen_at == fault.layer else fault.seen_at.key
        found = Observation(
            "cache", fault.layer.key, "f32", later=later, error=fault.error, text=fault.message
        )
        return Conclusion([found])

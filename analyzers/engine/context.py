"""What the rules of one check share: the model, the settings, and analyses that several need."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ...model.batch import BatchFlow
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.problems import Problem
from ..analyses.blobs import Blobs
from ..analyses.liveness import Liveness
from ..analyses.root_cause import RootCauses
from ..analyses.suspect_layers import SuspectLayers
from ..analyses.unused_outputs import UnusedOutputs
from ..config.releases import Release
from ..config.settings import Settings
from ..devices import find_profile
from ..devices.work import Work, find_work
from .evidence import Evidence
from .local import LocalChecks

if TYPE_CHECKING:
    from ...runtime.compare.messages import Comparison
    from ...runtime.load.messages import LoadResult
    from ...runtime.profile.messages import Profile
    from ...runtime.worker.protocol import RunResult


class Context:
    def __init__(
        self,
        model: Model,
        settings: Settings,
        previous: Context | None = None,
        *,
        run: Evidence[RunResult] | None = None,
        comparison: Evidence[Comparison] | None = None,
        load: Evidence[LoadResult] | None = None,
        timings: Evidence[Profile] | None = None,
    ) -> None:
        self.model = model
        self.settings = settings
        self.run = run
        self.comparison = comparison
        self.load = load
        self.timings = timings
        self.profile = find_profile(settings.device)
        self.release = None if settings.release is None else Release.parse(settings.release)
        self.local = LocalChecks(model, previous and previous.local)
        self.unused_outputs = UnusedOutputs()
        # Only what `previous` has cached is taken, and let go after use, so no chain of them lives.
        cached = vars(previous) if previous else {}
        self._earlier_flow: BatchFlow | None = cached.get("batch_flow")
        self._earlier_suspects: SuspectLayers | None = cached.get("suspects")

    @cached_property
    def suspects(self) -> SuspectLayers:
        earlier, self._earlier_suspects = self._earlier_suspects, None
        return SuspectLayers(self.model, earlier)

    @cached_property
    def blame(self) -> RootCauses:
        misplaced = [use.layer for use, _ in self.blobs.overlaps]
        return RootCauses(self.model, self.suspects, self.unused_outputs, misplaced)

    @cached_property
    def blobs(self) -> Blobs:
        return Blobs(self.model, self.suspects.storage)

    @cached_property
    def batch_flow(self) -> BatchFlow:
        earlier, self._earlier_flow = self._earlier_flow, None
        return BatchFlow(self.model, earlier)

    @cached_property
    def device_work(self) -> list[Work]:
        """The layers that a device has to compile."""
        works = (work for view in self.model.views for work in find_work(view))
        return [work for work in works if not self.is_dead(work.layer)]

    def problems(self, kind: type[Problem]) -> Iterator[tuple[Layer, Problem]]:
        """The layers that fail in this way through their own fault."""
        for layer in self.blame.guilty:
            problem = layer.lowered.problem
            is_explained = layer.source.read_problems or layer in self.blame.misfits
            if isinstance(problem, kind) and not is_explained:
                yield layer, problem

    @property
    def wiring_is_trusted(self) -> bool:
        """Broken text and shared ids leave edges loose; those are symptoms, not causes."""
        wirings = (view.graph.wiring for view in self.model.views)
        has_sound_ids = not any(w.shared_ids or "" in w.position for w in wirings)
        return self.model.document.is_intact and has_sound_ids

    def is_dead(self, layer: Layer) -> bool:
        """Whether provably no output depends on the layer."""
        return self._liveness is not None and not self._liveness.is_live(layer.outermost.position)

    @cached_property
    def _liveness(self) -> Liveness | None:
        graph = self.model.graph
        is_sound = self.wiring_is_trusted and not graph.miswired
        return Liveness(graph) if is_sound and graph.has_result_layers and graph.outputs else None

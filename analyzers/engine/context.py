"""What the rules of one check share: the model, the settings, and analyses that several need."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, cast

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
from ..devices import find_profile
from ..devices.work import Work, find_work
from .evidence import Evidence
from .local import LocalChecks

if TYPE_CHECKING:
    from ...model.formats.ir.document import IrDocument
    from ...runtime.compare.messages import Comparison
    from ...runtime.worker.protocol import RunResult


@dataclass(frozen=True)
class Settings:
    select: Sequence[str] = ()
    """Names of rules or categories; empty for all."""
    ignore: Sequence[str] = ()
    batch: int | None = None
    """A batch size that the model must take."""
    device: str = "cpu"
    release: str | None = None
    """The OpenVINO release that must load the model, such as "2021.4"."""
    per_layer_ignores: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The rules or categories to leave out on a layer, by its name or a pattern of names."""

    def __post_init__(self) -> None:
        """Refuses an unknown device or release before any model is read."""
        find_profile(self.device)
        if self.release is not None:
            Release.parse(self.release)


class Context:
    def __init__(
        self,
        model: Model,
        settings: Settings,
        previous: Context | None = None,
        *,
        run: Evidence[RunResult] | None = None,
        comparison: Evidence[Comparison] | None = None,
    ) -> None:
        self.model = model
        self.settings = settings
        self.run = run
        self.comparison = comparison
        self.profile = find_profile(settings.device)
        self.release = None if settings.release is None else Release.parse(settings.release)
        self.local = LocalChecks(model, previous and previous.local)
        self.unused_outputs = UnusedOutputs()
        # Only what `previous` has cached is taken, and let go after use, so no chain of them lives.
        cached = vars(previous) if previous else {}
        self._earlier_flow: BatchFlow | None = cached.get("batch_flow")
        self._earlier_suspects: SuspectLayers | None = cached.get("suspects")

    @property
    def ir(self) -> IrDocument | None:
        document = self.model.document
        return cast("IrDocument", document) if document.is_ir else None

    @property
    def computes_shapes(self) -> bool:
        """Whether a fix can add layers that work a size out when the model runs."""
        ir = self.ir
        return not ir.is_legacy if ir else self.model.document.backend != "simulator"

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

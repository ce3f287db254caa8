"""What a run analysis is: it watches tensors as they appear, and reports at the end."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ...model.core.model import Model
from ..backends.computed import Computed
from ..numerics.observations import Observation
from .metrics import Metric
from .session import RunSession


class Conclusion(NamedTuple):
    observations: Sequence[Observation] = ()
    """For the rules that need a run."""
    notes: Sequence[str] = ()
    """Sentences for the user about what no one layer causes."""
    metrics: Mapping[str, Mapping[str, float]] = {}
    """By `Layer.key`, then by `Metric.name`."""


class RunAnalysis(ABC):
    """One is made for each set of inputs. `job.py` lists the kinds."""

    metrics: ClassVar[Sequence[Metric]] = ()
    """Those that it gives. An analysis with any is shown every layer, even after an edit."""

    def __init__(self, model: Model, session: RunSession) -> None:
        self.model, self.session = model, session

    @classmethod
    def applies(cls, model: Model, session: RunSession) -> bool:
        return True

    @abstractmethod
    def see(self, computed: Computed) -> None:
        """Tensors are freed afterwards, so it keeps only what it has worked out."""

    def see_step(self, outputs: Sequence[Array]) -> None:  # noqa: B027 (few need it)
        """Is given the session's `outputs` at the end of each step."""

    @abstractmethod
    def conclude(
        self, inputs: Mapping[int, Array], steps: int, stopped_at: Layer | None
    ) -> Conclusion:
        """Takes what the run was given, and the layer at which it failed, if it did."""

    @property
    def must_see_again(self) -> Sequence[Layer]:
        """The next run repeats these layers and all after them, although they have not changed."""
        return ()

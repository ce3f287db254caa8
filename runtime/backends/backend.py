"""What every backend declares about itself, and what its runner does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import ClassVar

from ...model.core.dtypes import FLOAT16_TYPES, Array
from ...model.core.graph import Layer, Node, Output, View
from ...model.core.model import Model
from ...model.formats.format import Format
from ..options import Precision
from .computed import Computed, Observer
from .timer import Timer


class Adjuster:
    """Can put other values in the place of what a run reads or computes."""

    def constant(self, layer: Layer, node: Node, array: Array) -> Array:
        return array

    def outputs(self, layer: Layer, inputs: Sequence[Array], arrays: list[Array]) -> list[Array]:
        return arrays


class Runner(ABC):
    """One model on one backend. It gives the tensors of the user's own layers."""

    watch: Observer | None = None
    """With `Backend.steps_layers`, it sees each layer's inputs and every iteration of a body."""
    adjusters: Sequence[Adjuster] = ()
    """With `Backend.steps_layers`, they may change what a layer gives."""
    counts_flops: bool = True
    """Whether an observer needs them."""
    used_precision: str | None = None
    """What a device says that it computes in, which need not be what was asked for."""

    @abstractmethod
    def infer(
        self, view: View, inputs: Mapping[int, Array], outputs: Sequence[Output]
    ) -> list[Array]:
        """One inference, telling the observer of each layer. Raises `LayerError`.

        `inputs` is keyed by layer position, may replace any layer that has one output, and need
        not have the shapes that the model declares.
        """

    def run_layer(
        self, layer: Layer, inputs: Sequence[Array], *, is_repeat: bool = False
    ) -> Computed:
        """With `Backend.steps_layers`: one layer alone. Raises `LayerError`.

        `is_repeat` says that it has run on inputs of these shapes, and needs no checks.
        """
        raise NotImplementedError

    def repeating(self) -> AbstractContextManager[None]:
        """For the steps of one run. It may show what no input changes in the first step only."""
        return nullcontext()

    def twin(self) -> Runner | None:
        """An unwatched one with the initial state, if that is quicker than making another."""
        return None


@dataclass(frozen=True)
class Backend(ABC):
    """Methods import their engine when they are called: it is slow to load, and may be missing."""

    name: ClassVar[str]
    """As `--backend` spells it."""
    title: ClassVar[str]
    formats: ClassVar[Collection[Format]]
    """Those that it accepts."""
    steps_layers: ClassVar[bool] = False
    """Whether irlens calls it for one layer at a time, and so can round or replace any tensor."""
    is_device: ClassVar[bool] = False
    """Whether it compiles the whole model for a device, which has precisions of its own."""
    uses_own_kernels: ClassVar[bool] = False
    """Whether its results are irlens's own, which makes them a simulation."""
    can_load: ClassVar[bool] = False
    """Whether it is an engine that models are deployed on, and so has `try_loading`."""

    device: str = ""
    """What follows the colon in `openvino:GPU`."""

    @abstractmethod
    def create_runner(
        self, model: Model, precision: Precision, observe: Observer | None = None
    ) -> Runner: ...

    def create_deployed_runner(self, model: Model) -> Runner:
        """Runs the whole model in f32, loaded as a user's program would load it."""
        return self.create_runner(model, "f32")

    def loads(self, model: Model) -> bool:
        return self.can_load and model.format in self.formats

    def import_engine(self) -> None:
        """With `can_load`: the slow start, which says nothing about a model."""
        raise NotImplementedError

    def try_loading(self, model: Model) -> str | None:
        """Reads and compiles the whole model with the engine's defaults. Gives its reason if it
        refuses, and raises `IrlensError` where that says nothing about the model.
        """
        raise NotImplementedError

    def create_timer(
        self,
        model: Model,
        inputs: Mapping[int, Array],
        precision: Precision,
        *,
        has_counters: bool = False,
        fixes_dims: bool = False,
    ) -> Timer:
        """With `can_load`. If it `fixes_dims`, the model takes only the shapes of `inputs`."""
        raise NotImplementedError

    def version(self) -> str:
        """With `can_load`: that of the engine."""
        raise NotImplementedError

    def script(self, model: Model, precision: Precision) -> str:
        """With `can_load`: Python that needs only the engine, for a reproducer.

        It defines `start()`, which raises if the engine cannot work and else names it,
        `load(path)`, and `infer(loaded, inputs_by_name)`, which gives the outputs in order.
        """
        raise NotImplementedError

    @property
    def loader(self) -> str:
        """What loads a model, such as "OpenVINO (GPU)"."""
        return self.title

    @property
    def patience(self) -> float:
        """How many times as long as on a CPU it may take to load a model."""
        return 1

    @property
    def is_installed(self) -> bool:
        return True

    def computes_in(self, precision: Precision) -> bool:
        return self.steps_layers or self.is_device or precision not in FLOAT16_TYPES

    def __str__(self) -> str:
        return f"{self.name}:{self.device}" if self.device else self.name

    @property
    def place(self) -> str:
        """Such as "on OpenVINO"."""
        return f"{'in' if self.uses_own_kernels else 'on'} {self.title}"

    def describe(self, precision: str = "declared", used: str | None = None) -> str:
        """How values came about. `precision` was asked for, and a device `used` one."""
        if used and precision == "declared":
            return f"run by {self} in {used} with the plugin's defaults"
        if used:
            instead = "" if used == precision else f" (the device has no {precision})"
            return f"run by {self} in {used}{instead}"
        if precision in FLOAT16_TYPES and not self.is_device:
            return f"simulated in {precision}"
        return "simulated" if self.uses_own_kernels else f"run by {self}"

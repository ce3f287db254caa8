"""The engines on which a changed model is verified: irlens's own runner, then the real one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...model.core.dtypes import Array
from ...model.core.graph import Output, View
from ...model.core.model import Model
from ...model.core.source import LayerPath
from ...model.ops.control import If, truth_of
from ...model.ops.data.state import ReadValue
from ..backends.backend import Backend, Runner
from ..backends.registry import choose_backend, find_backend
from ..decoding.steps import Steps

# The second step reads what the first one wrote; the third, a state that was itself updated.
STATE_STEPS = 3
# TensorFlow runs these by itself, and does not tell which way they went.
_HIDDEN_BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase", "Switch")


class Engine(NamedTuple):
    backend: Backend
    is_deployed: bool = False
    """Whether it loads the whole model as a user's program does, and so names no failing layer."""

    @property
    def name(self) -> str:
        return self.backend.name

    @property
    def place(self) -> str:
        return self.backend.place

    def create(self, model: Model) -> Runner:
        model.document.ensure_intact("run")
        if self.is_deployed:
            return self.backend.create_deployed_runner(model)
        return self.backend.create_runner(model, "f32")


def own_engine(model: Model) -> Engine:
    return Engine(choose_backend(model))


def real_engine(model: Model) -> Engine | None:
    """None where the format has no engine besides its own, or that engine is not installed."""
    backend = _deployment_backend(model)
    return Engine(backend, is_deployed=True) if backend and backend.is_installed else None


def describe_engines(names: Sequence[str], model: Model) -> str:
    """Where a model was run, such as "in the simulator and on OpenVINO"."""
    backends = [find_backend(name) for name in names]
    places = " and ".join(each.place for each in backends)
    if not all(each.uses_own_kernels for each in backends):
        return places
    real = _deployment_backend(model)
    is_missing = real and not real.is_installed
    return f"{places} only" + (
        f", since {real.title} is not installed" if real and is_missing else ""
    )


def _deployment_backend(model: Model) -> Backend | None:
    return find_backend(name) if (name := model.format.deployed_on) else None


class EngineSession:
    """One model on one engine. Every run starts from the initial state."""

    def __init__(self, engine: Engine, model: Model, tensors: Sequence[Output] = ()) -> None:
        self.model = model
        self._engine = engine
        self._tensors = tensors or model.graph.outputs
        self._runner: Runner | None = None
        self._owner: EngineSession | None = None
        self.bodies_run: set[LayerPath] = set()

    def share_runner_with(self, other: EngineSession) -> None:
        """For the same model and tensors, which are then compiled once."""
        self._owner = other

    def run(self, inputs: Mapping[int, Array], steps: int) -> list[list[Array]]:
        """The tensors at each step. Raises `IrlensError`."""
        model = self.model
        owner = self._owner or self
        if owner._runner is None or has_state(model):
            owner._runner = self._engine.create(model)
        runner = owner._runner
        runner.watch = lambda computed: self.bodies_run.add(computed.layer.view.path)
        return list(Steps(runner, model, inputs, steps, self._tensors))

    def bodies_not_run(self) -> Iterator[str]:
        """The branches and loop bodies that some input could reach, but that no run was seen to."""
        graph = self.model.graph
        live = graph.wiring.upstream(graph.roots)
        for view in self.model.views:
            owner = view.owner
            is_live = owner is not None and owner.outermost.position in live and _can_run(view)
            if owner and is_live and view.path not in self.bodies_run:
                yield f"the {view.body} of {owner.label}"
        for layer in map(self.model.top.layer, sorted(live)):
            if layer.source.type in _HIDDEN_BRANCHES and not layer.lowered.bodies:
                yield f"each branch of {layer.label}"


def has_state(model: Model) -> bool:
    return any(True for _ in model.layers(ReadValue))


def _can_run(view: View) -> bool:
    """False for a branch that a constant condition rules out."""
    if view.owner is None:
        return True
    if (node := view.owner.node(If)) and isinstance(op := node.op, If):
        truth = truth_of(node.inputs[0].info)
        if truth is not None and view.graph is not (op.then_body if truth else op.else_body).graph:
            return False
    return _can_run(view.owner.view)

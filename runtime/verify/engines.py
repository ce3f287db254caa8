"""The engines on which a changed model is verified: irlens's own runner, then the real one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from ...model.core.dtypes import Array
from ...model.core.graph import Output, View
from ...model.core.model import Model
from ...model.core.source import LayerPath
from ...model.ops.control import If, truth_of
from ...model.ops.data.state import ReadValue
from ..backends.registry import Runner, create_runner
from ..backends.simulator import Simulator
from ..inputs.generator import inputs_at_step

# The second step reads what the first one wrote; the third, a state that was itself updated.
STATE_STEPS = 3
_PLACES = {
    "simulator": "in the simulator",
    "onnxruntime": "on ONNX Runtime",
    "tensorflow": "on TensorFlow",
    "openvino": "on OpenVINO",
}
# TensorFlow runs these by itself, and does not tell which way they went.
_HIDDEN_BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase", "Switch")


class Engine(NamedTuple):
    name: str
    """As `--backend` spells it."""
    create: Callable[[Model], Runner]

    @property
    def place(self) -> str:
        return _PLACES[self.name]


def own_engine(model: Model) -> Engine:
    """It goes layer by layer, so it can say which one fails."""
    return Engine(model.document.backend, partial(create_runner, precision="f32"))


def real_engine(model: Model) -> Engine | None:
    """None for Caffe, for TensorFlow, whose own runner is the real one, and without OpenVINO."""
    if model.document.is_ir and find_spec("openvino"):
        return Engine("openvino", partial(create_runner, precision="f32", backend="openvino"))
    if model.document.backend == "onnxruntime":
        from ..backends.onnxruntime.file_runner import OnnxFileRunner

        return Engine("onnxruntime", OnnxFileRunner)
    return None


def describe_engines(names: Sequence[str], model: Model) -> str:
    """Where a model was run, such as "in the simulator and on OpenVINO"."""
    if list(names) != ["simulator"]:
        return " and ".join(_PLACES[name] for name in names)
    is_missing = model.document.is_ir and real_engine(model) is None
    return "in the simulator only" + (", since OpenVINO is not installed" if is_missing else "")


class EngineSession:
    """One model on one engine. Every run starts from the initial state."""

    def __init__(self, engine: Engine, model: Model, tensors: Sequence[Output] = ()) -> None:
        self.model = model
        self._engine = engine
        self._tensors = tensors or model.graph.outputs
        self._runner: Runner | None = None
        self.bodies_run: set[LayerPath] = set()

    def run(self, inputs: Mapping[int, Array], steps: int) -> list[list[Array]]:
        """The tensors at each step. Raises `IrlensError`."""
        model = self.model
        if self._runner is None or has_state(model):
            self._runner = self._engine.create(model)
        if isinstance(runner := self._runner, Simulator):
            runner.watch = lambda computed: self.bodies_run.add(computed.layer.view.path)
        fed = (inputs_at_step(model, inputs, step) for step in range(steps))
        return [runner.infer(model.top, each, self._tensors) for each in fed]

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

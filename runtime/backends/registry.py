"""What can run a model. Every runner yields the tensors of the user's own layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

from ...model.core.dtypes import Array
from ...model.core.graph import Output, View
from ...model.core.model import Model
from ...model.problems import IrlensError
from .computed import Observer
from .simulator import Precision, Simulator


class Runner(Protocol):
    def infer(
        self, view: View, inputs: Mapping[int, Array], outputs: Sequence[Output]
    ) -> list[Array]:
        """One inference, telling the observer of each layer. Raises `LayerError`.

        `inputs` is keyed by layer position, may replace any layer that has one output, and need
        not have the shapes that the model declares.
        """
        ...


def create_runner(
    model: Model, precision: Precision, observe: Observer | None = None, backend: str | None = None
) -> Runner:
    """By default a framework runs its own graphs: a comparison must not share our kernels."""
    model.document.ensure_intact("run")
    own = model.document.backend
    name, _, device = (backend or own).partition(":")
    if name not in (own, "simulator", "openvino"):
        choices = " or ".join(dict.fromkeys([own, "simulator", "openvino"]))
        raise IrlensError(f"expected the backend {choices} for this model, found '{backend}'")
    if device and name != "openvino":
        raise IrlensError(f"only the backend openvino takes a device; leave out ':{device}'")
    # The frameworks are slow to import, and may be missing.
    if name == "openvino":
        from .openvino.runner import OpenVinoRunner

        return OpenVinoRunner(model, precision, observe, device.upper() or "CPU")
    if name == "onnxruntime":
        from .onnxruntime.runner import OnnxRunner

        return OnnxRunner(model.weights, precision, observe)
    if name == "tensorflow":
        from .tensorflow.runner import TensorFlowRunner

        return TensorFlowRunner(model, precision, observe)
    return Simulator(model.weights, precision, observe)

"""Runs any model with irlens's own kernels."""

from __future__ import annotations

from ....model.core.model import Model
from ....model.formats.ir.format import IR as IR
from ....model.formats.onnx.format import ONNX as ONNX
from ....model.formats.registry import FORMATS
from ....model.formats.tensorflow.format import TENSORFLOW as TENSORFLOW
from ...options import Precision
from ..backend import Backend, Runner
from ..computed import Observer


class SimulatorBackend(Backend):
    name, title, formats = "simulator", "the simulator", FORMATS
    steps_layers = uses_own_kernels = True

    def create_runner(
        self, model: Model, precision: Precision, observe: Observer | None = None
    ) -> Runner:
        from .runner import Simulator

        return Simulator(model.weights, precision, observe)

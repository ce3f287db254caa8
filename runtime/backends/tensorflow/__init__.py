"""Runs TensorFlow graphs in TensorFlow."""

from __future__ import annotations

from ....model.core.model import Model
from ....model.formats.ir.format import IR as IR
from ....model.formats.onnx.format import ONNX as ONNX
from ....model.formats.registry import FORMATS as FORMATS
from ....model.formats.tensorflow.format import TENSORFLOW
from ...options import Precision
from ..backend import Backend, Runner
from ..computed import Observer


class TensorFlowBackend(Backend):
    name, title, formats = "tensorflow", "TensorFlow", (TENSORFLOW,)

    def create_runner(
        self, model: Model, precision: Precision, observe: Observer | None = None
    ) -> Runner:
        from .runner import TensorFlowRunner

        return TensorFlowRunner(model, precision, observe)

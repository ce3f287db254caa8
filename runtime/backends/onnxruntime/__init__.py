"""Runs ONNX models in ONNX Runtime."""

from __future__ import annotations

from importlib import import_module

from ....model.core.model import Model
from ....model.formats.ir.format import IR as IR
from ....model.formats.onnx.format import ONNX
from ....model.formats.registry import FORMATS as FORMATS
from ....model.formats.tensorflow.format import TENSORFLOW as TENSORFLOW
from ...options import Precision
from ..backend import Backend, Runner
from ..computed import Observer


class OnnxRuntimeBackend(Backend):
    name, title, formats = "onnxruntime", "ONNX Runtime", (ONNX,)
    steps_layers = can_load = True

    def create_runner(
        self, model: Model, precision: Precision, observe: Observer | None = None
    ) -> Runner:
        from .runner import OnnxRunner

        return OnnxRunner(model.weights, precision, observe)

    def create_deployed_runner(self, model: Model) -> Runner:
        from .file_runner import OnnxFileRunner

        return OnnxFileRunner(model)

    def import_engine(self) -> None:
        import_module(".file_runner", __package__)

    def try_loading(self, model: Model) -> str | None:
        from .file_runner import OnnxFileRunner

        return OnnxFileRunner(model).try_loading()

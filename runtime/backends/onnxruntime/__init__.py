"""Runs ONNX models in ONNX Runtime."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module

from ....model.core.dtypes import Array
from ....model.core.model import Model
from ....model.formats.ir.format import IR as IR
from ....model.formats.onnx.format import ONNX
from ....model.formats.registry import FORMATS as FORMATS
from ....model.formats.tensorflow.format import TENSORFLOW as TENSORFLOW
from ...options import Precision
from ..backend import Backend, Runner
from ..computed import Observer
from ..timer import Timer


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

    def create_timer(
        self,
        model: Model,
        inputs: Mapping[int, Array],
        precision: Precision,
        *,
        has_counters: bool = False,
        fixes_dims: bool = False,
    ) -> Timer:
        from .timer import OnnxTimer

        return OnnxTimer(model, inputs, has_counters=has_counters, fixes_dims=fixes_dims)

    def version(self) -> str:
        return import_module("onnxruntime").__version__

    def script(self, model: Model, precision: Precision) -> str:
        from .script import SCRIPT

        return SCRIPT

    def try_loading(self, model: Model) -> str | None:
        from .file_runner import OnnxFileRunner

        return OnnxFileRunner(model).try_loading()

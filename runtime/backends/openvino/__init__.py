"""Runs models in real OpenVINO."""

from __future__ import annotations

from importlib.util import find_spec

from ....model.core.model import Model
from ....model.formats.ir.format import IR
from ....model.formats.onnx.format import ONNX
from ....model.formats.registry import FORMATS as FORMATS
from ....model.formats.tensorflow.format import TENSORFLOW
from ...options import Precision
from ..backend import Backend, Runner
from ..computed import Observer


class OpenVinoBackend(Backend):
    name, title, formats = "openvino", "OpenVINO", (*IR, ONNX, TENSORFLOW)
    is_device = True

    def create_runner(
        self, model: Model, precision: Precision, observe: Observer | None = None
    ) -> Runner:
        from .runner import OpenVinoRunner

        return OpenVinoRunner(model, precision, observe, self.device.upper() or "CPU")

    @property
    def is_installed(self) -> bool:
        return find_spec("openvino") is not None

"""Runs models in real OpenVINO."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec

from ....model.core.dtypes import Array
from ....model.core.model import Model
from ....model.formats.ir.format import IR
from ....model.formats.onnx.format import ONNX
from ....model.formats.registry import FORMATS as FORMATS
from ....model.formats.tensorflow.format import TENSORFLOW
from ...options import Precision
from ..backend import Backend, Runner
from ..computed import Observer
from ..timer import Timer

# A GPU or an NPU generates code for the model, which can take minutes.
_ACCELERATOR_PATIENCE = 10


class OpenVinoBackend(Backend):
    name, title, formats = "openvino", "OpenVINO", (*IR, ONNX, TENSORFLOW)
    is_device = can_load = True

    def create_runner(
        self, model: Model, precision: Precision, observe: Observer | None = None
    ) -> Runner:
        from .runner import OpenVinoRunner

        return OpenVinoRunner(model, precision, observe, self._device_name)

    def import_engine(self) -> None:
        from .library import import_openvino

        import_openvino()

    def try_loading(self, model: Model) -> str | None:
        from .loading import try_loading

        return try_loading(model, self._device_name)

    def create_timer(
        self,
        model: Model,
        inputs: Mapping[int, Array],
        precision: Precision,
        *,
        has_counters: bool = False,
        fixes_dims: bool = False,
    ) -> Timer:
        from .timer import OpenVinoTimer

        return OpenVinoTimer(
            model,
            inputs,
            precision,
            self._device_name,
            has_counters=has_counters,
            fixes_dims=fixes_dims,
        )

    def version(self) -> str:
        from .library import import_openvino

        return import_openvino().get_version()

    def script(self, model: Model, precision: Precision) -> str:
        from .runner import OpenVinoRunner
        from .script import script

        device = self._device_name
        return script(device, OpenVinoRunner(model, precision, None, device).settings())

    @property
    def loader(self) -> str:
        return f"{self.title} ({self._device_name})"

    @property
    def patience(self) -> float:
        return 1 if self._device_name == "CPU" else _ACCELERATOR_PATIENCE

    @property
    def _device_name(self) -> str:
        return self.device.upper() or "CPU"

    @property
    def is_installed(self) -> bool:
        return find_spec("openvino") is not None

"""Has OpenVINO read and compile a model as a user's program would."""

from __future__ import annotations

from typing import Any

from ....model.core.model import Model
from ....model.ops.onnx_kernel import raise_if_out_of_memory
from ....model.problems import IrlensError
from .library import ensure_available, import_openvino, reason_lines
from .reading import read_from_files, read_network

_FRAMING = (
    "FrontEnd API failed with",
    "Model wasn't fully converted",
    "Loading input model",
    "Converting input model",
    "Summary:",
    "-- Conversion is failed for",
)


def try_loading(model: Model, device: str) -> str | None:
    library = import_openvino()
    core = library.Core()
    ensure_available(device, core)
    try:
        # A run upgrades legacy IR first, but the question here is whether the file itself loads.
        held = (
            read_network(model, library, core)
            if model.format.is_current
            else (read_from_files(model, core),)
        )
        core.compile_model(held[0], device)
    except (IrlensError, MemoryError):
        raise
    except Exception as error:
        raise_if_out_of_memory(error)
        _ensure_device_works(library, core, device)
        lines = reason_lines(error)
        telling = [line.removeprefix("-- ") for line in lines if not line.startswith(_FRAMING)]
        return "\n".join(telling or lines)
    return None


def _ensure_device_works(library: Any, core: Any, device: str) -> None:
    """A missing driver, or a misspelt list of devices, is not the model's fault."""
    given = library.opset13.parameter([1, 4], library.Type.f32)
    try:
        core.compile_model(library.Model([library.opset13.relu(given)], [given]), device)
    except Exception as error:
        reason = " ".join(reason_lines(error))
        raise IrlensError(f"it compiles no model at all for {device}: {reason}") from None

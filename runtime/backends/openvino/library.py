"""Imports OpenVINO, finds its devices, and makes its errors readable."""

from __future__ import annotations

import importlib
import os
import re
from typing import Any

from ....model.problems import IrlensError

_PLACE_IN_SOURCE = re.compile(r"(Exception from|Check '.*' failed at) \S+:\d+:?\s*")


def import_openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    try:
        return importlib.import_module("openvino")
    except ImportError:
        raise IrlensError(
            "the backend openvino needs the openvino extra: run `pip install 'irlens[openvino]'`"
        ) from None


def ensure_available(device: str, core: Any) -> None:
    """AUTO, and lists such as HETERO:GPU,CPU, are left for OpenVINO to judge."""
    # Listing the devices would load the drivers of them all.
    if device in ("CPU", "AUTO") or ":" in device:
        return
    available = core.available_devices
    if device.partition(".")[0] not in (name.partition(".")[0] for name in available):
        devices = ", ".join(available) or "none"
        raise IrlensError(f"OpenVINO finds no device {device} here; it has {devices}")


def reason_lines(error: Exception) -> list[str]:
    """Without the places in OpenVINO's source, unless it says nothing else."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    reasons = (_PLACE_IN_SOURCE.sub("", line).strip() for line in lines)
    return list(filter(None, reasons)) or lines[-1:]

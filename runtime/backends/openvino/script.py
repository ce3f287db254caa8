"""The part of a reproducer's script that calls OpenVINO."""

from __future__ import annotations

from collections.abc import Mapping

_SCRIPT = """\
DEVICE = {device!r}
SETTINGS = {settings!r}


def start():
    global ov
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino as ov

    # Without a driver for the device, no model would compile.
    given = ov.opset8.parameter([1, 4], ov.Type.f32)
    ov.Core().compile_model(ov.Model([ov.opset8.relu(given)], [given]), DEVICE)
    return f"OpenVINO {{ov.get_version()}} on {{DEVICE}}"


def load(path):
    core = ov.Core()
    model = core.read_model(path)
    names = [each.get_friendly_name() for each in model.get_parameters()]
    return core.compile_model(model, DEVICE, SETTINGS), names


def infer(loaded, inputs):
    compiled, names = loaded
    return compiled([inputs[name] for name in names]).to_tuple()
"""


def script(device: str, settings: Mapping[str, str]) -> str:
    return _SCRIPT.format(device=device, settings=dict(settings))

"""The list of backends, and the choice among them."""

from __future__ import annotations

from ...model.core.dtypes import FLOAT16_TYPES
from ...model.core.model import Model
from ...model.problems import IrlensError
from ...model.text import printable
from ..options import Precision, RunOptions
from .backend import Backend, Runner
from .computed import Observer
from .onnxruntime import OnnxRuntimeBackend
from .openvino import OpenVinoBackend
from .simulator import SimulatorBackend
from .tensorflow import TensorFlowBackend

BACKENDS: tuple[type[Backend], ...] = (
    OnnxRuntimeBackend,
    TensorFlowBackend,
    SimulatorBackend,
    OpenVinoBackend,
)


def find_backend(text: str) -> Backend:
    """`text` is a name, perhaps with a device: `openvino:GPU`."""
    name, _, device = text.partition(":")
    kind = next((each for each in BACKENDS if each.name == name), None)
    if kind is None:
        names = ", ".join(each.name for each in BACKENDS)
        raise IrlensError(f"expected one of the backends {names}, found '{printable(text[:60])}'")
    if device and not kind.is_device:
        raise IrlensError(f"the backend {name} takes no device; leave out ':{printable(device)}'")
    return kind(device)


def choose_backend(model: Model, name: str | None = None, precision: Precision = "f32") -> Backend:
    """By default a framework runs its own graphs: a comparison must not share our kernels."""
    backend = find_backend(name or model.format.default_backend)
    if model.format not in backend.formats:
        names = " or ".join(each.name for each in BACKENDS if model.format in each.formats)
        raise IrlensError(
            f"{backend.title} cannot run {model.document.description}; use the backend {names}"
        )
    if backend.computes_in(precision):
        return backend
    if name:
        raise IrlensError(
            f"{backend.title} cannot simulate {precision}; leave the backend out, "
            "and the simulator is used"
        )
    return SimulatorBackend()


def find_loader(name: str) -> Backend:
    """The backend of this name, which must be one that `can_load`."""
    backend = find_backend(name)
    if not backend.can_load:
        names = " or ".join(each.name for each in BACKENDS if each.can_load)
        raise IrlensError(f"irlens loads the model in {names} for this, not in {name}")
    return backend


def choose_loader(model: Model, name: str | None, *, is_required: bool) -> Backend:
    """The named engine; or, unless that `is_required`, the first that takes the model."""
    named = [(find_loader if is_required else find_backend)(name)] if name else []
    others = [kind() for kind in BACKENDS]
    able = [each for each in (*named, *others) if each.loads(model)]
    if able and not (is_required and able[:1] != named):
        return able[0]
    description = model.document.description
    if not able:
        raise IrlensError(f"none of the engines loads {description}")
    names = " or ".join(each.name for each in able)
    raise IrlensError(f"{named[0].title} does not load {description}; use the backend {names}")


def choose_engine(model: Model, options: RunOptions, *, is_named: bool) -> Backend:
    """The one that runs the model as deployed. The settings' backend may be meant for runs."""
    backend = choose_loader(model, options.backend, is_required=is_named)
    if options.precision in FLOAT16_TYPES and not backend.is_device:
        raise IrlensError(f"{backend.title} computes in the file's types; leave out --precision")
    return backend


def stepping_backend(model: Model) -> Backend:
    """One that irlens calls layer by layer: the format's own if it can be, else the simulator."""
    own = choose_backend(model)
    return own if own.steps_layers else SimulatorBackend()


def create_runner(
    model: Model, precision: Precision, observe: Observer | None = None, backend: str | None = None
) -> Runner:
    model.document.ensure_intact("run")
    return choose_backend(model, backend, precision).create_runner(model, precision, observe)

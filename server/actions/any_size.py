"""The action that opens an input's length or image size, and the command for any new shape."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from lsprotocol import types

from ...analyzers.fixes.driver import FixDriver
from ...model.core.dims import format_shape, unnamed
from ...model.core.dtypes import is_float
from ...model.core.graph import Layer
from ...model.edit.resizing import parse_open_shape
from ...runtime.inputs.layouts import spatial_axes
from ..commands.arguments import read_options
from ..core import Server
from .apply import apply_verified
from .offers import ANY_SIZE_KIND, ActionRequest, command_action

RESHAPE = "irlens.reshape"


@dataclass
class ReshapeOptions:
    shape: list[str]
    """Each as `fix --shape` takes it."""


def register(server: Server) -> None:
    server.add_command(RESHAPE, _reshape)
    server.action_sources.append(_actions)


def _actions(server: Server, request: ActionRequest) -> Iterator[types.CodeAction]:
    model, layer = request.buffer.require_model(), request.layer
    if not (layer and layer in model.inputs and model.format.has_open_dims):
        return
    dims = unnamed(layer.lowered.outputs[0].shape) or ()
    for what, axes in _choices(layer) if request.wants(ANY_SIZE_KIND) else ():
        if any(isinstance(dims[axis], int) for axis in axes):
            shape = ",".join("?" if axis in axes else str(dim) for axis, dim in enumerate(dims))
            title = f"Make this input take any {what}: {format_shape(dims)} becomes [{shape}]"
            arguments = [request.buffer.uri, {"shape": [f"{layer.name}={shape}"]}]
            yield command_action(title, ANY_SIZE_KIND, RESHAPE, arguments)


def _choices(layer: Layer) -> list[tuple[str, range]]:
    """Audio has its time last, and embeddings have theirs in the middle."""
    info = layer.lowered.outputs[0]
    if spatial := spatial_axes(layer):
        return [("image size", spatial)]
    rank = len(info.shape or ())
    is_features = rank == 2 and is_float(info.dtype)
    return [("length", range(axis, axis + 1)) for axis in range(1, 0 if is_features else rank)]


async def _reshape(server: Server, params: types.ExecuteCommandParams) -> dict[str, object]:
    shapes = dict(map(parse_open_shape, read_options(params, ReshapeOptions).shape))

    def change(driver: FixDriver) -> None:
        driver.apply_fixes_for(None, shapes)
        driver.resize(None, shapes)

    return {"fixes": await apply_verified(server, params, change, unsafe=True)}

"""The `irlens.tensor` command: a layer's output as a histogram and feature maps."""

from __future__ import annotations

from base64 import b64encode
from dataclasses import asdict, dataclass, replace
from typing import Any

from lsprotocol import types

from ...model.core.dims import format_shape
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.problems import IrlensError
from ...model.text import printable
from ...runtime.backends.registry import choose_backend
from ...runtime.inputs.prepare import input_sets, name_inputs
from ...runtime.options import RunOptions
from ...runtime.run.picture import Framing, Picture
from ...runtime.run.tensor_view import Subject, TensorRequest
from ...runtime.worker.protocol import ModelSource
from ..core import Server
from ..handlers.hover_values import result_source
from .arguments import find_layer, read_options


@dataclass
class TensorOptions:
    layer: str | None = None
    """A `Layer.key`, in the place of `position`."""
    position: types.Position | None = None
    port: int = 0
    sample: int = 0
    page: int = 0
    step: int | None = None
    """From 1. By default the one that the last run or comparison shows."""
    channelsLast: bool | None = None
    worstFirst: bool | None = None
    """By default, if the tensor holds NaN or Inf."""
    reuse: bool = False


def register(server: Server) -> None:
    server.add_command("irlens.tensor", tensor)


async def tensor(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    buffer, options = server.buffer_of(params), read_options(params, TensorOptions)
    model, config = buffer.require_model(), buffer.config
    model.document.ensure_intact("run")
    layer, port = _output(find_layer(buffer, options.layer, options.position), options.port)
    asked, layer, last = layer, buffer.compared_as(layer), buffer.last_comparison
    is_last = _has_channels_last(model, layer, port)
    if options.channelsLast is not None:
        is_last = options.channelsLast
    # A device gives no tensor without running the whole model.
    run = replace(config.options, backend=None)
    setup = None
    if buffer.last_run:
        run = _going_on(run, buffer.last_run.result.options, buffer.last_run.result.step)
    is_compared = last is not None and layer.key in last.result.by_key
    if last and is_compared:
        run = _going_on(run, last.result.setup.options, last.result.step)
    run = replace(
        run, step=run.step if options.step is None else min(max(options.step, 1), run.steps)
    )
    if last and is_compared:
        setup = replace(
            last.result.setup, options=replace(run, backend=last.result.setup.options.backend)
        )
    request = TensorRequest(
        Subject(ModelSource.of(model), run, layer.key, port, setup),
        Framing(options.sample, options.page, is_last, options.worstFirst),
        options.reuse,
    )
    picture = await server.jobs.call("Running up to the layer", request, params.work_done_token)
    files = name_inputs(input_sets(run)[0])
    how = choose_backend(model, None, run.precision).describe(run.precision)
    note = None
    if layer.view.owner:
        note = "These are the values of the body's last iteration."
    elif layer != asked:
        note = printable(
            f"The other side has a counterpart only after this layer, which follows {asked.label}."
        )
    elif last and len(picture.sides) == 1:
        note = "The other side of the comparison has no tensor that matches this one."
    return {
        "layer": layer.key,
        "name": printable(layer.name or layer.source.id),
        "type": printable(layer.source.type),
        "description": printable(f"{how}, {files or 'random input'}"),
        "note": note,
        "port": port,
        "ports": len(layer.lowered.outputs),
        "step": run.shown_step,
        "steps": run.steps,
        "picture": _to_json(picture),
    }


def _going_on(settings: RunOptions, last: RunOptions, step: int) -> RunOptions:
    """With the prompt and the steps that a command was given, which no setting need hold."""
    if last.has_prompts and not settings.has_inputs:
        text = {"prompts": last.prompts, "prompt_file": last.prompt_file}
        settings = replace(settings, tokenizer=last.tokenizer, **text)
    steps = max(last.steps, step)
    return replace(settings, steps=steps, step=step) if steps > 1 else settings


def _output(layer: Layer | None, port: int) -> tuple[Layer, int]:
    if layer is None:
        raise IrlensError("there is no layer here; put the cursor in one")
    if source := result_source(layer):
        return source
    if port not in range(count := len(layer.lowered.outputs)):
        raise IrlensError(f"{layer.label} has no output {port}; it has {count}")
    return layer, port


def _has_channels_last(model: Model, layer: Layer, port: int) -> bool:
    """What the file says, else what the shape suggests, else the format's custom."""
    ports = layer.source.outputs
    if layout := port < len(ports) and ports[port].layout:
        return layout.endswith("C]")
    shape = layer.lowered.outputs[port].shape or ()
    if len(shape) == 4 and shape[1] != shape[2] == shape[3]:
        return False
    is_image = len(shape) == 4 and shape[3] == 3 and shape[1] == shape[2] != 3
    return is_image or model.format.is_channels_last


def _to_json(picture: Picture) -> dict[str, Any]:
    framing = picture.framing
    return {
        "tensor": format_shape(picture.sides[0].statistics.shape),
        "sample": framing.sample,
        "samples": picture.samples,
        "page": framing.page,
        "pages": picture.pages,
        "channelsLast": framing.channels_last if picture.has_channel_axis else None,
        "worstFirst": framing.worst_first,
        "channels": list(picture.channels),
        "channelCount": picture.channel_count,
        "height": picture.height,
        "width": picture.width,
        "step": list(picture.step),
        "rowTokens": list(map(printable, picture.row_tokens)),
        "columnTokens": list(map(printable, picture.column_tokens)),
        "sides": [
            {
                "title": printable(side.title),
                "statistics": asdict(side.statistics),
                "histogram": {"low": side.low, "high": side.high, "counts": list(side.counts)},
                "maps": b64encode(side.maps).decode(),
            }
            for side in picture.sides
        ],
    }

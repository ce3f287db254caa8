"""Makes a model take another batch or input size, or finds what stands in the way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from ...model.batch import BatchFlow
from ...model.core.dims import UNKNOWN, Shape, format_shape
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.edit.resizing import resize
from ...model.ops.movement.indexing import with_dim
from ...model.problems import IrlensError
from ...runtime.inputs.prepare import find_input
from ...runtime.options import RunOptions
from ...runtime.verify.requests import VerifyRequest
from ...runtime.worker.protocol import ModelSource
from ..config.settings import Settings
from ..engine.check import run_rules
from ..engine.context import Context
from ..engine.finding import Finding
from .batch_plan import plan_batch, with_batch

Batch: TypeAlias = int | Literal["dynamic"]

# No model has this batch, so every blocker is an error.
_ANY_BATCH = -1


@dataclass
class Rebatched:
    after: Model
    changes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    obstacles: list[Finding] = field(default_factory=list)
    verifications: list[VerifyRequest] = field(default_factory=list)
    """For the new sizes, then for the rows of the new batch; each only if there is one."""


def rebatch(
    model: Model, batch: Batch | None, shapes: Mapping[str, Sequence[int]], options: RunOptions
) -> Rebatched:
    """The fixes for the blockers have to be applied first."""
    context = Context(model, Settings(select=["batch"], batch=_ANY_BATCH))
    flow = context.batch_flow
    wanted = dict(_input_shape(model, name, dims) for name, dims in shapes.items())
    given = [wanted[at][axis] for at, axis in flow.input_axes.items() if at in wanted]
    if isinstance(batch, int) and given and batch not in given:
        raise IrlensError(f"--batch is {batch}, but --shape has a batch of {given[0]}; give one")
    batch = batch or next(iter(given), None)
    result = Rebatched(model)
    if batch is not None and batch != flow.declared:
        result = _with_batch(context, batch)
    if result.obstacles:
        return result
    has_new_size = _set_sizes(result, model, wanted, flow.input_axes if batch == "dynamic" else {})
    if result.after is not model:
        result.obstacles = _new_errors(model, result.after)
    for old, new in zip(model.inputs, result.after.inputs):
        before, after = _format(_shape(old)), _format(_shape(new))
        if before != after:
            result.changes.append(f"{new.name}: Change the input from {before} to {after}")
    if result.obstacles:
        return result
    options = replace(options, files=(), shapes={}) if has_new_size else options
    single, has_new_batch = result.after, batch not in (None, flow.present)
    if has_new_batch:
        single = _at_present_batch(model, flow, wanted) if has_new_size else model
    source = ModelSource.of(single)
    if single is not model:
        result.verifications.append(VerifyRequest(ModelSource.of(model), source, options))
    if has_new_batch:
        plan = plan_batch(single, BatchFlow(single) if has_new_size else flow, result.after)
        result.verifications.append(VerifyRequest(source, source, options, plan))
    return result


def _at_present_batch(model: Model, flow: BatchFlow, shapes: Mapping[int, Shape]) -> Model:
    """The model with the new sizes, whose separate runs give the rows that a batch must have."""
    shapes = {
        at: with_dim(dims, flow.input_axes[at], flow.present) if at in flow.input_axes else dims
        for at, dims in shapes.items()
    }
    return resize(model, shapes, retarget=True).model


def _input_shape(model: Model, name: str, dims: Sequence[int]) -> tuple[int, tuple[int, ...]]:
    """The input's position, and its new shape."""
    layer = find_input(model, name)
    old = _shape(layer)
    if old is not None and len(old) != len(dims):
        raise IrlensError(f"input '{layer.name}' has {len(old)} dims, found {format_shape(dims)}")
    return layer.position, tuple(dims)


def _with_batch(context: Context, batch: Batch) -> Rebatched:
    model, flow = context.model, context.batch_flow
    if not flow.input_axes:
        shapes = ", ".join(_format(_shape(layer)) for layer in model.inputs)
        raise IrlensError(
            f"expected an input with a batch axis, found {shapes or 'no input'}; "
            "give the new shape with --shape"
        )
    obstacles = [finding for finding in run_rules(context) if finding.severity == "error"]
    if obstacles and batch != flow.present:
        return Rebatched(model, obstacles=obstacles)
    if batch != "dynamic" or model.format.has_open_dims:
        return Rebatched(with_batch(model, flow, UNKNOWN if batch == "dynamic" else batch))
    remark = (
        f"{model.document.description} has no open dims, so the inputs stay as they are: set "
        "the batch when the model is loaded, or run `irlens upgrade` first."
    )
    return Rebatched(model, remarks=[remark])


def _set_sizes(
    result: Rebatched, original: Model, shapes: Mapping[int, Shape], open_axes: Mapping[int, int]
) -> bool:
    """Whether an input changes in more than its batch.

    `shapes` has to name a batch, but one that was opened on `open_axes` stays open.
    """
    wanted = {}
    for position, dims in shapes.items():
        layer = result.after.find(original.top.layer(position).key)
        assert layer is not None
        present, axis = _shape(layer), open_axes.get(position)
        if present and axis is not None and not isinstance(present[axis], int):
            dims = with_dim(dims, axis, present[axis])
        if dims != present:
            wanted[layer.position] = dims
    if wanted:
        result.after, names = resize(result.after, wanted, retarget=True)
        result.changes += [f"{name}: Scale the target to the new size" for name in names]
    return bool(wanted)


def _new_errors(before: Model, after: Model) -> list[Finding]:
    settings = Settings(select=["structure", "shape", "type", "weights", "head"])

    def errors(model: Model) -> list[Finding]:
        return [f for f in run_rules(Context(model, settings)) if f.severity == "error"]

    known = {(finding.rule, finding.layer) for finding in errors(before)}
    found = [f for f in errors(after) if (f.rule, f.layer) not in known]
    # The lines are those of a file that will not be written.
    return [
        replace(f, line=None, column=None, related=(), offered_fix=None, fix=None) for f in found
    ]


def _shape(layer: Layer) -> Shape | None:
    return layer.lowered.outputs[0].shape


def _format(shape: Shape | None) -> str:
    return format_shape(shape and [dim if isinstance(dim, int) else UNKNOWN for dim in shape])

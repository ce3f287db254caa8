"""Makes a model take another batch or input size, or finds what stands in the way."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from ...model.batch import BatchFlow
from ...model.core.dims import UNKNOWN, Dim, OpenDim, Shape, format_shape, unnamed
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.core.tensor import shapes_conflict
from ...model.edit.resizing import with_fresh_dims
from ...model.ops.movement.indexing import with_dim
from ...model.problems import IrlensError
from ...model.sizes import SizeBlocker
from ...model.text import Span, printable
from ...runtime.inputs.prepare import find_input
from ...runtime.options import RunOptions
from ...runtime.verify.requests import BatchPlan, VerifyRequest, VerifySizesRequest
from ...runtime.worker.protocol import ModelSource
from ..config.settings import Settings
from ..engine.check import run_rules
from ..engine.context import Context
from ..engine.finding import Finding
from .batch_plan import plan_batch, with_batch
from .resizing import with_sizes
from .static_shapes import has_open_shapes, plan_static

Batch: TypeAlias = int | Literal["dynamic"]

# No model has this batch, so every blocker is an error.
_ANY_BATCH = -1


@dataclass
class Rebatched:
    after: Model
    changes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    obstacles: list[Finding] = field(default_factory=list)
    verifications: list[VerifyRequest | VerifySizesRequest] = field(default_factory=list)
    """For the new sizes, then for the rows of the new batch; each only if there is one."""

    def request_since(self, original: Model) -> VerifyRequest | None:
        """One verification of the new batch and of the safe fixes before it, if one can do."""
        match self.verifications:
            case [VerifyRequest(batch=BatchPlan(unfollowed=None) as plan) as request]:
                request = replace(request, before=ModelSource.of(original))
                shapes = {e.name: e.lowered.outputs[0].static_shape for e in original.inputs}
                known = {name: shape for name, shape in shapes.items() if shape is not None}
                if plan.size is not None or known != shapes:
                    return request
                # With an open batch, the result also makes the separate runs.
                options = replace(request.options, shapes=known)
                return replace(request, after=plan.model, options=options)
        return None


def wanted_batch(
    model: Model, flow: BatchFlow, batch: Batch | None, shapes: Mapping[str, Shape]
) -> Dim | None:
    """What `--batch` or `--shape` asks for; None if the batch is to stay as it is."""
    wanted = dict(_input_shape(model, name, dims) for name, dims in shapes.items())
    given = [wanted[at][axis] for at, axis in flow.input_axes.items() if at in wanted]
    if isinstance(batch, int) and given and batch not in given:
        raise IrlensError(f"--batch is {batch}, but --shape has a batch of {given[0]}; give one")
    size = UNKNOWN if batch == "dynamic" else batch or next(iter(given), None)
    return None if size is None or unnamed((flow.declared,)) == (size,) else size


def rebatch(
    model: Model,
    batch: Batch | None,
    shapes: Mapping[str, Shape],
    options: RunOptions,
    *,
    unsafe: bool = False,
    device: str = "cpu",
) -> Rebatched:
    """The fixes for the batch's blockers have to be applied first.

    For a device that needs it, what is left open gets a fixed size as well.
    """
    given = dict(_input_shape(model, *each) for each in shapes.items())
    is_fixed = all(isinstance(dim, int) for dims in given.values() for dim in dims)
    context = Context(model, Settings(device=device))
    is_wanted = context.profile.needs_fixed_dims and is_fixed and batch != "dynamic"
    if not (is_wanted and has_open_shapes(model)):
        return _rebatch(model, batch, shapes, options, unsafe=unsafe)
    fits = not any(shapes_conflict(_shape(model.top.layer(at)), s) for at, s in given.items())
    if fits and not (batch and isinstance(context.batch_flow.declared, int)):
        wanted_batch(model, context.batch_flow, batch, shapes)
        return _made_static(Rebatched(model), given, batch, options)
    result = _rebatch(model, batch, shapes, options, unsafe=unsafe)
    if result.obstacles or not has_open_shapes(result.after):
        return result
    given = dict(_input_shape(result.after, *each) for each in shapes.items())
    return _made_static(result, given, batch, options)


def _made_static(
    result: Rebatched, given: Mapping[int, Shape], batch: Batch | None, options: RunOptions
) -> Rebatched:
    model = result.after
    plan = plan_static(model, BatchFlow(model), given, batch if isinstance(batch, int) else None)
    result.after = with_fresh_dims(model.edited(plan.edits()))
    result.obstacles = _new_errors(model, result.after)
    result.changes += _describe_inputs(model, result.after)
    result.remarks += filter(None, [plan.describe_cache()])
    sources = ModelSource.of(model), ModelSource.of(result.after)
    result.verifications.insert(0, VerifyRequest(*sources, options))
    return result


def _describe_inputs(model: Model, changed: Model) -> Iterator[str]:
    for old, new in zip(model.inputs, changed.inputs):
        before, after = format_shape(unnamed(_shape(old))), format_shape(unnamed(_shape(new)))
        if before != after:
            yield f"{new.name}: Change the input from {before} to {after}"


def _rebatch(
    model: Model,
    batch: Batch | None,
    shapes: Mapping[str, Shape],
    options: RunOptions,
    *,
    unsafe: bool,
) -> Rebatched:
    context = Context(model, Settings(select=["batch"], batch=_ANY_BATCH))
    flow = context.batch_flow
    size = wanted_batch(model, flow, batch, shapes)
    if size is not None and (obstacles := _batch_obstacles(context, size)):
        return Rebatched(model, obstacles=obstacles)
    result = _with_sizes(model, flow, shapes, options, unsafe=unsafe)
    if result.obstacles:
        return result
    single = result.after
    if size is not None:
        flow = flow if single is model else BatchFlow(single)
        if isinstance(size, int) or model.format.has_open_dims:
            result.after = with_batch(single, flow, size)
        else:
            result.remarks.append(
                f"{model.document.description} has no open dims, so the inputs stay as they are: "
                "set the batch when the model is loaded, or run `irlens upgrade` first."
            )
    if result.after is not model:
        result.obstacles = _new_errors(model, result.after)
    result.changes += _describe_inputs(model, result.after)
    if size is None or result.obstacles:
        return result
    source = ModelSource.of(single)
    for request in result.verifications:
        assert isinstance(request, VerifySizesRequest)
        options = replace(options, files=(), shapes=request.tried[0])
    if size != flow.present:
        result.verifications.append(
            VerifyRequest(source, source, options, plan_batch(single, flow, result.after))
        )
    elif single is model:
        result.verifications.append(VerifyRequest(source, ModelSource.of(result.after), options))
    return result


def _input_shape(model: Model, name: str, dims: Shape) -> tuple[int, Shape]:
    """The input's position, and its new shape."""
    layer = find_input(model, name)
    old = _shape(layer)
    if old is not None and len(old) != len(dims):
        raise IrlensError(f"input '{layer.name}' has {len(old)} dims, found {format_shape(dims)}")
    return layer.position, tuple(dims)


def _batch_obstacles(context: Context, size: Dim) -> list[Finding]:
    model, flow = context.model, context.batch_flow
    if not flow.input_axes:
        shapes = ", ".join(format_shape(unnamed(_shape(layer))) for layer in model.inputs)
        raise IrlensError(
            f"expected an input with a batch axis, found {shapes or 'no input'}; "
            "give the new shape with --shape"
        )
    return [] if size == flow.present else [f for f in run_rules(context) if f.severity == "error"]


def _with_sizes(
    model: Model, flow: BatchFlow, shapes: Mapping[str, Shape], options: RunOptions, *, unsafe: bool
) -> Rebatched:
    """The model with the new sizes at its present batch."""
    wanted: dict[int, Shape] = {}
    for position, dims in (_input_shape(model, *each) for each in shapes.items()):
        old, axis = _shape(model.top.layer(position)), flow.input_axes.get(position)
        dims = dims if old is None or axis is None else with_dim(dims, axis, old[axis])
        if unnamed(dims) != unnamed(old):
            wanted[position] = dims
    if not wanted:
        return Rebatched(model)
    is_open = any(isinstance(dim, OpenDim) for dims in wanted.values() for dim in dims)
    if is_open and not model.format.has_open_dims:
        advice = "give fixed sizes" + (
            "" if model.format.is_current else ", or run `irlens upgrade` first"
        )
        raise IrlensError(f"{model.document.description} has no open dims; {advice}")
    sized = with_sizes(model, flow, wanted)
    obstacles = [_obstacle(model, each) for each in sized.obstacles[:1]]
    if sized.interpolated and not unsafe:
        obstacles = [_unsafe_step(model, layer) for layer in sized.interpolated[:1]]
    if obstacles:
        return Rebatched(model, obstacles=obstacles)
    remarks = [
        f"The values of {layer.label} are interpolated, so at another size the model is not the "
        "one that was trained."
        for layer in sized.interpolated
    ]
    sources = ModelSource.of(model), ModelSource.of(sized.after)
    request = VerifySizesRequest(*sources, options, sized.traced, sized.tried)
    return Rebatched(sized.after, sized.changes, [*sized.remarks, *remarks], [], [request])


def _obstacle(model: Model, blocker: SizeBlocker) -> Finding:
    advice = "Export the model again at the size that you need, or with that axis dynamic."
    return _finding(model, blocker.layer, f"{blocker.fault}. {advice}")


def _unsafe_step(model: Model, layer: Layer) -> Finding:
    message = "it has a value for each position of the old image, and would be interpolated."
    return replace(_finding(model, layer, message), fix="unsafe")


def _finding(model: Model, layer: Layer, message: str) -> Finding:
    text, path = printable(f"{layer.label}: {message}"), str(model.path or "")
    return Finding(
        path,
        "size-baked",
        "shape",
        "error",
        layer.name,
        None,
        None,
        text,
        None,
        (),
        Span(0, 0),
        None,
        layer,
    )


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

"""The worker's jobs: a profile of one model, and the times of two."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...model.core.dtypes import Array
from ...model.core.model import Model
from ...model.modules import module_path
from ...model.problems import IrlensError
from ..backends.backend import Backend
from ..backends.registry import find_backend
from ..backends.timer import EngineNode
from ..formatting import format_error
from ..inputs.prepare import input_sets, prepare_inputs
from ..options import RunOptions
from ..verify.engines import has_state
from ..worker.protocol import ReportProgress
from .attribution import Attribution, is_product
from .messages import NodeTime, Profile, ProfileRequest, SpeedChange, SpeedRequest
from .sampling import compare_speed, take_samples, timing

# The trial of fixed dims takes some thirty inferences more.
_MAX_MS_FOR_FIXED_DIMS = 1000
_MIN_SHARE_OUTSIDE_NODES = 0.25


def profile(request: ProfileRequest, report: ReportProgress) -> Profile:
    model, options, backend = request.model.read(), request.options, find_backend(request.backend)
    model.document.ensure_intact("profile")
    inputs = prepare_inputs(model, input_sets(options)[0])
    report(0, f"{backend.loader} is compiling the model")
    timer = backend.create_timer(model, inputs, options.precision, has_counters=True)
    seconds, runs_in_each = take_samples(timer, report)
    nodes, used_precision = timer.nodes(), timer.used_precision
    del timer
    attribution = Attribution(model, nodes)
    timed = _node_times(model, nodes, attribution, len(seconds))
    result = Profile(
        str(backend),
        options,
        used_precision,
        timing(seconds),
        len(seconds) * runs_in_each,
        sorted(timed, key=lambda node: -node.ms),
        [(layer.key, layer.name) for layer in attribution.removed()],
        [(layer.name, inputs[layer.position].shape) for layer in model.inputs],
    )
    notes = [*inputs.notes, *_notes(model, result)]
    if _has_open_dims(model) and result.latency.median <= _MAX_MS_FOR_FIXED_DIMS:
        try:
            change = _with_fixed_dims(model, inputs, options, backend, report)
            result = replace(result, fixed_dims=change)
        except IrlensError as error:
            notes.append(f"The model could not be timed with fixed dims: {error}.")
    return replace(result, notes=notes)


def compare_speeds(request: SpeedRequest, report: ReportProgress) -> SpeedChange:
    backend, options = find_backend(request.backend), input_sets(request.options)[0]
    before, after = request.before.read(), request.after.read()
    given = prepare_inputs(before, options)
    # Generated inputs must have the same sizes, although one model may take others as well.
    arrays = {layer.name: given[layer.position] for layer in before.inputs}
    report(0, f"{backend.loader} is compiling both models")
    timers = (
        backend.create_timer(model, inputs, options.precision)
        for model, inputs in ((before, given), (after, prepare_inputs(after, RunOptions(), arrays)))
    )
    return compare_speed(next(timers), next(timers), report)


def _node_times(
    model: Model, nodes: Sequence[EngineNode], attribution: Attribution, samples: int
) -> Iterator[NodeTime]:
    for place, node in enumerate(nodes):
        if node.role == "idle":
            continue
        layers = attribution.layers(place) if node.role == "work" else []
        neighbour = None if layers else attribution.neighbour(place)
        main, is_added = next(iter(layers), neighbour), node.role == "reorder"
        yield NodeTime(
            node.name,
            node.type,
            node.kernel,
            node.precision,
            timing(node.seconds[-samples:]),
            [layer.key for layer in layers],
            [layer.name for layer in layers],
            is_added,
            neighbour.key if neighbour else None,
            node.is_reference,
            is_product(node),
            attribution.is_mover(place),
            layers[0].source.type if layers else f"{node.type} (added)" if is_added else node.type,
            module_path(main, model) if main else (),
        )


def _has_open_dims(model: Model) -> bool:
    """A model with state has a dim that grows, whatever its inputs are."""
    is_open = any(layer.lowered.outputs[0].static_shape is None for layer in model.inputs)
    return is_open and not has_state(model)


def _with_fixed_dims(
    model: Model,
    inputs: Mapping[int, Array],
    options: RunOptions,
    backend: Backend,
    report: ReportProgress,
) -> SpeedChange:
    report(0, f"{backend.loader} is compiling the model with fixed dims")
    as_it_is = backend.create_timer(model, inputs, options.precision)
    fixed = backend.create_timer(model, inputs, options.precision, fixes_dims=True)
    return compare_speed(as_it_is, fixed, report)


def _notes(model: Model, result: Profile) -> Iterator[str]:
    if not result.options.files and any(
        e.lowered.outputs[0].static_shape is None for e in model.inputs
    ):
        shapes = ", ".join(f"{name}={','.join(map(str, dims))}" for name, dims in result.shapes[:3])
        yield f"The inputs had the shapes {shapes}. --shape or --input gives others."
    if has_state(model):
        yield "Every run started from the initial state."
    outside = 1 - result.total_ms / result.latency.median if result.latency.median else 0
    if not result.latency.is_steady:
        yield "The times vary much from run to run, as they do on a busy computer."
    elif outside >= _MIN_SHARE_OUTSIDE_NODES:
        yield (
            f"{format_error(outside)} of an inference is in no node's typical time: it goes to "
            "copying inputs, working out shapes, counting, or other programs."
        )

"""Gives both sides the same inputs, each in its own layout."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ...model.dims import format_shape
from ...model.dtypes import Array, is_float
from ...model.graph import Layer, Output
from ...model.model import Model
from ...model.ops.windows import Windowed
from ...model.problems import IrlensError
from ...model.tensor import shapes_conflict
from ..inputs import InputOptions, describe_shape, prepare_inputs
from ..kinds import ops_of
from .alignment import usual_orders
from .messages import is_recording
from .names import Aliases, aliases_of, shared_names
from .sides import Side, read_recording, title_of

_MOST_LAYERS_BEFORE_WINDOW = 12


def feed_both(
    reference: Model, candidate: Model, options: InputOptions
) -> tuple[dict[int, Array], dict[int, Array]]:
    """The reference's inputs and the candidate's. `options` are the candidate's."""
    pairs = _pair_inputs(candidate, reference)
    spare = [layer for layer in reference.inputs if layer not in pairs.values()]
    theirs = [f for f in options.files if f.partition("=")[0] in (each.name for each in spare)]
    ours = replace(options, files=[file for file in options.files if file not in theirs])
    if len(pairs) < len(candidate.inputs) or len(theirs) < len(spare):
        advice = "compare models with the same inputs"
        if len(pairs) == len(candidate.inputs):
            advice = f"give the others with --input {spare[0].name}=FILE"
        raise IrlensError(
            f"the inputs do not fit: {_list(reference)}, but {_list(candidate)}; {advice}"
        )
    extra = replace(options, files=theirs, shapes={}, mean={}, scale={})
    # Generated values are made for the side that demands more of them.
    if not (ours.files or ours.shapes) and any(_is_narrower(r, c) for c, r in pairs.items()):
        first = prepare_inputs(reference, extra)
        given = {c.name: _moved(first[r.position], r, c, candidate) for c, r in pairs.items()}
        return first, prepare_inputs(candidate, ours, given)
    first = prepare_inputs(candidate, ours)
    given = {r.name: _moved(first[c.position], c, r, reference) for c, r in pairs.items()}
    try:
        return prepare_inputs(reference, extra, given), first
    except IrlensError as error:
        raise IrlensError(f"the inputs do not fit {title_of(reference)}: {error}") from None


def feed_beside(
    model: Model, recording: Side, options: InputOptions
) -> tuple[dict[int, Array], bool]:
    """The model's inputs, and whether any is generated. A recording may hold them itself."""
    archives = [f for f in options.files if is_recording(f) and Path(options.folder, f).is_file()]
    sources = [read_recording(str(Path(options.folder, file))) for file in archives]
    given: dict[str, Array] = {}
    for source in sources if options.files else [recording]:
        for layer, array in _recorded_inputs(model, source).items():
            # What was recorded of an input with a mean has had the mean taken off.
            if source is not recording or "Subtract" not in ops_of(layer):
                given[layer.name] = _moved(array, None, layer, model)
    rest = replace(options, files=[f for f in options.files if not given or f not in archives])
    is_generated = not rest.files and len(given) < len(model.inputs)
    return prepare_inputs(model, rest, given), is_generated


def _recorded_inputs(model: Model, recording: Side) -> dict[Layer, Array]:
    """By name only: a mapping may give an input that of a step which was folded away."""
    return {
        layer: array
        for layer in model.inputs
        for tensor, array in recording.tensors.items()
        if recording.name(tensor).removesuffix(":0") in _own_names(model, layer)
    }


def _own_names(model: Model, layer: Layer) -> set[str]:
    return {name.removesuffix(":0") for name in (layer.name, *model.tensor_names(layer, 0))}


def _input_aliases(model: Model) -> dict[Output, Aliases]:
    return aliases_of(Side("", model), [Output(position, 0) for position in model.graph.inputs])


def _pair_inputs(candidate: Model, reference: Model) -> dict[Layer, Layer]:
    pairs: dict[Layer, Layer] = {}
    for tensor, found in shared_names(_input_aliases(candidate), _input_aliases(reference)).items():
        if found:
            match = min(found, key=found.__getitem__)
            pairs[candidate.top.layer(tensor.layer)] = reference.top.layer(match.layer)
    ours = [layer for layer in candidate.inputs if layer not in pairs]
    theirs = [layer for layer in reference.inputs if layer not in pairs.values()]
    return pairs | {ours[0]: theirs[0]} if len(ours) == len(theirs) == 1 else pairs


def _is_narrower(one: Layer, other: Layer) -> bool:
    """Whether values made for `other` might not suit `one`."""
    ours, theirs = one.lowered.outputs[0], other.lowered.outputs[0]
    fixed, other_fixed = (sum(isinstance(d, int) for d in i.shape or ()) for i in (ours, theirs))
    return fixed > other_fixed or (is_float(theirs.dtype) and not is_float(ours.dtype or "f32"))


def _moved(array: Array, origin: Layer | None, target: Layer, model: Model) -> Array:
    """The values of the input `origin`, in the layout that `target` takes."""
    shape = target.lowered.outputs[0].shape
    options = [array.transpose(axes) for axes in usual_orders(array.ndim)]
    layouts = (origin and _is_channels_last(origin), _is_channels_last(target))
    if array.ndim > 3 and layouts in ((True, False), (False, True)):
        options.insert(0, options[1 if layouts[0] else 2])
    # A batch of one may be spelled or left out.
    options += [o[0] for o in options if o.shape[:1] == (1,)] + [o[None] for o in options]
    for option in options:
        if not shapes_conflict(shape, option.shape):
            return option
    raise IrlensError(
        f"the inputs do not fit: '{target.name}' of {title_of(model)} expects the shape "
        f"{describe_shape(target)}, found {format_shape(array.shape)}, "
        "which is no other layout of it"
    )


def _is_channels_last(layer: Layer) -> bool | None:
    """Told by whether the input is transposed on the way to its first window."""
    is_transposed = False
    for _ in range(_MOST_LAYERS_BEFORE_WINDOW):
        carried = {0}
        for op, inputs, outputs in layer.lowered.nodes:
            if inputs and inputs[0].slot in carried:
                if isinstance(op, Windowed):
                    return is_transposed
                is_transposed ^= op.name == "Transpose"
                carried.update(value.slot for value in outputs)
        users = (user for user, index in layer.consumers() if not index)
        following = next((user for user in users if "ShapeOf" not in ops_of(user)), None)
        if following is None:
            break
        layer = following
    return None


def _list(model: Model) -> str:
    names = ", ".join(f"'{layer.name}'" for layer in model.inputs)
    return f"{title_of(model)} takes {names or 'none'}"

"""Gives both sides the same inputs, each in its own layout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...model.core.dims import format_shape
from ...model.core.dtypes import Array, is_float
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.core.tensor import shapes_conflict
from ...model.problems import IrlensError
from ..decoding.caches import has_memory
from ..decoding.decoder import Decoder, start_decoding
from ..inputs.layouts import is_channels_last
from ..inputs.missing import fill_missing
from ..inputs.prepare import Inputs, describe_shape, prepare_inputs
from ..inputs.roles import Kind, role_of
from ..options import RunOptions
from ..text.prompts import TextInputs
from ..text.tokenizer import tokenizer_path
from .messages import is_recording
from .pairing.alignment import usual_orders
from .pairing.names import Aliases, aliases_of, shared_names
from .sides import Side, read_recording, title_of


def feed_both(
    reference: Model, candidate: Model, options: RunOptions, *, is_signed: bool
) -> tuple[Inputs, Inputs]:
    """The reference's inputs and the candidate's. `options` are the candidate's."""
    models = (reference, candidate)
    if options.has_prompts or (
        any(map(has_memory, models)) and all(TextInputs(each).growing for each in models)
    ):
        return _feed_text(reference, candidate, options)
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

    def from_reference(shapes: Mapping[str, Sequence[int]]) -> tuple[Inputs, Inputs]:
        made = prepare_inputs(reference, replace(extra, shapes=shapes), {})
        if is_signed:
            _spread_around_zero(reference, made)
        given = {c.name: _moved(made[r.position], r, c, candidate) for c, r in pairs.items()}
        return made, prepare_inputs(candidate, ours, given)

    # Generated values are made for the side that demands more of them.
    if not (ours.files or ours.shapes) and any(_is_narrower(r, c) for c, r in pairs.items()):
        return from_reference({})
    first = prepare_inputs(candidate, ours)
    given = {r.name: _moved(first[c.position], c, r, reference) for c, r in pairs.items()}
    try:
        if ours.files or any(_is_narrower_type(c, r) for c, r in pairs.items()):
            return prepare_inputs(reference, extra, given), first
        # The range of pixels is the reference's: a faulty candidate may expect another.
        return from_reference({name: array.shape for name, array in given.items()})
    except IrlensError as error:
        raise IrlensError(f"the inputs do not fit {title_of(reference)}: {error}") from None


def _feed_text(reference: Model, candidate: Model, options: RunOptions) -> tuple[Inputs, Inputs]:
    """Both take the same tokens, but each may have its own masks, positions and cache."""
    if path := tokenizer_path(options, reference, candidate):
        options = replace(options, tokenizer=str(path))
    ours, theirs = TextInputs(candidate), TextInputs(reference)
    pairs = _pair_inputs(candidate, reference)
    pairs = {c: r for c, r in pairs.items() if ours.roles[c].kind is theirs.roles[r].kind}
    pairs |= {c: r for c, r in [(ours.prompted, theirs.prompted)] if c and r}
    is_turned = not options.files and any(_is_narrower(r, c) for c, r in pairs.items())
    leader, follower = (reference, candidate) if is_turned else (candidate, reference)
    pairs = {r: c for c, r in pairs.items()} if is_turned else pairs
    first = prepare_inputs(leader, options)
    for layer, role in (theirs if is_turned else ours).roles.items():
        if role.kind is Kind.MASK and layer not in pairs and not options.has_inputs:
            first[layer.position] = np.ones_like(first[layer.position])
    given = {b: _moved(first[a.position], a, b, follower) for a, b in pairs.items()}
    try:
        shapes = {layer: array.shape for layer, array in given.items()}
        filled = fill_missing(follower, follower.inputs, shapes, given, [])
        arrays = {layer.name: array for layer, array in (given | filled).items()}
        second = prepare_inputs(follower, RunOptions(), arrays)
    except IrlensError:
        raise IrlensError(
            f"the inputs do not fit: {_list(reference)}, but {_list(candidate)}; "
            "compare models with the same inputs"
        ) from None
    second.prompt = first.prompt
    return (first, second) if is_turned else (second, first)


def share_decoding(
    reference: Model, theirs: Inputs, candidate: Model, ours: Inputs, steps: int
) -> tuple[Decoder, Decoder] | None:
    """If both are decoders, the candidate is fed the tokens that the reference chooses."""
    models = (reference, candidate)
    if not (ours.prompt or (steps > 1 and any(map(has_memory, models)))):
        return None
    is_known = any(map(has_memory, models))
    first, second = (
        start_decoding(model, inputs, steps, is_known=is_known)
        for model, inputs in zip(models, (theirs, ours))
    )
    theirs.continuation = ours.continuation = [] if first and second else None
    return (first, second) if first and second else None


def data_inputs(model: Model) -> list[Layer]:
    """Those whose generated values are any floats, and no mask, size or index."""
    floats = (layer for layer in model.inputs if is_float(layer.lowered.outputs[0].dtype))
    return [layer for layer in floats if role_of(model, layer).kind is Kind.DATA]


def _spread_around_zero(model: Model, inputs: Inputs) -> None:
    """Turns generated values from 0 to 1 into values from -2 to 2. Pixels up to 255 stay."""
    for layer in data_inputs(model):
        if (array := inputs[layer.position]).max(initial=0) <= 1:
            inputs[layer.position] = np.asarray(4 * array - 2, array.dtype)


def feed_beside(model: Model, recording: Side, options: RunOptions) -> tuple[Inputs, bool]:
    """The model's inputs, and whether any is generated. A recording may hold them itself."""
    archives = [f for f in options.files if is_recording(f) and Path(options.folder, f).is_file()]
    sources = [read_recording(str(Path(options.folder, file))) for file in archives]
    given: dict[str, Array] = {}
    for source in sources if options.files else [recording]:
        for layer, array in _recorded_inputs(model, source).items():
            # What was recorded of an input with a mean has had the mean taken off.
            if source is not recording or "Subtract" not in layer.active_ops:
                given[layer.name] = _moved(array, None, layer, model)
    if options.has_prompts:
        given = {}
    rest = replace(options, files=[f for f in options.files if not given or f not in archives])
    inputs = prepare_inputs(model, rest, given or None)
    if given and not rest.files:
        values = {each: inputs[each.position] for each in model.inputs if each.name in given}
        shapes, notes = {layer: array.shape for layer, array in values.items()}, list[str]()
        filled = fill_missing(model, model.inputs, shapes, values, notes)
        inputs.update({layer.position: array for layer, array in filled.items()})
        inputs.notes = notes
    return inputs, not (given or rest.has_inputs) and bool(model.inputs)


def _recorded_inputs(model: Model, recording: Side) -> dict[Layer, Array]:
    """By name only: a mapping may give an input that of a step which was folded away.

    A module's inputs are known as such, and an exporter that renames them keeps their order.
    """
    arrays = {recording.name(tensor): array for tensor, array in recording.tensors.items()}
    if manifest := recording.manifest:
        arrays = {name: arrays[name] for name in manifest.inputs if name in arrays}
    found = {
        layer: array
        for layer in model.inputs
        for name, array in arrays.items()
        if name.removesuffix(":0") in _own_names(model, layer)
    }
    if manifest and not found and len(arrays) == len(model.inputs):
        return dict(zip(model.inputs, arrays.values()))
    return found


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
    return fixed > other_fixed or _is_narrower_type(one, other)


def _is_narrower_type(one: Layer, other: Layer) -> bool:
    ours, theirs = (layer.lowered.outputs[0].dtype for layer in (one, other))
    return is_float(theirs) and not is_float(ours or "f32")


def _moved(array: Array, origin: Layer | None, target: Layer, model: Model) -> Array:
    """The values of the input `origin`, in the layout that `target` takes."""
    shape = target.lowered.outputs[0].shape
    options = [array.transpose(axes) for axes in usual_orders(array.ndim)]
    layouts = (origin and is_channels_last(origin), is_channels_last(target))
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


def _list(model: Model) -> str:
    names = ", ".join(f"'{layer.name}'" for layer in model.inputs)
    return f"{title_of(model)} takes {names or 'none'}"

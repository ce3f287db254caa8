"""What a model's outputs stand for: logits, probabilities, and which positions are padding."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..model.core.dims import Shape
from ..model.core.dtypes import Array, is_float
from ..model.core.graph import Layer, Output
from ..model.core.model import Model
from ..model.ops.traits import Trait
from .inputs.roles import Kind, role_of
from .measures import MIN_SCALE_OF_SCORES, Meaning

_LOGITS = re.compile("logit")
_NO_LOGITS = re.compile("embed|feat|hidden|state|box|pool|regr|coord|landmark|mask|mel|audio")
# What OpenVINO calls an output that was given no name.
_PLACEHOLDER = re.compile(r"Result_\d+")
_POOLS = frozenset(("AvgPool", "ReduceMean"))
_BEFORE_ROUNDING = frozenset(("Multiply", "Divide", "Clamp", "Round", "Floor", "Sigmoid"))
_MAX_HEAD_LAYERS = 8


def meanings_of(model: Model, inputs: Mapping[int, Array]) -> dict[Output, Meaning]:
    """For each of the model's outputs, in a run with these inputs."""
    valid = valid_positions(model, inputs)
    return {output: _meaning(model, output, valid) for output in model.graph.outputs}


def valid_positions(model: Model, inputs: Mapping[int, Array]) -> Array | None:
    """[batch, length], False where an attention mask marks padding. None without any padding."""
    roles = {layer: role_of(model, layer) for layer in model.inputs if layer.position in inputs}
    # The outputs of an encoder with a decoder follow the decoder's tokens.
    has_decoder = any("decoder" in role.name for role in roles.values())
    for layer, role in roles.items():
        mask = inputs[layer.position]
        # In PyTorch's key_padding_mask it is the padding that is true.
        is_own = "pad" not in role.name and "encoder" not in role.name
        is_own = is_own and ("decoder" in role.name or not has_decoder)
        if role.kind is Kind.MASK and is_own and mask.ndim == 2 and _is_padding(mask):
            return mask != 0
    return None


def holds_levels(model: Model, output: Output) -> bool:
    """Whether any whole numbers in an output were rounded from amounts, and are no labels."""
    head = _head(model.top.layer(output.layer))
    takes_floats = any(is_float(each.dtype) for each in head.lowered.inputs)
    return takes_floats and head.does_only(Trait.NONE, *_BEFORE_ROUNDING)


def output_names(model: Model, output: Output) -> list[str]:
    """The names by which programs ask for an output, the usual one first."""
    layer = model.top.layer(output.layer)
    results = [(user, at) for user, at in layer.consumers(output.port) if not user.source.outputs]
    names = [name for user, at in results for name in user.source.inputs[at].names]
    names += model.tensor_names(layer, output.port)
    return [name for name in dict.fromkeys(names) if not _PLACEHOLDER.fullmatch(name)]


def output_name(model: Model, output: Output) -> str:
    return next(iter(output_names(model, output)), model.top.layer(output.layer).name)


def _is_padding(mask: Array) -> bool:
    """Whether each row is ones with zeros at one end, and there are some of both."""
    if mask.dtype.kind not in "biuf" or not ((mask == 0) | (mask == 1)).all():
        return False
    is_one_run = ((mask[:, 1:] != mask[:, :-1]).sum(1) <= 1).all()
    return bool(is_one_run and mask.any(1).all() and not mask.all())


def _meaning(model: Model, output: Output, valid: Array | None) -> Meaning:
    layer = model.top.layer(output.layer)
    name = " ".join([layer.name, *output_names(model, output)]).lower()
    shape, head = layer.lowered.outputs[output.port].shape, _head(layer)
    rank, is_named = len(shape or ()), bool(_LOGITS.search(name))
    is_by_token = rank > 2 or shape is None or is_named or _is_one_per_token(layer, shape)
    valid = valid if is_by_token else None
    is_map = rank > 3 and shape is not None and any(size != 1 for size in shape[2:])
    ops = head.active_ops
    if "Softmax" in ops:
        return Meaning("values" if is_map else "probabilities", valid)
    if ops == {"Sigmoid"} and not is_named:
        return Meaning("values", valid, MIN_SCALE_OF_SCORES)
    is_dense = "MatMul" in ops or "LogSoftmax" in ops or (rank != 3 and "Convolution" in ops)
    is_logits = not is_map and (is_named or (is_dense and not _NO_LOGITS.search(name)))
    return Meaning("logits" if is_logits else "values", valid)


def _is_one_per_token(layer: Layer, shape: Shape) -> bool:
    """For [batch, length], as tags have it. A pooled [batch, size] may fit the mask by chance."""
    for _ in range(_MAX_HEAD_LAYERS):
        source = next(iter(layer.producers), None)
        if source is None or (before := layer.lowered.inputs[0].shape) is None:
            break
        if before != shape:
            return len(before) == 3 and before[:2] == shape and before[2] != before[1]
        layer = source
    return False


def _head(layer: Layer) -> Layer:
    """The layer that computes an output, before its bias, its pooling and any moves."""
    for _ in range(_MAX_HEAD_LAYERS):
        fed = [each for each in layer.producers if each and not each.is_constant]
        ops = layer.active_ops
        if not fed or not (
            not ops
            or layer.does_only(Trait.MOVES, "FakeQuantize")
            or (len(fed) == 1 and ops <= _POOLS | {"Add"})
        ):
            break
        layer = fed[0]
    return layer

"""Finds a function that is spelled out in steps which overflow, and offers the op that does not."""

from __future__ import annotations

import numpy as np

from ....model.core.graph import Layer
from ....model.edit.edits import Apply, Replace
from ....model.edit.rewiring import source_of
from ...analyses.observations import LayerObservation
from ...engine.context import Context
from ...engine.finding import Fix
from ...fixes.numeric import keep_in_f32
from .constants import core_name


def avoid_overflow(context: Context, observed: LayerObservation) -> Fix | None:
    layer = observed.layer
    fix = stable_op(context, layer) or keep_in_f32(context, observed.region, observed.seen.dtype)
    if fix or not context.model.format.can_write("MVN") or not (edit := _normalization(layer)):
        return fix
    return Fix("Use one normalization op", lambda: [edit], "safe", "precision")


def stable_op(context: Context, layer: Layer) -> Fix | None:
    """For the Exp of a softmax or of a softplus, and for the Log of a Softmax."""
    can_write = context.model.format.can_write("Softmax", "LogSoftmax", "SoftPlus")
    if not can_write or len(layer.lowered.nodes) != 1 or None in layer.producers:
        return None
    found = None
    if core_name(layer) == "Log":
        found = _log_softmax(layer)
    elif core_name(layer) == "Exp":
        found = _softmax(layer) or _softplus(layer)
    if found is None:
        return None
    edit, name = found
    return Fix(f"Use {name}", lambda: [edit], "safe", "precision")


def _log_softmax(log: Layer) -> tuple[Replace, str] | None:
    softmax = log.producers[0]
    if not softmax or core_name(softmax) != "Softmax" or len(softmax.lowered.nodes) != 1:
        return None
    axis = int(softmax.lowered.nodes[0].op.spelled()["axis"])
    return Replace(log, Apply("LogSoftmax", [source_of(softmax, 0)], {"axis": axis})), "LogSoftmax"


def _softmax(exp: Layer) -> tuple[Replace, str] | None:
    for divide, index in exp.consumers():
        total = divide.producers[1] if core_name(divide) == "Divide" and not index else None
        if not total or core_name(total) != "ReduceSum" or total.producers[0] != exp:
            continue
        op, (data, axes), _ = total.lowered.nodes[-1]
        is_along_one = axes.info.is_constant and len(axes.info.ints()) == 1 and data.info.shape
        if is_along_one and op.spelled()["keep_dims"] == "true" and data.slot == 0:
            axis = axes.info.ints()[0] % data.rank
            return Replace(divide, Apply("Softmax", [source_of(exp, 0)], {"axis": axis})), "Softmax"
    return None


def _softplus(exp: Layer) -> tuple[Replace, str] | None:
    for add, index in exp.consumers():
        if core_name(add) != "Add" or len(add.lowered.inputs) != 2:
            continue
        is_one = add.lowered.inputs[1 - index].values == (1,)
        if is_one and add.lowered.outputs[0].shape == exp.lowered.outputs[0].shape:
            for log, _ in add.consumers():
                if core_name(log) == "Log" and len(log.lowered.nodes) == 1:
                    return Replace(log, Apply("SoftPlus", [source_of(exp, 0)])), "SoftPlus"
    return None


def _normalization(square: Layer) -> Replace | None:
    """`d / sqrt(mean(d * d) + eps)` along the last axis, where `d = x - mean(x)`."""
    chain = [square]
    for name in ("ReduceMean", "Add", "Sqrt", "Divide"):
        uses = chain[-1].consumers()
        if len(uses) != 1 or core_name(uses[0][0]) != name or None in uses[0][0].producers:
            return None
        chain.append(uses[0][0])
    _, variance, add, _, divide = chain
    centred, other = square.producers[0], square.producers[-1]
    is_power = core_name(square) == "Power" and square.lowered.inputs[1].values == (2,)
    if not (is_power or (core_name(square) == "Multiply" and other == centred)):
        return None
    if not centred or core_name(centred) != "Subtract" or divide.producers[0] != centred:
        return None
    (data, mean), epsilon = centred.producers, add.lowered.inputs[1].values
    if not (mean and _is_last_mean(mean) and _is_last_mean(variance) and mean.producers[0] == data):
        return None
    if epsilon is None or len(epsilon) != 1:
        return None
    options = {"eps": epsilon[0], "normalize_variance": True, "eps_mode": "INSIDE_SQRT"}
    return Replace(divide, Apply("MVN", [source_of(centred, 0), np.array([-1])], options, opset=6))


def _is_last_mean(layer: Layer) -> bool:
    if core_name(layer) != "ReduceMean":
        return False
    _, (data, axes), (result,) = layer.lowered.nodes[-1]
    shape = data.info.shape
    if not (shape and isinstance(shape[-1], int) and result.info.shape == (*shape[:-1], 1)):
        return False
    return axes.info.values in ((-1,), (len(shape) - 1,))

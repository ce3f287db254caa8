from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from ....model.core.graph import Layer
from ....model.core.traversal import reach
from ....model.edit.edits import Apply, Edit, Replace, SetAttribute
from ....model.edit.rewiring import source_of
from ....model.ops.math.reduction import Reduce
from ....model.ops.nn.normalization import MVN6
from ....model.ops.traits import Trait
from ....model.problems import Part
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report
from ...engine.rule import rule
from ..precision.constants import contents_of
from .lookup import condensed, examined, framework_layers, that_run

_FUSED = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_TYPES = frozenset(("BatchNormalization", "BatchNorm", *_FUSED))
_FAULT = (
    "normalizes with the mean and variance of the batch, and not with those that it has learned"
)
_EXPORT = "Export the model in inference mode: model.eval(), or training=False."
_TITLE = "Use the stored mean and variance"
_MAX_VISITED = 12


@rule("training-batchnorm", "values", "warning")
def check(context: Context) -> Iterator[Report]:
    """A batch normalization is in training mode, and so ignores the statistics that it has learned.

    Engines run it without a warning. The results are wrong, and depend on the other samples of
    the batch. It is `training_mode` or more than one output in ONNX, `is_training` in TensorFlow,
    and `use_global_stats: false` in Caffe. In any format, IR included, it can also be spelled out
    as a mean and a variance over every axis but the channels. A layer or instance normalization
    that is built from it between two Reshapes is not reported, and neither is a branch that an
    input chooses. Some image generators, such as pix2pix, are meant to run this way.

    The fix uses the stored statistics, which changes the results. A converted model has lost them.
    """
    stated = (_stated(context, layer) for layer in framework_layers(context.model, _TYPES))
    spelled = (examined(context, kind, _spelled_out) for kind in (Reduce, MVN6))
    yield from condensed(that_run(context, chain(filter(None, stated), *spelled)))


def _stated(context: Context, layer: Layer) -> Report | None:
    source = layer.source
    if layer.lowered.problem or not source.inputs or _is_between_reshapes(layer):
        return None
    if source.type == "BatchNorm":
        name, fix = "use_global_stats", _setting(layer, "use_global_stats", "true")
        is_training = layer.node(MVN6) is not None
    elif source.type in _FUSED:
        name, fix = "is_training", _setting(layer, "is_training", "false")
        is_training = source.attributes.get(name, "true") == "true"
        fix = fix if _has_statistics(layer) else None
    else:
        name, fix = "training_mode", _folding(context, layer)
        is_training = source.attributes.get(name, "0") != "0" or len(source.outputs) > 1
    if not is_training:
        return None
    message = f"it is in training mode, so it {_FAULT}. {_EXPORT}"
    return Report(layer, message, Part("attribute", name), fix=fix)


def _setting(layer: Layer, name: str, value: str) -> Fix:
    return Fix(_TITLE, lambda: [SetAttribute(layer, name, value)], "unsafe")


def _has_statistics(layer: Layer) -> bool:
    """TF1 gives a layer in training mode empty tensors in their place."""
    shapes = {info.static_shape for info in layer.lowered.inputs[1:]}
    return len(layer.source.inputs) == 5 and len(shapes) == 1 and None not in shapes


def _folding(context: Context, layer: Layer) -> Fix | None:
    """A scale and a shift take the layer's place, and its outputs for training go with it."""
    data, stored = layer.lowered.inputs[0], [each for each in layer.producers[1:] if each]
    is_plain = len(data.shape or ()) > 1 and len(layer.consumers()) == len(layer.consumers(0))
    if not (is_plain and _has_statistics(layer) and all(each.is_constant for each in stored)):
        return None

    def edits() -> list[Edit]:
        vectors = [v for each in stored if (v := contents_of(context.model, each)) is not None]
        if len(vectors) != 4:
            return []
        shape = (-1, *[1] * (data.rank - 2))
        gain, bias, mean, variance = (each.astype(np.float64).reshape(shape) for each in vectors)
        scale = gain / np.sqrt(variance + float(layer.source.attributes.get("epsilon", 1e-5)))
        scaled = Apply("Multiply", [source_of(layer, 0), scale])
        return [Replace(layer, Apply("Add", [scaled, bias - mean * scale]))]

    return Fix(f"{_TITLE}, as a scale and a shift", edits, "unsafe")


def _spelled_out(layer: Layer) -> Report | None:
    axes = _batch_axes(layer)
    if not axes or layer.source.type in _TYPES or _follows_reshape_to_one_sample(layer):
        return None
    shown = f"[{','.join(map(str, axes))}]"
    message = f"over the axes {shown}, it {_FAULT}, as a batch normalization in training does."
    if layer.node(MVN6):
        is_scaled = any(user.does_only(Trait.AFFINE) for user, _ in layer.consumers())
        return Report(layer, f"{message} {_EXPORT}") if is_scaled else None
    for later in islice(reach([layer], _on_to_variance), 1, _MAX_VISITED):
        if _batch_axes(later) == axes:
            return Report(
                layer, f"{message} {_EXPORT}", related=[Note(later, "takes the variance")]
            )
    return None


def _on_to_variance(layer: Layer) -> Iterator[Layer]:
    steps = ("Subtract", "Multiply", "Power", "SquaredDifference")
    for user, _ in layer.consumers():
        if user.does_only(Trait.RESHAPES, *steps) or (
            "ReduceMean" in user.active_ops and _squares(layer)
        ):
            yield user


def _squares(layer: Layer) -> bool:
    is_own_factor = layer.active_ops == {"Multiply"} and len(set(layer.producers)) == 1
    return is_own_factor or not layer.active_ops.isdisjoint(("Power", "SquaredDifference"))


def _batch_axes(layer: Layer) -> list[int] | None:
    """The axes that it averages over, if they are the batch and all others but one."""
    node = layer.node(Reduce) or layer.node(MVN6)
    if node is None or node.op.name not in ("ReduceMean", "MVN"):
        return None
    data, given = (value.info for value in node.inputs)
    if len(data.shape or ()) < 3 or not given.is_constant:
        return None
    axes = sorted({axis % data.rank for axis in given.ints()})
    # The axes [0,1] of three may as well be the height and the width of one image.
    return axes if len(axes) == data.rank - 1 and axes[0] == 0 and axes != [0, 1] else None


def _follows_reshape_to_one_sample(layer: Layer) -> bool:
    """Frameworks build other normalizations from this one, with the samples as its channels."""
    producer, shape = layer.producers[0], layer.lowered.inputs[0].shape
    if producer is None or not producer.does(Trait.RESHAPES):
        return False
    return not (shape and isinstance(shape[0], int) and shape[0] > 1)


def _is_between_reshapes(layer: Layer) -> bool:
    users = (user for user, _ in layer.consumers(0))
    return _follows_reshape_to_one_sample(layer) and any(u.does(Trait.RESHAPES) for u in users)

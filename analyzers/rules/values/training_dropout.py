from collections.abc import Iterator
from itertools import chain

import numpy as np

from ....model.core.graph import Layer
from ....model.core.tensor import shapes_conflict
from ....model.edit.edits import Apply, Bypass, Replace
from ....model.edit.rewiring import source_of
from ....model.ops.data.random import RandomUniform
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report
from ...engine.rule import rule
from .lookup import condensed, framework_layers, that_run
from .masks import MASK_SOURCES, Mask, masks_from

_EXPORT = "Export the model in inference mode: model.eval(), or training=False."
_DEFAULT_RATIO = 0.5


@rule("training-dropout", "values", "warning")
def check(context: Context) -> Iterator[Report]:
    """A dropout is still active, so each inference sets other values to 0.

    It is an ONNX Dropout whose `training_mode` is true, which ONNX Runtime obeys and OpenVINO
    refuses to convert. In any format it is also a random mask of zeros with a constant rate,
    which is what is left of a dropout or a stochastic depth that was exported for training.
    Noise that is added or scaled, as in a VAE or a speech model, is not reported, and neither is
    a mask whose rate or branch an input chooses. Tacotron's prenet and Monte Carlo dropout keep
    theirs on purpose.

    The fix removes a Dropout, and gives a mask its average value. Both change the results.
    """
    model = context.model
    stated = map(_of_dropout, framework_layers(model, ("Dropout",)))
    sources = dict.fromkeys([*model.layers(RandomUniform), *framework_layers(model, MASK_SOURCES)])
    drawn = (_of_mask(source, mask) for source in sources for mask in masks_from(source))
    yield from condensed(that_run(context, chain(filter(None, stated), drawn)))


def _of_dropout(layer: Layer) -> Report | None:
    given = {port.id: info for port, info in zip(layer.source.inputs, layer.lowered.inputs)}
    ratios = given["1"].values if "1" in given else (_DEFAULT_RATIO,)
    if "2" not in given or given["2"].values != (True,) or ratios == (0,) or layer.lowered.problem:
        return None
    share = f"{ratios[0]:.0%} of the" if ratios else "some"
    message = (
        f"it is in training mode: ONNX Runtime sets {share} values to 0 at random, and OpenVINO "
        f"refuses it. {_EXPORT}"
    )
    is_mask_unused = len(layer.consumers()) == len(layer.consumers(0))
    fix = Fix("Remove the Dropout", lambda: [Bypass(layer)], "unsafe") if is_mask_unused else None
    return Report(layer, message, fix=fix)


def _of_mask(source: Layer, mask: Mask) -> Report:
    message = (
        f"its random numbers become a mask that sets {mask.dropped:.0%} of the values to 0, as a "
        f"dropout does in training. {_EXPORT}"
    )
    return Report(source, message, related=[Note(mask.layer, "applies it")], fix=_averaging(mask))


def _averaging(mask: Mask) -> Fix | None:
    """The layers around it scale the kept values up, and so the mask's average undoes that."""
    layer = mask.layer
    if shapes_conflict(layer.lowered.inputs[mask.data].shape, layer.lowered.outputs[0].shape):
        return None
    term = Apply("Multiply", [source_of(layer, mask.data), np.array(mask.mean, np.float32)])
    title = f"Multiply by the mask's average, {mask.mean:.4g}"
    return Fix(title, lambda: [Replace(layer, term)], "unsafe")

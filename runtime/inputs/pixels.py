"""Generated images: with shapes and colours that survive pooling, in the model's own range."""

from __future__ import annotations

import numpy as np

from ...model.core.dtypes import Array, compute_type
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.ops.traits import Trait
from ...model.problems import IrlensError
from ..backends.registry import create_runner, stepping_backend
from ..run.statistics import rms
from .usage import InputUse, uses

_CHANNEL_COUNTS = (1, 3, 4)
_MIN_SIDE = 4
# The image is cut into this many patches along each side, and each patch gets a colour.
_PATCHES = (1, 4, 16)
# What pixels up to 1 add to the first layer's values, below which the model sees only black.
_MIN_RESPONSE = 0.02


def channel_axis(shape: tuple[int, ...]) -> int | None:
    """None if the shape is no image's."""
    axes = {3: (2, 0), 4: (1, 3), 5: (1, 4, 2)}.get(len(shape), ())
    counts = (3,) if len(shape) == 3 else _CHANNEL_COUNTS
    fitting = (axis for axis in axes if shape[axis] in counts)
    return next((axis for axis in fitting if sorted(shape)[-2] >= _MIN_SIDE), None)


def random_image(shape: tuple[int, ...], channels: int, random: np.random.Generator) -> Array:
    """Values from 0 to 1. White noise alone averages out to one grey, whatever the seed."""
    image = random.random(shape, np.float32)
    is_side = [axis != channels and (axis > 0 or len(shape) == 3) for axis in range(len(shape))]
    for count in _PATCHES:
        coarse = [min(count, size) if side else size for size, side in zip(shape, is_side)]
        patches = random.random(coarse, np.float32)
        for axis, size in enumerate(shape):
            if coarse[axis] not in (1, size):
                patches = patches.take(np.arange(size) * coarse[axis] // size, axis)
        image += patches
    # A sum of several draws keeps to the middle, so its contrast is raised again.
    middle = (len(_PATCHES) + 1) / 2
    return np.clip((image - middle) / (1.5 * middle) + 0.5, 0, 1)


def pixel_range(model: Model, entrance: Layer, image: Array) -> int:
    """255 if `image`, which goes up to 1, is as good as black to the first weights; else 1."""
    passed = uses(entrance, lambda use: not _is_weighted(use) and use.node.op.name != "ShapeOf")
    first = next((use.layer for use in passed if _is_weighted(use)), None)
    if first is None or first.view.owner:
        return 1
    # A bias or a normalization that follows tells what size the values are meant to have.
    while len(users := first.consumers()) == 1 and users[0][0].does_only(Trait.AFFINE):
        first = users[0][0]
    end = [Output(first.position, 0)]
    image = image.astype(compute_type(entrance.lowered.outputs[0].dtype or "f32"))
    # Some ONNX ops run only in ONNX Runtime. TensorFlow is too slow to start for this.
    backend = stepping_backend(model).name
    try:
        runner = create_runner(model, "f32", backend=backend)
        black, lit = (
            runner.infer(model.top, {entrance.position: pixels}, end)[0]
            for pixels in (np.zeros_like(image), image)
        )
    except IrlensError:
        return 1
    with np.errstate(all="ignore"):
        return 255 if rms(lit - black) < _MIN_RESPONSE * max(rms(black), 1) else 1


def _is_weighted(use: InputUse) -> bool:
    return Trait.WEIGHTED in use.node.op.traits

"""Generates seeded inputs that suit what the model does with them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...model.core.dims import Dim, OpenDim, bounds, is_anonymous, substitute
from ...model.core.dtypes import ELEMENT_TYPES, Array, compute_type, is_float, is_integer
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.core.tensor import TensorInfo
from ...model.ops.data.boundary import Parameter
from ...model.problems import IrlensError
from ..limits import explain_excess, explain_shortage
from .pixels import channel_axis, pixel_range, random_image
from .roles import Kind, Role, is_own_mask, role_of
from .sizes import Sizes, choose_shapes

_SENTENCES = (
    "The lighthouse keeper counted seven ships before noon.",
    "Is it going to rain tomorrow?",
    "Two plus two makes 4, even in Zürich.",
)
_USUAL_IMAGE_SIZE = (224, 224)
_SEQUENCES = (Kind.DATA, Kind.INDICES)


def generate_inputs(
    model: Model,
    needed: Sequence[Layer],
    known: Mapping[Layer, Sizes],
    given: Mapping[Layer, Array],
    seed: int,
) -> dict[Layer, Array]:
    """A value for each `needed` input not `given`. `known` has the shapes that the user chose."""
    missing = [layer for layer in needed if layer not in given]
    if not missing:
        return {}
    if seed < 0:
        raise IrlensError(f"expected a seed of 0 or more, found {seed}")
    # The others still have a say in the sizes, so that a part of the model gets the same values.
    roles = {
        layer: role_of(model, layer)
        for layer in model.inputs
        if layer in needed or layer in known or layer.lowered.outputs[0].shape is not None
    }
    generator = _Generator(model, roles, choose_shapes(model, roles, known), seed)
    return {layer: generator.value(layer) for layer in missing}


class _Generator:
    """Seeds that follow one another differ in their padding, and in the branch of an If."""

    def __init__(
        self, model: Model, roles: Mapping[Layer, Role], shapes: Mapping[Layer, Sizes], seed: int
    ) -> None:
        self.model = model
        self.roles = roles
        self.shapes = shapes
        self.seed = seed

    def value(self, layer: Layer) -> Array:
        node = layer.node(Parameter)
        dtype = (node.outputs[0] if node else layer.lowered.outputs[0]).dtype or "f32"
        shape = self.shapes[layer]
        if reason := explain_excess(TensorInfo(dtype, shape)):
            raise IrlensError(f"cannot generate input '{layer.name}': {reason}")
        try:
            if dtype == "string":
                return np.resize(np.array(_SENTENCES, object), shape)
            contents = self._contents(layer, shape, dtype)
            return np.broadcast_to(contents, shape).astype(compute_type(dtype), order="C")
        except (MemoryError, ValueError):
            raise IrlensError(f"input '{layer.name}' {explain_shortage()}") from None

    def _contents(self, layer: Layer, shape: Sizes, dtype: str) -> Array | int:
        """Anything that broadcasts to `shape`."""
        role = self.roles[layer]
        random = np.random.default_rng([self.seed, self.model.inputs.index(layer)])
        count, last = math.prod(shape), (shape or (1,))[-1]
        sizes = [self._size(limit) for limit in role.limits]
        limit = min([_capacity(dtype), *(max(size, 1) for size in sizes)])
        match role.kind:
            case Kind.INDICES:
                return random.integers(0, limit, shape)
            case Kind.DISTINCT_INDICES | Kind.BEAMS:
                return np.arange(count).reshape(shape) % limit
            case Kind.OFFSETS:
                return np.arange(count).reshape(shape) * limit // max(count, 1)
            case Kind.POSITIONS:
                return np.minimum(np.arange(last) + self._past(last), limit - 1).reshape(shape[-1:])
            case Kind.LENGTHS:
                return limit if sizes else self._sequence_length()
            case Kind.MASK if len(shape) == 2:
                return _padding_mask(shape, self.seed)
            case Kind.MASK:
                # A float mask with axes for heads and queries is added to the scores.
                return int(not is_float(dtype) or len(shape) < 4)
            case Kind.IMAGE_INFO:
                return np.array([*self._image_size(), *[1] * last][:last]).reshape(shape[-1:])
            case Kind.SHAPE:
                return _as_shape([size or 1 for size in sizes], count).reshape(shape)
            case Kind.CACHE if is_integer(dtype):
                return 0
            case Kind.ZEROS | Kind.ONES:
                return int(role.kind is Kind.ONES)
        if count == 1 and dtype == "boolean":
            return self.seed % 2
        channels = channel_axis(shape) if role.kind is Kind.DATA and count else None
        if channels is not None and (is_float(dtype) or _capacity(dtype) > 255):
            image = random_image(shape, channels, random)
            top = 255 if dtype == "u8" else pixel_range(self.model, layer, image)
            if is_float(dtype) or top > 1:
                return image * top
        if is_float(dtype):
            return random.random(shape, np.float32)
        return random.integers(0, 256 if dtype == "u8" else 2, shape)

    def _size(self, dim: Dim) -> int:
        """What a dim comes to with the chosen shapes; its least size if that cannot be told."""
        for layer, shape in self.shapes.items():
            for declared, size in zip(layer.lowered.outputs[0].shape or (), shape):
                if isinstance(declared, OpenDim) and not is_anonymous(declared):
                    dim = substitute(dim, str(declared), size)
        return int(max(bounds(dim)[0], 0))

    def _past(self, length: int) -> int:
        """How many positions lie before the new tokens, going by a mask that grows with them."""
        for layer, role in self.roles.items():
            declared = layer.lowered.outputs[0].shape
            if is_own_mask(role) and declared and isinstance(declared[-1], OpenDim):
                return max(self.shapes[layer][-1] - length, 0)
        return 0

    def _sequence_length(self) -> int:
        """For lengths known only by name: the first sequence's, which is usually axis 1."""
        data = (self.shapes[layer] for layer, role in self.roles.items() if role.kind in _SEQUENCES)
        return next((shape[1] for shape in data if len(shape) > 1), 1)

    def _image_size(self) -> Sizes:
        images = [shape for shape in self.shapes.values() if len(shape) == 4]
        if not images:
            return _USUAL_IMAGE_SIZE
        image = max(images, key=math.prod)
        return image[1:3] if image[3] <= 4 < image[1] else image[2:]


def _padding_mask(shape: Sizes, seed: int) -> Array:
    """Rows take turns to be whole, and to lose a quarter and a half. Seed 0 starts whole."""
    rows, length = shape
    kept = length - (seed + np.arange(rows)) % 3 * max(length // 4, 1)
    return np.arange(length) < np.maximum(kept, 1)[:, None]


def _capacity(dtype: str) -> int:
    """How many whole numbers from 0 on the type holds exactly."""
    if not is_integer(dtype):
        return 2 if dtype == "boolean" else 2**24 if ELEMENT_TYPES[dtype].bits > 16 else 256
    return 2 ** min(ELEMENT_TYPES[dtype].bits - dtype.startswith("i"), 31)


def _as_shape(dims: list[int], rank: int) -> Array:
    """`dims` in `rank` numbers, with as many elements."""
    if len(dims) > rank > 0:
        dims = [*dims[: rank - 1], math.prod(dims[rank - 1 :])]
    return np.array(([1] * (rank - len(dims)) + dims)[:rank])

"""The fixed boxes of SSD networks. The layers read only the sizes of their inputs."""

from __future__ import annotations

from .....core.attributes import Floats
from .....core.dims import OpenDim
from .....core.graph import Value
from .....inference.builder import Builder
from .....ops.checks import expect_rank
from .....problems import Undecided
from ..base import LegacyLayer, layer_type
from ..values import add_spelled, sizes_of


class _Priors(LegacyLayer):
    clip: bool
    offset: float
    variance: Floats = ()
    step: float = 0.0

    def boxes(self, b: Builder, features: Value, image_size: Value) -> Value:
        expect_rank(features.info, 4, "a feature map", 0)
        attributes = self.replace(variance=self.variance or (0.1,)).spelled()
        inputs = (sizes_of(b, features, (2, 3)), image_size)
        (boxes,) = add_spelled(b, type(self).__name__, attributes, *inputs)
        return b.op("Unsqueeze", boxes, b.constant([0]))


@layer_type("PriorBox")
class PriorBox(_Priors):
    flip: bool
    min_size: Floats = ()
    max_size: Floats = ()
    aspect_ratio: Floats = ()
    scale_all_sizes: bool = True
    fixed_size: Floats = ()
    fixed_ratio: Floats = ()
    density: Floats = ()

    def lower(self, b: Builder, features: Value, image: Value) -> Value:
        height = expect_rank(image.info, 4, "an image", 1)[2]
        priors = self
        if not self.scale_all_sizes:
            # In this mode the core op takes fractions of the image's height, not pixels.
            if isinstance(height, OpenDim):
                raise Undecided
            sizes = [size / height for size in self.min_size]
            priors = self.replace(min_size=sizes, step=self.step / height)
        return priors.boxes(b, features, sizes_of(b, image, (2, 3)))


@layer_type("PriorBoxClustered")
class PriorBoxClustered(_Priors):
    width: Floats
    height: Floats
    step_w: float = 0.0
    step_h: float = 0.0
    img_w: int = 0
    img_h: int = 0

    def lower(self, b: Builder, features: Value, image: Value) -> Value:
        height, width = expect_rank(image.info, 4, "an image", 1)[2:]
        sizes = (self.img_h or height, self.img_w or width)
        is_fixed = not any(isinstance(size, OpenDim) for size in sizes)
        priors = self.replace(step_w=self.step_w or self.step, step_h=self.step_h or self.step)
        return priors.boxes(
            b, features, b.constant(sizes) if is_fixed else sizes_of(b, image, (2, 3))
        )

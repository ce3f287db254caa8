"""From the YUV 4:2:0 frames of cameras and decoders to RGB or BGR. Everything is NHWC."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ...core.dims import UNKNOWN, Dim, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import PortProblem, ShapeProblem, TypeProblem
from ..base import Op
from ..checks import common_type, expect_shape
from ..registry import register


class FromYuv(Op):
    """Takes the planes as separate inputs, or one below the other in a single input."""

    chroma_planes: ClassVar[int]
    """1 where U and V alternate in one plane, 2 where each has its own."""
    is_bgr: ClassVar[bool]

    def infer(self, luma: TensorInfo, *chroma: TensorInfo) -> TensorInfo:
        if len(chroma) not in (0, self.chroma_planes):
            raise PortProblem(
                f"expected 1 or {1 + self.chroma_planes} inputs, found {1 + len(chroma)}"
            )
        dtype = common_type(luma, *chroma)
        if dtype not in (None, "u8", "f16", "bf16", "f32", "f64"):
            raise TypeProblem(f"expected u8 or floating-point pixels, found {dtype}", input=0)
        batch, rows, width, _ = expect_shape(luma, (UNKNOWN, UNKNOWN, UNKNOWN, 1), "a frame", 0)
        block = 2 if chroma else 3
        if (isinstance(rows, int) and rows % block) or (isinstance(width, int) and width % 2):
            raise ShapeProblem(
                f"expected a multiple of {block} rows and an even width, found {rows}x{width}",
                input=0,
            )
        height = rows if chroma else rows // 3 * 2
        for index, plane in enumerate(chroma, 1):
            wanted = (batch, height // 2, width // 2, 2 // self.chroma_planes)
            expect_shape(plane, wanted, "a color plane", index)
        return TensorInfo(dtype, (batch, height, width, 3))

    def compute(self, luma: Array, *chroma: Array) -> Array:
        if not chroma:
            batch, rows, width, _ = luma.shape
            luma, rest = np.split(luma, [rows // 3 * 2], 1)
            planes = (self.chroma_planes, rows // 3, width // 2, 2 // self.chroma_planes)
            chroma = tuple(rest.reshape(batch, *planes).swapaxes(0, 1))
        colors = np.concatenate(chroma, -1).astype(np.float32).repeat(2, 1).repeat(2, 2) - 128
        y, u, v = 1.164 * (luma.astype(np.float32) - 16), colors[..., :1], colors[..., 1:]
        # ITU-R BT.601, with luma from 16 to 235.
        rgb = [y + 1.596 * v, y - 0.391 * u - 0.813 * v, y + 2.018 * u]
        pixels = np.concatenate(rgb[::-1] if self.is_bgr else rgb, -1).clip(0, 255)
        return pixels if luma.dtype.kind == "f" else np.rint(pixels)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return 4 * product(outputs[0].dims)

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (1, 2)


for _source, _planes in (("NV12", 1), ("I420", 2)):
    for _target in ("RGB", "BGR"):
        _name = f"{_source}to{_target}"
        _traits = {"chroma_planes": _planes, "is_bgr": _target == "BGR"}
        register(_name, since=8)(type(_name, (FromYuv,), _traits))

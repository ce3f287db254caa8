"""From the YUV 4:2:0 frames of cameras to RGB or BGR, and back. Everything is NHWC."""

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

_RGB_TO_YUV = ((0.257, 0.504, 0.098), (-0.148, -0.291, 0.439), (0.439, -0.368, -0.071))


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
        dtype = _pixel_type(luma, *chroma)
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


class ToNv12(Op):
    """Gives the two planes as separate outputs, or one below the other."""

    single_plane: bool = True
    is_bgr: ClassVar[bool]

    def infer(self, image: TensorInfo) -> list[TensorInfo]:
        dtype = _pixel_type(image)
        batch, height, width, _ = expect_shape(image, (UNKNOWN, UNKNOWN, UNKNOWN, 3), "an image", 0)
        if any(isinstance(size, int) and size % 2 for size in (height, width)):
            raise ShapeProblem(
                f"expected an even height and width, found {height}x{width}", input=0
            )
        if self.single_plane:
            return [TensorInfo(dtype, (batch, height * 3 // 2, width, 1))]
        shapes = (batch, height, width, 1), (batch, height // 2, width // 2, 2)
        return [TensorInfo(dtype, shape) for shape in shapes]

    def compute(self, image: Array) -> list[Array]:
        batch, height, width, _ = image.shape
        rgb = image[..., :: -1 if self.is_bgr else 1].astype(np.float32)
        yuv = rgb @ np.array(_RGB_TO_YUV, np.float32).T + np.array([16, 128, 128], np.float32)
        blocks = yuv[..., 1:].reshape(batch, height // 2, 2, width // 2, 2, 2)
        planes = [yuv[..., :1].clip(0, 255), blocks.mean((2, 4)).clip(0, 255)]
        if image.dtype.kind != "f":
            planes = [np.rint(plane) for plane in planes]
        if self.single_plane:
            return [np.concatenate([planes[0], planes[1].reshape(batch, height // 2, width, 1)], 1)]
        return planes

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return 6 * product(inputs[0].dims)

    def mixed_axes(self, image: TensorInfo) -> Sequence[int]:
        return (1, 2, 3)


def _pixel_type(*planes: TensorInfo) -> str | None:
    dtype = common_type(*planes)
    if dtype not in (None, "u8", "f16", "bf16", "f32", "f64"):
        raise TypeProblem(f"expected u8 or floating-point pixels, found {dtype}", input=0)
    return dtype


for _source in ("RGB", "BGR"):
    _name = f"{_source}toNV12"
    register(_name, since=17)(type(_name, (ToNv12,), {"is_bgr": _source == "BGR"}))
for _source, _planes in (("NV12", 1), ("I420", 2)):
    for _target in ("RGB", "BGR"):
        _name = f"{_source}to{_target}"
        _traits = {"chroma_planes": _planes, "is_bgr": _target == "BGR"}
        register(_name, since=8)(type(_name, (FromYuv,), _traits))

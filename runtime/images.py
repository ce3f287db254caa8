"""Turns an image file into the tensor that an input expects."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ..model.dims import format_shape
from ..model.dtypes import Array, is_float
from ..model.graph import Layer
from ..model.problems import IrlensError
from ..model.tensor import TensorInfo
from .limits import explain_excess

ColorOrder: TypeAlias = Literal["rgb", "bgr"]

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class Preprocessing(NamedTuple):
    mean: Sequence[float]
    scale: Sequence[float]
    color_order: ColorOrder


def read_image(
    file: str,
    folder: str,
    layer: Layer,
    shape: tuple[int, ...] | None,
    preprocessing: Preprocessing,
) -> Array:
    """Pixels from 0 to 255, resized to the input, preprocessed, and repeated over its batch."""
    dims = shape or layer.lowered.outputs[0].shape or ()
    if reason := explain_excess(TensorInfo("f32", tuple(dims))):
        raise IrlensError(f"cannot fill input '{layer.name}': {reason}")
    sizes = [dim if isinstance(dim, int) else None for dim in dims]
    layout = layer.source.outputs[0].layout or ""
    is_image = len(sizes) in (3, 4) and (sizes[-3] in _MODES or sizes[-1] in _MODES)
    if not is_image:
        raise IrlensError(
            f"input '{layer.name}' has the shape {format_shape(dims)}, which is no image; "
            + ("set its dims with --shape, or " if None in sizes or not sizes else "")
            + "give it an .npy file"
        )
    is_channels_last = sizes[-1] in _MODES and (sizes[-3] not in _MODES or layout.endswith("C]"))
    height, width, channels = sizes[-3:] if is_channels_last else (*sizes[-2:], sizes[-3])
    pixels = _read_pixels(file, folder, width, height, _MODES[channels or 3])
    pixels = _preprocessed(np.atleast_3d(pixels), layer, preprocessing)
    pixels = pixels if is_channels_last else pixels.transpose(2, 0, 1)
    return pixels if len(sizes) == 3 else np.stack([pixels] * (sizes[0] or 1))


def _read_pixels(file: str, folder: str, width: int | None, height: int | None, mode: str) -> Array:
    from PIL import Image, ImageOps

    try:
        with Image.open(Path(folder, file)) as opened:
            image = ImageOps.exif_transpose(opened) or opened
            if image.mode.startswith("I;16") or (image.mode, opened.format) == ("I", "PPM"):
                # Converting would cut 16-bit grey off at 255.
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image = image.convert(mode)
    except Image.DecompressionBombError:
        raise IrlensError(f"cannot read {file}: the image has too many pixels") from None
    except (OSError, ValueError, SyntaxError) as error:
        expected = "expected an .npy file, an .npz file or an image"
        reason = getattr(error, "strerror", None) or expected
        raise IrlensError(f"cannot read {file}: {reason}") from None
    size = width or image.width, height or image.height
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR))


def _preprocessed(pixels: Array, layer: Layer, preprocessing: Preprocessing) -> Array:
    mean, scale, color_order = preprocessing
    channels = pixels.shape[-1]
    if color_order == "bgr" and channels >= 3:
        pixels = pixels[..., [2, 1, 0, *range(3, channels)]]
    if not mean and not scale:
        return pixels
    for name, numbers in (("mean", mean), ("scale", scale)):
        if len(numbers) not in (0, 1, channels):
            expected = "1 number" if channels == 1 else f"1 or {channels} numbers"
            raise IrlensError(
                f"input '{layer.name}' expects {expected} as its {name}, found {len(numbers)}"
            )
    values = (pixels - np.array(mean or 0, np.float32)) / np.array(scale or 1, np.float32)
    dtype = layer.lowered.outputs[0].dtype
    if dtype and not is_float(dtype) and not np.array_equal(values, values.round()):
        raise IrlensError(
            f"input '{layer.name}' expects {dtype}, but the mean and scale give fractions; "
            "leave them out for this model"
        )
    return values

"""Turns an image file into the tensor that an input expects."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...model.core.dims import format_shape
from ...model.core.dtypes import Array, holds_exactly, is_float
from ...model.core.graph import Layer
from ...model.core.tensor import TensorInfo
from ...model.problems import IrlensError
from ..limits import explain_excess
from ..options import ColorOrder

if TYPE_CHECKING:
    from PIL.Image import Image


IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_TIFF_BITS, _TIFF_PHOTOMETRIC = 258, 262
_WHITE_IS_ZERO = 0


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
    notes: list[str],
) -> Array:
    """Pixels from 0 to 255, resized to the input, preprocessed, and repeated over its batch.

    Each choice that neither the file nor the model settles is added to `notes`.
    """
    dims = shape or layer.lowered.outputs[0].shape or ()
    if reason := explain_excess(TensorInfo("f32", tuple(dims))):
        raise IrlensError(f"cannot fill input '{layer.name}': {reason}")
    sizes = [dim if isinstance(dim, int) else None for dim in dims]
    is_last = _choose_layout(layer, sizes, f"the shape {format_shape(dims)}", notes)
    height, width, channels = sizes[-3:] if is_last else (*sizes[-2:], sizes[-3])
    pixels = _read_pixels(file, folder, width, height, _MODES[channels or 3], notes)
    pixels = _preprocessed(np.atleast_3d(pixels), layer, preprocessing)
    pixels = pixels if is_last else pixels.transpose(2, 0, 1)
    return pixels if len(sizes) == 3 else np.stack([pixels] * (sizes[0] or 1))


def _choose_layout(layer: Layer, sizes: list[int | None], shape: str, notes: list[str]) -> bool:
    """Whether the channels come last."""
    from .layouts import is_channels_last  # `check` should not load it.

    known = is_channels_last(layer)
    channels = {False: sizes[-3], True: sizes[-1]} if len(sizes) in (3, 4) else {}
    possible = [last for last, size in channels.items() if size in _MODES and known in (None, last)]
    if len(possible) == 1:
        return possible[0]
    if not possible:
        where = "" if known is None else f" with the channels {'last' if known else 'first'}"
        raise IrlensError(
            f"input '{layer.name}' has {shape}{where}, which is no image; "
            + ("set its dims with --shape, or " if None in sizes or not sizes else "")
            + "give it an .npy file"
        )
    doubt = f"input '{layer.name}' has {shape}, and the model does not show where its channels are"
    if (channels[False] == 3) == (channels[True] == 3):
        raise IrlensError(f"{doubt}: they may be first (NCHW) or last (NHWC); give it an .npy file")
    is_last = channels[True] == 3
    layout = "last (NHWC)" if is_last else "first (NCHW)"
    notes.append(f"{doubt[0].upper()}{doubt[1:]}; it was filled as RGB with the channels {layout}.")
    return is_last


def _read_pixels(
    file: str, folder: str, width: int | None, height: int | None, mode: str, notes: list[str]
) -> Array:
    from PIL import Image, ImageOps

    try:
        with Image.open(Path(folder, file)) as opened:
            # The second frame of a camera's MPO file is a preview.
            if getattr(opened, "is_animated", False) and opened.format != "MPO":
                notes.append("Of an image with several frames, the first was used.")
            image = _in_8_bits(ImageOps.exif_transpose(opened) or opened, opened, file)
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    except Image.DecompressionBombError:
        raise IrlensError(f"cannot read {file}: the image has too many pixels") from None
    except (OSError, ValueError, SyntaxError) as error:
        expected = "expected an .npy file, an .npz file or an image"
        reason = getattr(error, "strerror", None) or expected
        raise IrlensError(f"cannot read {file}: {reason}") from None
    if image.mode == "RGBA" and mode != "RGBA":
        image = _on_white(image, file, notes)
    size = width or image.width, height or image.height
    return np.asarray(image.convert(mode).resize(size, Image.Resampling.BILINEAR))


def _in_8_bits(image: Image, opened: Image, file: str) -> Image:
    """Pillow would cut deeper grey off at 255, and round floats from 0 to 1 to black."""
    from PIL.Image import fromarray

    if not image.mode.startswith(("I", "F")):
        return image
    values, tags = np.asarray(image), getattr(opened, "tag_v2", {})
    if image.mode.startswith("I;16") or (image.mode, opened.format) == ("I", "PPM"):
        grey = values >> (tags.get(_TIFF_BITS, (16,))[0] - 8)
    elif image.mode == "F" and values.min() >= 0 and values.max() <= 1:
        grey = np.round(values * 255)
    else:
        kind = "floats" if image.mode == "F" else "signed or 32-bit integers"
        raise IrlensError(
            f"cannot read {file}: expected 8-bit or 16-bit pixels, or floats from 0 to 1, found "
            f"{kind} from {values.min():g} to {values.max():g}; save them as an .npy file"
        )
    if tags.get(_TIFF_PHOTOMETRIC) == _WHITE_IS_ZERO:
        grey = 255 - grey
    if "transparency" in image.info:
        grey = np.dstack([grey, 255 * (values != image.info["transparency"])])
    return fromarray(grey.astype(np.uint8))


def _on_white(image: Image, file: str, notes: list[str]) -> Image:
    """What a viewer shows. The colour under a transparent pixel is arbitrary, and often black."""
    from PIL.Image import alpha_composite, new

    if np.asarray(image)[..., 3].min() == 255:
        return image
    shown = alpha_composite(new("RGBA", image.size, "white"), image)
    if np.asarray(shown).min() == 255:
        raise IrlensError(
            f"cannot use {file}: all of it is white or transparent, and the input takes no alpha "
            "channel; save it on the background that it is meant for"
        )
    notes.append("The transparent parts of an image were filled with white.")
    return shown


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
    if 0 in scale:
        raise IrlensError(f"input '{layer.name}' expects a scale to divide by, found 0")
    values = (pixels - np.array(mean or 0, np.float32)) / np.array(scale or 1, np.float32)
    dtype = layer.lowered.outputs[0].dtype
    if dtype and not is_float(dtype) and not holds_exactly(dtype, values):
        is_whole = np.array_equal(values, values.round())
        found = f"values from {values.min():g} to {values.max():g}" if is_whole else "fractions"
        raise IrlensError(
            f"input '{layer.name}' expects {dtype}, but the mean and scale give {found}; "
            "leave them out for this model"
        )
    return values

"""Fourier transforms. A complex tensor has a last axis of two: the real and imaginary parts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ...core.dims import (
    UNKNOWN,
    Dim,
    OpenDim,
    Shape,
    bounds,
    format_shape,
    is_anonymous,
    less,
    product,
)
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Op
from ..checks import (
    as_size,
    expect_dim,
    expect_integers,
    expect_rank,
    expect_rank_from,
    normalize_axes,
)
from ..registry import register


class Fourier(Op):
    takes_complex: ClassVar[bool] = True
    gives_complex: ClassVar[bool] = True
    is_foldable = False

    def infer(
        self, data: TensorInfo, axes: TensorInfo, signal_size: TensorInfo | None = None
    ) -> TensorInfo:
        expect_integers(axes, "the axes", 1)
        dims = list(_complex_dims(data) if self.takes_complex else data.dims)
        parts = (2,) if self.gives_complex else ()
        if not axes.is_constant:
            return data.with_shape((UNKNOWN,) * len(dims) + parts)
        listed = self.mixed_axes(data, axes)
        if not listed or len(set(listed)) != len(listed):
            raise ShapeProblem(
                f"expected one or more distinct axes, found {format_shape(axes.ints())}", input=1
            )
        wanted = signal_size.elements() if signal_size else (-1,) * len(listed)
        expect_dim(len(wanted), len(listed), "signal sizes, one for each axis", 2)
        for axis, size in zip(listed, self._sizes([dims[axis] for axis in listed], wanted)):
            dims[axis] = size
        if not self.takes_complex:
            dims[listed[-1]] = dims[listed[-1]] // 2 + 1
        return data.with_shape((*dims, *parts))

    def compute(self, data: Array, axes: Array, signal_size: Array | None = None) -> Array:
        signal = _as_complex(data) if self.takes_complex else data
        listed = axes.ravel().tolist()
        wanted = [-1] * len(listed) if signal_size is None else signal_size.ravel().tolist()
        sizes = self._sizes([signal.shape[axis] for axis in listed], wanted)
        result = self.transform(signal, [int(bounds(size)[0]) for size in sizes], listed)
        return _as_pairs(result) if self.gives_complex else result

    def transform(self, signal: Array, sizes: Sequence[int], axes: Sequence[int]) -> Array:
        raise NotImplementedError

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        """As if the longest axis alone were transformed: a run does not pass the axes on."""
        return _transform_flops(outputs[0], max(outputs[0].dims, key=bounds))

    def mixed_axes(
        self, data: TensorInfo, axes: TensorInfo, signal_size: TensorInfo | None = None
    ) -> Sequence[int]:
        return normalize_axes(axes, data.rank - self.takes_complex, 1)

    def _sizes(self, dims: list[Dim], wanted: Sequence[Dim]) -> list[Dim]:
        """The signal's length along each axis, where -1 asks for the natural one."""
        natural = dims if self.gives_complex else [*dims[:-1], 2 * (dims[-1] - 1)]
        return [
            dim if size == -1 else as_size(size, "the signal size", 2)
            for dim, size in zip(natural, wanted)
        ]


@register("DFT", since=7)
class Dft(Fourier):
    def transform(self, signal: Array, sizes: Sequence[int], axes: Sequence[int]) -> Array:
        return np.fft.fftn(signal, sizes, axes)


@register("IDFT", since=7)
class InverseDft(Fourier):
    def transform(self, signal: Array, sizes: Sequence[int], axes: Sequence[int]) -> Array:
        return np.fft.ifftn(signal, sizes, axes)


@register("RDFT", since=9)
class RealDft(Fourier):
    takes_complex = False

    def transform(self, signal: Array, sizes: Sequence[int], axes: Sequence[int]) -> Array:
        return np.fft.rfftn(signal, sizes, axes)


@register("IRDFT", since=9)
class InverseRealDft(Fourier):
    gives_complex = False

    def transform(self, signal: Array, sizes: Sequence[int], axes: Sequence[int]) -> Array:
        return np.fft.irfftn(signal, sizes, axes)


@register("STFT", since=15)
class Stft(Op):
    transpose_frames: bool = False
    is_foldable = False

    def infer(
        self, signal: TensorInfo, window: TensorInfo, frame_size: TensorInfo, frame_step: TensorInfo
    ) -> TensorInfo:
        *batch, length = expect_rank(signal, (1, 2), "a signal", 0)
        size, step = _framing(window, frame_size, frame_step)
        if less(length, size):
            raise ShapeProblem(
                f"expected a signal of at least one frame, {size} samples, found {length}", input=0
            )
        frames = as_size((length - size) // step + 1, "the number of frames", 0)
        bins = size // 2 + 1
        layout = (bins, frames) if self.transpose_frames else (frames, bins)
        return signal.with_shape((*batch, *layout, 2))

    def compute(self, signal: Array, window: Array, frame_size: Array, frame_step: Array) -> Array:
        frames = np.lib.stride_tricks.sliding_window_view(signal, frame_size.item(), axis=-1)
        frames = frames[..., :: frame_step.item(), :] * _centred(window, frame_size.item())
        spectra = np.fft.rfft(frames)
        return _as_pairs(spectra.mT if self.transpose_frames else spectra)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return _transform_flops(outputs[0], inputs[1].dims[0])

    def mixed_axes(self, signal: TensorInfo, *others: TensorInfo) -> Sequence[int]:
        return [signal.rank - 1]


@register("ISTFT", since=16)
class InverseStft(Op):
    center: bool = False
    normalized: bool = False
    is_foldable = False

    def infer(
        self,
        data: TensorInfo,
        window: TensorInfo,
        frame_size: TensorInfo,
        frame_step: TensorInfo,
        signal_length: TensorInfo | None = None,
    ) -> TensorInfo:
        expect_rank(data, (3, 4), "spectra", 0)
        *batch, _, frames = _complex_dims(data)
        size, step = _framing(window, frame_size, frame_step)
        if signal_length:
            return data.with_shape((*batch, _count(signal_length, "the signal length", 4)))
        trimmed = size // 2 * 2 if self.center else 0
        length = as_size((frames - 1) * step + size - trimmed, "the signal length", 0)
        return data.with_shape((*batch, length))

    def compute(
        self,
        data: Array,
        window: Array,
        frame_size: Array,
        frame_step: Array,
        signal_length: Array | None = None,
    ) -> Array:
        size, step = frame_size.item(), frame_step.item()
        window = _centred(window, size)
        frames = np.fft.irfft(_as_complex(data).mT, size) * window
        frames *= math.sqrt(size) if self.normalized else 1
        margin = size // 2 if self.center else 0
        covered = (frames.shape[-2] - 1) * step + size
        length = covered - 2 * margin if signal_length is None else signal_length.item()
        signal = np.zeros((*frames.shape[:-2], max(covered, margin + length)), data.dtype)
        weights = np.zeros(signal.shape[-1], data.dtype)
        for offset in range(size):
            positions = slice(offset, offset + frames.shape[-2] * step, step)
            signal[..., positions] += frames[..., offset]
            weights[positions] += window[offset] ** 2
        return np.where(weights == 0, 0, signal / weights)[..., margin : margin + length]

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return _transform_flops(inputs[0], inputs[1].dims[0])

    def mixed_axes(self, data: TensorInfo, *others: TensorInfo) -> Sequence[int]:
        return range(data.rank - 3, data.rank)


def _complex_dims(data: TensorInfo) -> Shape:
    expect_rank_from(data, 2, "complex data")
    expect_dim(data.dims[-1], 2, "parts of a complex number in the last axis", 0)
    return data.dims[:-1]


def _framing(window: TensorInfo, frame_size: TensorInfo, frame_step: TensorInfo) -> tuple[Dim, Dim]:
    size, step = _count(frame_size, "the frame size", 2), _count(frame_step, "the frame step", 3)
    (length,) = expect_rank(window, 1, "a window", 1)
    if less(size, length):
        raise ShapeProblem(
            f"expected a window no longer than the frame size {size}, found {length}", input=1
        )
    return size, step


def _count(info: TensorInfo, what: str, input: int) -> Dim:
    expect_integers(info, what, input)
    expect_dim(product(info.dims), 1, f"number as {what}", input)
    (count,) = info.elements()
    if less(count, 1):
        raise ShapeProblem(f"expected 1 or more as {what}, found {count}", input=input)
    return OpenDim(1) if is_anonymous(count) else count


def _transform_flops(spectra: TensorInfo, length: Dim) -> Dim:
    """The usual estimate of 5 n log2 n for n complex numbers."""
    return 5 * product(spectra.dims) * int(bounds(length)[0] - 1).bit_length() // 2


def _centred(window: Array, size: int) -> Array:
    spare = size - window.size
    return np.pad(window, (spare // 2, spare - spare // 2))


def _as_complex(pairs: Array) -> Array:
    return pairs[..., 0] + 1j * pairs[..., 1]


def _as_pairs(numbers: Array) -> Array:
    return np.stack([np.real(numbers), np.imag(numbers)], axis=-1)

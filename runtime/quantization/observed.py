"""What the values that reach a quantizer look like, and which range would suit them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ...model.core.dtypes import Array
from ...model.quantization.levels import Grid
from .messages import Histogram

DYNAMIC_LEVELS = 256
_BINS = 2048
_SHOWN_BINS = 32
# The shares of the extreme values at which a range may end.
_REACHES = np.geomspace(1, 0.02, 40)


def dynamic_grid(values: Array) -> Grid:
    """As DynamicQuantizeLinear takes it."""
    ends = values.min(initial=0), values.max(initial=0)
    return Grid.covering(*ends, DYNAMIC_LEVELS, is_symmetric=False)


class Observed:
    """Pools the values of some runs. `axis` is that of their channels."""

    def __init__(self, grid: Grid | None, axis: int) -> None:
        self.grid, self.axis = grid, axis
        self.levels = grid.levels if grid else DYNAMIC_LEVELS
        self.own_errors: list[float] = []
        """For each run, the square of the relative error that the quantizer makes."""
        self.size = self.count = 0
        self.low, self.high = np.inf, -np.inf
        self.channels: tuple[Array, Array] | None = None
        """The least and the greatest value of each, in a shape that broadcasts to the tensor's."""
        self._clipped = 0
        self._used = np.zeros(self.levels, bool)
        self._points: list[Array] = []
        self._counts: list[Array] = []
        """A fine histogram of each run, without its zeros, which every range keeps."""

    def add(self, values: Array) -> None:
        if not np.isfinite(values).all():
            values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
        if not values.size:
            self.own_errors.append(0.0)
            return
        grid = self.grid or dynamic_grid(values)
        self._add_channels(values, grid)
        low, high = float(values.min()), float(values.max())
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.size, self.count = values.size, self.count + values.size
        numbers = grid.nearest(values).ravel()
        self._clipped += np.count_nonzero(numbers < 0) + np.count_nonzero(numbers >= self.levels)
        self._used[numbers.clip(0, self.levels - 1).astype(np.intp)] = True
        flat, errors = values.ravel(), (grid.apply(values) - values).ravel()
        self.own_errors.append(float(errors @ errors) / max(float(flat @ flat), 1e-30))
        width, flat = (high - low) / (_BINS - 1) or 1.0, flat[flat != 0]
        counts = np.bincount(np.rint((flat - low) / width).astype(np.intp))
        self._points.append((low + width * np.flatnonzero(counts)).astype(np.float32))
        self._counts.append(counts[counts > 0])

    @property
    def clipped(self) -> float:
        return float(self._clipped) / max(self.count, 1)

    @property
    def levels_used(self) -> int:
        return int(self._used.sum())

    def histogram(self) -> Histogram | None:
        if not self.count:
            return None
        points, counts = self._pooled
        points = np.append(points, 0).clip(self.low, self.high)
        counts = np.append(counts, self.count - counts.sum())
        bins = np.histogram_bin_edges([], _SHOWN_BINS, (self.low, self.high))
        shown = np.histogram(points, bins, weights=counts)[0]
        return Histogram(self.low, self.high, tuple(map(int, shown)))

    def covering(self, share: float = 1) -> Grid:
        """A grid of the same kind that reaches this share of the extreme values."""
        is_by_channel = self.grid is not None and self.grid.low.size > 1 and self.channels
        low, high = self.channels if is_by_channel and self.channels else (self.low, self.high)
        return self.like_own(low * share, high * share)

    def like_own(self, low: Array | float, high: Array | float) -> Grid:
        """A symmetric grid stays so, since some devices take no other."""
        is_symmetric = self.grid is not None and self.grid.is_symmetric
        shape = self.grid.low.shape if self.grid else ()
        first, last = (np.resize(end, shape) for end in (low, high))
        return Grid.covering(first, last, self.levels, is_symmetric=is_symmetric)

    @cached_property
    def closest(self) -> Grid:
        """The grid that leaves the least squared error. It may clip a few rare values."""
        best = self.covering()
        if best.low.size > 1:
            return best
        low, high = self.low, self.high
        if not best.is_symmetric and low < 0 < high:
            low = min(
                (low * r for r in _REACHES), key=lambda end: self.error(self.like_own(end, high))
            )
        peak = max(-low, high)
        ends = ((max(low, -peak * r), min(high, peak * r)) for r in _REACHES)
        return min((self.like_own(*each) for each in ends), key=self.error)

    def error(self, grid: Grid) -> float:
        """The sum of the squared errors, for a grid with one range."""
        points, counts = self._pooled
        flat = Grid(grid.low.reshape(()), grid.high.reshape(()), grid.levels)
        return float(np.square(flat.apply(points) - points) @ counts)

    @cached_property
    def misfit(self) -> float:
        """How many times as large its error is as that of the closest grid."""
        if self.grid is None or not self.count or self.low == self.high:
            return 1.0
        if self.grid.low.size > 1:
            best = self.covering()
            beyond = np.maximum(best.high - self.grid.high, self.grid.low - best.low)
            noise = np.maximum(self.grid.step, beyond.clip(0) * np.sqrt(self.clipped))
            return float(np.linalg.norm(noise) / np.linalg.norm(best.step))
        return (self.error(self.grid) / max(self.error(self.closest), 1e-30)) ** 0.5

    def peaks(self) -> Array | None:
        """The largest magnitude of each channel."""
        return None if self.channels is None else np.maximum(-self.channels[0], self.channels[1])

    @cached_property
    def _pooled(self) -> tuple[Array, Array]:
        return np.concatenate(self._points), np.concatenate(self._counts).astype(np.float64)

    def _add_channels(self, values: Array, grid: Grid) -> None:
        if grid.low.size > 1:
            shape = (1,) * (values.ndim - grid.low.ndim) + grid.low.shape
            others = tuple(axis for axis, size in enumerate(shape) if size == 1)
        elif values.ndim > 1:
            others = tuple(axis for axis in range(values.ndim) if axis != self.axis % values.ndim)
        else:
            return
        ends = values.min(others, keepdims=True), values.max(others, keepdims=True)
        if not self.count:
            self.channels = ends
        elif self.channels and self.channels[0].shape == ends[0].shape:
            self.channels = (
                np.minimum(self.channels[0], ends[0]),
                np.maximum(self.channels[1], ends[1]),
            )
        else:
            # The axis is a length, and holds no channels.
            self.channels = None

"""How often a model is run, and what counts as a difference in time."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..backends.timer import Timer
from ..worker.protocol import ReportProgress
from .messages import SpeedChange, Timing

_WARM_UPS = 3
_MIN_SAMPLES, _MAX_SAMPLES = 7, 30
_SECONDS = 3.0
"""After the fewest samples, more are taken until this much time has passed."""
# A model that takes microseconds is run many times for each sample.
_MIN_SAMPLE_SECONDS = 1e-3
_MAX_RUNS_IN_SAMPLE = 200
# With fewer pairs, not even winning them all would be that unlikely.
_MAX_CHANCE, _MIN_PAIRS = 0.001, 12
# Two compilations of one model differ by a few percent, with where their memory lies.
_MIN_CHANGE = 0.05


class Samples(NamedTuple):
    seconds: list[float]
    runs_in_each: int


def take_samples(timer: Timer, report: ReportProgress) -> Samples:
    count, start, seconds = _warm_up(timer), time.monotonic(), list[float]()
    while _wants_more(len(seconds), _MIN_SAMPLES, start):
        report(len(seconds) / _MAX_SAMPLES, "measuring")
        seconds.append(timer.sample(count))
    return Samples(seconds, count)


def compare_speed(before: Timer, after: Timer, report: ReportProgress) -> SpeedChange:
    """They take turns, so that a busy spell slows both."""
    timers, times = (before, after), (list[float](), list[float]())
    count, start = max(map(_warm_up, timers)), time.monotonic()
    while _wants_more(done := len(times[0]), _MIN_PAIRS, start):
        report(done / _MAX_SAMPLES, "measuring both")
        for side in (1, 0) if done % 2 else (0, 1):
            times[side].append(timers[side].sample(count))
    return speed_change(*times)


def speed_change(before: Sequence[float], after: Sequence[float]) -> SpeedChange:
    """Real if one side wins too many pairs for chance, and wins in its fast runs as well."""
    pairs, wins = len(before), sum(new < old for old, new in zip(before, after))
    as_one_sided = sum(math.comb(pairs, n) for n in range(max(wins, pairs - wins), pairs + 1))
    old, new = timing(before), timing(after)
    fast, slow = (new, old) if 2 * wins > pairs else (old, new)
    is_large = all(
        a < (1 - _MIN_CHANGE) * b for a, b in ((fast.median, slow.median), (fast.low, slow.low))
    )
    return SpeedChange(old, new, is_large and 2 * as_one_sided / 2**pairs <= _MAX_CHANCE)


def timing(seconds: Sequence[float]) -> Timing:
    median, low, high = (round(1e3 * float(q), 5) for q in np.percentile(seconds, (50, 25, 75)))
    return Timing(median, low, high)


def _warm_up(timer: Timer) -> int:
    """The first runs prepare kernels and fill caches. Gives the number of runs for a sample."""
    fastest = min(timer.sample(1) for _ in range(_WARM_UPS))
    return min(math.ceil(_MIN_SAMPLE_SECONDS / max(fastest, 1e-9)), _MAX_RUNS_IN_SAMPLE)


def _wants_more(done: int, least: int, start: float) -> bool:
    return done < least or (done < _MAX_SAMPLES and time.monotonic() - start < _SECONDS)

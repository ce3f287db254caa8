"""A tensor's statistics, against NumPy's in float64."""

import numpy as np
import pytest

from irlens.runtime.run.statistics import pool, summarize
from support.oracles.openvino import random


def test_statistics_are_numpys():
    for array in (random(100_000) * 3 + 1e4, random(7) * 1e30, np.arange(-5, 200, dtype=np.int64)):
        found, exact = summarize(array), array.astype(np.float64)
        np.testing.assert_allclose([found.mean, found.std], [exact.mean(), exact.std()], rtol=1e-9)
        assert np.abs(np.histogram(exact, 16)[0] - found.histogram).max() <= 2


def test_statistics_of_large_float32_tensors_are_good_to_five_digits():
    noise, outlier = random(300_001), random(200_000)
    outlier[7] = -1e6
    steps = np.arange(100_001, dtype=np.float32) % 33
    for array in (noise, np.maximum(noise, 0), noise * 1e-9 + 2e-9, outlier, steps, noise * 1e30):
        found, exact = summarize(array), array.astype(np.float64)
        assert found.mean == pytest.approx(exact.mean(), abs=1e-6 * exact.std())
        assert found.std == pytest.approx(exact.std(), rel=1e-5, abs=0)
        assert (found.finite, found.zeros) == (array.size, np.count_nonzero(exact == 0))
        assert np.abs(np.histogram(exact, 16)[0] - found.histogram).max() <= 2


def test_pooled_statistics_are_those_of_all_the_values():
    parts = [random(500) + 1e4, random(20, 30, seed=1) * 3 + 1e4, np.float32([np.nan, np.inf])]
    parts += [np.full(7, 1e4, np.float32), np.float32([])]
    pooled = summarize(parts[0])
    for part in parts[1:]:
        pooled = pool(pooled, summarize(part))
    values = np.concatenate([part.ravel() for part in parts]).astype(np.float64)
    finite = values[np.isfinite(values)]
    assert (pooled.size, pooled.nan, pooled.inf) == (values.size, 1, 1)
    assert (pooled.min, pooled.max) == (finite.min(), finite.max())
    np.testing.assert_allclose([pooled.mean, pooled.std], [finite.mean(), finite.std()], rtol=1e-9)
    assert sum(pooled.histogram) == finite.size
    np.testing.assert_allclose(pooled.histogram, np.histogram(finite, 16)[0], atol=15)

"""What counts as a difference in time, on made-up samples."""

import numpy as np

from irlens.runtime.profile.sampling import speed_change


def busy(random, seconds):
    """Thirty samples, of which a third were interrupted for up to five times as long."""
    delays = np.where(random.random(30) < 1 / 3, random.random(30) * 5, 0)
    return list(seconds * (1 + delays + random.normal(0, 0.02, 30)))


def test_noise_is_never_taken_for_a_change():
    random = np.random.default_rng(0)
    assert not any(speed_change(busy(random, 1), busy(random, 1)).is_real for _ in range(1000))


def test_a_clear_change_is_told_in_either_direction():
    slow, fast = [0.010, 0.011] * 10, [0.005, 0.006] * 10
    assert speed_change(slow, fast).describe() == "10.5 ms before and 5.50 ms after: 48% less"
    assert speed_change(fast, slow).describe().endswith("91% more")


def test_a_steady_but_tiny_change_is_within_the_noise():
    assert "within the noise" in speed_change([0.0100] * 30, [0.0099] * 30).describe()

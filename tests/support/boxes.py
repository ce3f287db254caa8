"""Seeded inputs for the detection ops."""

import numpy as np


def uniform(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).random(shape, np.float32)


def random_boxes(*shape, scale=1):
    """Boxes that overlap often, with corners from 0 to `scale`."""
    corners = uniform(*shape, 2) * 0.5
    return np.concatenate([corners, corners + 0.1 + uniform(*shape, 2, seed=1) * 0.4], -1) * scale

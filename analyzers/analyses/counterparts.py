"""Finds the tensor that stands for a layer in a comparison."""

from __future__ import annotations

from collections.abc import Container

from ...model.core.graph import Layer

# A bias, a folded BatchNorm and an activation.
_MAX_FOLLOWERS = 4


def compared_layer(layer: Layer, paired: Container[str | None]) -> Layer | None:
    """The layer itself, or the one that finishes its work, as an Add does a convolution's.

    `paired` has the keys of the layers that have a counterpart.
    """
    for _ in range(_MAX_FOLLOWERS + 1):
        if layer.key in paired:
            return layer
        users = {user for user, _ in layer.consumers()}
        if len(users) != 1:
            break
        (user,) = users
        if any(each and each != layer and not each.is_constant for each in user.producers):
            break
        layer = user
    return None

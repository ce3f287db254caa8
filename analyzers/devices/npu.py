"""The NPU of Core Ultra processors. No list of its ops is published."""

from __future__ import annotations

import math

from ...model.core.dims import Shape, bounds
from ..config.releases import Release
from .profile import Profile, Restriction, inputs, is_open


def _is_unbounded(shape: Shape | None) -> bool:
    return shape is None or any(bounds(dim)[1] == math.inf for dim in shape)


PROFILE = Profile(
    computes_in_f16=True,
    shapes=(
        Restriction(
            inputs(is_open),
            "its shape is {shape}, and the NPU compiler of {release} is reported to take only "
            "static shapes. Give the input fixed dims.",
            "openvinotoolkit/openvino, issues 24619 and 26357",
            is_confirmed=False,
            until=Release(2024, 6),
        ),
        Restriction(
            inputs(_is_unbounded),
            "its shape is {shape}, and the NPU compiler is reported to refuse a dim without an "
            "upper bound. Give the input fixed dims, or bounds such as 1..512.",
            "openvinotoolkit/openvino, issues 32466 and 34617, pull request 34651",
            is_confirmed=False,
        ),
    ),
)

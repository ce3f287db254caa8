"""What devices refuse or get wrong. Each profile is a module of data, with its sources."""

from __future__ import annotations

from ...model.problems import IrlensError
from ...model.text import printable
from . import cpu_legacy, gpu, myriad, ncsdk, npu
from .profile import Profile

PROFILES = {
    "cpu": Profile(),
    "gpu": gpu.PROFILE,
    "npu": npu.PROFILE,
    "myriad": myriad.PROFILE,
    "ncsdk": ncsdk.PROFILE,
    "cpu-legacy": cpu_legacy.PROFILE,
    "gpu-legacy": gpu.LEGACY_PROFILE,
}


def find_profile(device: str) -> Profile:
    profile = PROFILES.get(device.strip().lower())
    if profile is None:
        raise IrlensError(
            f"there is no device called '{printable(device[:40])}'; "
            f"expected one of {', '.join(PROFILES)}"
        )
    return profile

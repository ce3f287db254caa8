"""The one table of how far an output may be off, by the measures of `measures.py`."""

from __future__ import annotations

TOLERANCES = {
    # Another batch size or another fusion changes the order of sums, and with it the last bits.
    "rewrite": 1e-4,
    # Two engines also differ in how they approximate Erf, Exp and the like.
    "f32": 1e-3,
    "f16": 0.02,
    "bf16": 0.05,
    "quantized": 0.15,
}
"""By the coarsest number format between two runs. `rewrite` is for one engine and one format."""


def coarsest(*formats: str) -> str:
    return max(formats, key=TOLERANCES.__getitem__)

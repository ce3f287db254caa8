"""Which ops OpenVINO can convert.

`convertible.txt` names the release, and lists what its TensorFlow frontend has a rule for. It is
printed by `tests/model/formats/tensorflow/measure_convertible.py`, which says how it is measured.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

from ...inference.dialect import Unconvertible
from .signatures import all_signatures

# These have no rule of their own: a whole TF1 loop is converted at once.
_LOOP_PARTS = ("Exit", "NextIteration")
_READING_DATA = ("Decode", "Parse")


def is_convertible(op: str) -> bool:
    return op in _measured()[1]


def explain(op: str, *, is_called: bool) -> Unconvertible:
    """`is_called` says that the op is in a function that the layer calls."""
    subject = f"the op {op} in a function that it calls" if is_called else "this op"
    start = f"OpenVINO {_measured()[0]} has no rule to convert {subject}"
    if "PyFunc" in op:
        return Unconvertible(f"{start}, which runs Python. Write it in TensorFlow's ops.", True)
    if op not in all_signatures():
        advice = "Export the model without it, or load an extension that converts it."
        return Unconvertible(f"{start}, which TensorFlow does not have either. {advice}", True)
    if op.startswith(_READING_DATA):
        advice = "Name its output as the converter's input, and prepare the data in your program."
        return Unconvertible(f"{start}. {advice}", False)
    advice = "Write it in other ops, or load an extension that converts it."
    return Unconvertible(f"{start}. {advice}", False)


@cache
def _measured() -> tuple[str, set[str]]:
    release, *ops = Path(__file__).with_suffix(".txt").read_text("ascii").split()
    return release, {*ops, *_LOOP_PARTS}

"""Ops that run a body: TensorIterator, Loop and If."""

from .bodies import Body, BodyInput, BodyOutput, Slicing, covering, truth_of
from .branches import If
from .loops import Iteration, Loop, TensorIterator

__all__ = [
    "Body",
    "BodyInput",
    "BodyOutput",
    "If",
    "Iteration",
    "Loop",
    "Slicing",
    "TensorIterator",
    "covering",
    "truth_of",
]

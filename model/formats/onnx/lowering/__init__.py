"""ONNX's operators in core ops. An operator that is not here is opaque."""

from . import boundary, control, elementwise, layout, recurrent, reductions, windows
from .call import LOWERINGS

__all__ = [
    "LOWERINGS",
    "boundary",
    "control",
    "elementwise",
    "layout",
    "recurrent",
    "reductions",
    "windows",
]

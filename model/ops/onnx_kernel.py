"""Heavy kernels, borrowed from ONNX Runtime as cached sessions of one node."""

from __future__ import annotations

import time
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.dtypes import Array
from ..problems import IrlensError
from .onnx_wire import ELEMENT_CODES, one_node_model

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_WORTH_A_SESSION = 2**14


class _Stopwatch:
    seconds = 0.0

    def __enter__(self) -> None:
        self.seconds -= time.perf_counter()

    def __exit__(self, *exception: object) -> None:
        self.seconds += time.perf_counter()


SETUP = _Stopwatch()
"""The time spent on imports and on making sessions, which is not a layer's own."""


def run_onnx(
    op_type: str, *inputs: Array | None, outputs: int = 1, **attributes: Any
) -> list[Array]:
    """Runs one ONNX node. None skips an optional input; list attributes must be tuples."""
    dtypes = tuple(None if array is None else array.dtype for array in inputs)
    feeds = {
        f"in{index}": np.asarray(array, order="C")
        for index, array in enumerate(inputs)
        if array is not None
    }
    try:
        with SETUP:
            session = _session(op_type, dtypes, outputs, tuple(sorted(attributes.items())))
        return [np.asarray(result) for result in session.run(None, feeds)]
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
        raise_if_out_of_memory(error)
        raise IrlensError(reason_of(error)) from error


def converted(array: Array, dtype: type[np.floating[Any]]) -> Array:
    """Between float16 and float32, which NumPy does one number at a time, five times slower."""
    if {array.dtype.type, dtype} == {np.float16, np.float32} and array.size > _WORTH_A_SESSION:
        return run_onnx("Cast", array, to=ELEMENT_CODES[dtype.__name__])[0]
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(dtype, copy=False)


def raise_if_out_of_memory(error: Exception) -> None:
    if "bad_alloc" in str(error):
        raise MemoryError from None


def reason_of(error: Exception) -> str:
    return str(error).strip().rpartition("Status Message: ")[2]


@lru_cache(maxsize=512)
def _session(
    op_type: str,
    dtypes: tuple[np.dtype[Any] | None, ...],
    outputs: int,
    attributes: tuple[tuple[str, Any], ...],
) -> InferenceSession:
    inputs = [None if kind is None else (f"in{at}", kind.name) for at, kind in enumerate(dtypes)]
    results = [f"out{index}" for index in range(outputs)]
    return open_session(one_node_model(op_type, inputs, results, dict(attributes)))


def open_session(model: bytes) -> InferenceSession:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    # Hundreds of sessions are alive at once: none may keep memory or threads to itself.
    options.enable_cpu_mem_arena = False
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

"""How large a run may be. Sizes are checked before anything is allocated."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Sequence
from functools import cache

from ..model.core.dims import format_shape
from ..model.core.dtypes import Array, compute_type
from ..model.core.graph import Graph, Node
from ..model.core.tensor import TensorInfo
from ..model.ops.folding import as_outputs
from ..model.problems import IrlensError, Problem, Undecided

MAX_ELEMENTS = 2**32
"""In one tensor. The embedding table of a large language model has half as many."""
MEMORY_SHARE = 0.75
"""How much of the machine's memory a run may take."""
_BYTES_PER_TRIM = 2**29


@cache
def max_memory() -> float:
    """In bytes. A lower `ulimit` counts instead."""
    if sys.platform == "win32":
        from .windows import physical_memory

        return MEMORY_SHARE * physical_memory()
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    share = MEMORY_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([share, *(limit for limit in limits if limit != resource.RLIM_INFINITY)])


class HeapTrimmer:
    """Has glibc give freed memory back to the system now and then.

    It puts arrays of up to 32 MB on its heap. The small tensors that a comparison keeps split the
    holes that weights leave there, and the process would grow by about the size of the model.
    """

    def __init__(self) -> None:
        self._passed = 0

    def count(self, arrays: Sequence[Array]) -> None:
        self._passed += sum(array.nbytes for array in arrays)
        if self._passed > _BYTES_PER_TRIM and sys.platform == "linux":
            import ctypes

            self._passed = 0
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
                trim(0)


def explain_shortage(advice: str = "try a smaller input") -> str:
    return f"needs more memory than the limit of {_gigabytes(max_memory())}; {advice}"


def explain_excess(info: TensorInfo) -> str | None:
    """Why a tensor cannot be made; None if it can, or if its size is open."""
    if math.prod(info.static_shape or ()) > MAX_ELEMENTS:
        limit = f"has more elements than the limit of {MAX_ELEMENTS:,}"
    elif memory_of(info) > max_memory():
        limit = f"needs more memory than the limit of {_gigabytes(max_memory())}"
    else:
        return None
    return f"a tensor of the shape {format_shape(info.shape)} {limit}; check the sizes behind it"


def find_excess(graph: Graph, order: Sequence[int]) -> tuple[int, str] | None:
    """The first layer at which the known shapes pass a limit, and why."""
    last_use = {s.layer: at for at in order for s in graph.sources[at] if s}
    sizes: dict[int, int] = {}
    total = 0
    for at in order:
        lowered = graph.lowered[at]
        if lowered.problem:
            break
        inner = (value.info for node in lowered.nodes[:-1] for value in node.outputs)
        if reason := next(filter(None, map(explain_excess, (*inner, *lowered.outputs))), None):
            return at, reason
        sizes[at] = sum(map(memory_of, lowered.outputs))
        # A layer that only renames its input shares the memory.
        if total + sizes[at] > max_memory() and not _is_view(graph, at):
            return at, f"with the tensors that are still needed, it {explain_shortage()}"
        dead = {s.layer for s in graph.sources[at] if s and last_use[s.layer] == at}
        total += sizes[at] - sum(sizes.get(each, 0) for each in dead)
    return None


def check_open_sizes(node: Node, inputs: Sequence[Array]) -> None:
    """For a node whose size only its inputs tell."""
    if not inputs or all(v.info.static_shape is not None for v in node.outputs):
        return
    try:
        infos = as_outputs(node.op.infer(*map(TensorInfo.of, inputs)))
    except (Problem, Undecided):
        return
    if reason := next(filter(None, map(explain_excess, infos)), None):
        raise IrlensError(reason)


def _is_view(graph: Graph, at: int) -> bool:
    names = [node.op.name for node in graph.lowered[at].nodes]
    return names in (["Convert"], ["Reshape"], ["Transpose"], ["Result"])


def memory_of(info: TensorInfo) -> int:
    return math.prod(info.static_shape or ()) * compute_type(info.dtype or "f32").itemsize


def _gigabytes(size: float) -> str:
    return f"{size / 2**30:.1f} GB"

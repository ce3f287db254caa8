"""What Windows needs in the place of resource limits and signals."""

from __future__ import annotations

import ctypes
import sys
from ctypes import c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache
from typing import Any

_EXTENDED_LIMITS = 9
_LIMIT_PROCESS_MEMORY = 0x100
_KILL_ON_JOB_CLOSE = 0x2000
_RIGHTS_TO_JOIN_JOB = 0x101
_NO_CRASH_DIALOG = 0x3


class _MemoryStatus(ctypes.Structure):
    _fields_ = (
        ("length", c_uint32),
        ("load", c_uint32),
        ("total_physical", c_uint64),
        ("other_sizes", c_uint64 * 6),
    )


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("time_limits", c_int64 * 2),
        ("flags", c_uint32),
        ("working_set", c_size_t * 2),
        ("process_count", c_uint32),
        ("affinity", c_size_t),
        ("scheduling", c_uint32 * 2),
        ("io_counters", c_uint64 * 6),
        ("process_memory", c_size_t),
        ("other_memory", c_size_t * 3),
    )


def physical_memory() -> int:
    status = _MemoryStatus(length=ctypes.sizeof(_MemoryStatus))
    _kernel().GlobalMemoryStatusEx(ctypes.byref(status))
    return status.total_physical


def confine(memory: int) -> None:
    """Limits this process's memory, and lets it crash without a dialog that waits for a click."""
    kernel = _kernel()
    kernel.SetErrorMode(_NO_CRASH_DIALOG)
    job = _job(_LIMIT_PROCESS_MEMORY, memory)
    kernel.AssignProcessToJobObject(job, c_void_p(kernel.GetCurrentProcess()))


def end_with_this_process(pid: int) -> None:
    """Windows closes the job when this process ends in any way, and kills those in it."""
    kernel = _kernel()
    child = c_void_p(kernel.OpenProcess(_RIGHTS_TO_JOIN_JOB, False, pid))
    kernel.AssignProcessToJobObject(_job(_KILL_ON_JOB_CLOSE), child)
    kernel.CloseHandle(child)


@cache
def _job(flags: int, memory: int = 0) -> c_void_p:
    job, limits = c_void_p(_kernel().CreateJobObjectW(None, None)), _JobLimits()
    limits.flags, limits.process_memory = flags, memory
    size = ctypes.sizeof(limits)
    _kernel().SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), size)
    return job


@cache
def _kernel() -> Any:
    if sys.platform != "win32":
        raise NotImplementedError
    kernel = ctypes.WinDLL("kernel32")
    for function in (kernel.CreateJobObjectW, kernel.GetCurrentProcess, kernel.OpenProcess):
        function.restype = c_void_p
    return kernel

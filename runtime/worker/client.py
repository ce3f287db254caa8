"""Starts and calls the worker, so that a crash or a lack of memory spares its parent."""

from __future__ import annotations

import io
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, Self

from ...model.problems import IrlensError
from .protocol import Answer, Progress, Refusal, Request, receive, send

OnProgress = Callable[[Progress], None]

_KILL_SECONDS = 5
_RUNNING: dict[subprocess.Popen[bytes], tempfile.TemporaryDirectory[str] | None] = {}
"""Each process, with the folder of its temporary files: once killed, it cannot remove them."""


class Worker:
    """Does one job at a time. The process starts when it is needed, and again after it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._requests: IO[bytes]
        self._answers: Iterator[Any]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            # -P keeps the current folder, which may hold anything, off the module path.
            command = [sys.executable, "-P", "-m", f"{__package__}.main"]
            # BLAS threads spin for one another, which is several times slower on a busy machine.
            environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
            folder = None
            # Most jobs need no temporary file, and work where none can be made.
            with suppress(OSError):
                folder = tempfile.TemporaryDirectory(prefix="irlens-", ignore_cleanup_errors=True)
                environment["TMPDIR"] = folder.name
            process = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
            )
            self._process = process
            _RUNNING[process] = folder
            assert isinstance(process.stdin, io.RawIOBase) and process.stdout is not None
            self._requests = io.BufferedWriter(process.stdin)
            self._answers = receive(process.stdout)
        return self._process

    def stop(self) -> None:
        """Also cancels the job, from any thread."""
        if (process := self._process) is not None:
            _stop(process)

    def call(self, request: Request[Answer], on_progress: OnProgress | None = None) -> Answer:
        process = self.start()
        with suppress(OSError):
            send(self._requests, request)
            for answer in self._answers:
                if isinstance(answer, Refusal):
                    raise IrlensError(answer.message)
                if not isinstance(answer, Progress):
                    return answer
                if on_progress:
                    on_progress(answer)
        raise IrlensError(_explain_death(process.wait()))


def stop_all() -> None:
    for process in list(_RUNNING):
        _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    # Without a timeout, a signal handler would wait for ever on a `wait` that it interrupted.
    with suppress(subprocess.TimeoutExpired):
        process.wait(_KILL_SECONDS)
    if folder := _RUNNING.pop(process, None):
        folder.cleanup()


def _explain_death(status: int) -> str:
    name = signal.Signals(-status).name if status < 0 else f"exit status {status}"
    if name == "SIGKILL":
        cause = "was killed, most likely for lack of memory; try a smaller input"
    else:
        cause = f"crashed ({name}); run again"
    return f"the process that runs models {cause}"

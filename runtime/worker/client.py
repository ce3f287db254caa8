"""Starts and calls the worker, so that a crash or a lack of memory spares its parent."""

from __future__ import annotations

import io
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import IO, Any, Self

from ...model.problems import IrlensError
from .. import windows
from .protocol import Answer, Progress, Refusal, Request, receive, send

OnProgress = Callable[[Progress], None]

_KILL_SECONDS = 5
_FIRST_WINDOWS_EXCEPTION = 0x80000000
_RUNNING: dict[subprocess.Popen[bytes], tempfile.TemporaryDirectory[str] | None] = {}
"""Each process, with the folder of its temporary files: once killed, it cannot remove them."""
_PROGRAMS: set[subprocess.Popen[bytes]] = set()
_MAX_OUTPUT_BYTES = 4096


class WorkerCrash(IrlensError):
    """The process died by itself, and not for lack of memory."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the process that runs models crashed ({cause}); run again")
        self.cause = cause


class WorkerStopped(IrlensError):
    """The job was cancelled."""


class WorkerTimeout(IrlensError):
    """The job took longer than its `Request.timeout`."""


class Worker:
    """Does one job at a time. The process starts when it is needed, and again after it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped: subprocess.Popen[bytes] | None = None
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
            if sys.platform == "win32":
                windows.end_with_this_process(process.pid)
            assert isinstance(process.stdin, io.RawIOBase) and process.stdout is not None
            self._requests = io.BufferedWriter(process.stdin)
            self._answers = receive(process.stdout)
        return self._process

    def stop(self) -> None:
        """Also cancels the job, from any thread."""
        if (process := self._process) is not None:
            self._stopped = process
            _stop(process)

    def call(self, request: Request[Answer], on_progress: OnProgress | None = None) -> Answer:
        process = self.start()
        with _Deadline(process, request.timeout) as deadline, suppress(OSError):
            send(self._requests, request)
            for answer in self._answers:
                if isinstance(answer, Refusal):
                    raise IrlensError(answer.message)
                if not isinstance(answer, Progress):
                    return answer
                deadline.start()
                if on_progress:
                    on_progress(answer)
        status = process.wait()
        if process is self._stopped:
            raise WorkerStopped("the process that runs models was stopped")
        if deadline.has_passed:
            raise WorkerTimeout(f"the job did not end within {request.timeout:.0f} s")
        raise _explain_death(status)


class _Deadline:
    """Kills a process some seconds after `start`, unless the `with` block has been left."""

    def __init__(self, process: subprocess.Popen[bytes], seconds: float | None) -> None:
        self.has_passed = False
        self._process = process
        self._timer = None if seconds is None else threading.Timer(seconds, self._expire)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._timer:
            self._timer.cancel()

    def start(self) -> None:
        if self._timer and self._timer.ident is None:
            self._timer.start()

    def _expire(self) -> None:
        self.has_passed = True
        self._process.kill()


def run_program(
    command: str | Sequence[str], timeout: float | None = None
) -> tuple[int | None, str]:
    """Its exit status, or None after `timeout`, and the end of its output. Text goes to a shell.

    It has a session of its own, so Ctrl-C reaches only this process, which then ends it. Its death
    by that signal could otherwise be taken for a failure of its own.
    """
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        _PROGRAMS.add(process)
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            _stop_program(process)
        output.seek(max(output.seek(0, os.SEEK_END) - _MAX_OUTPUT_BYTES, 0))
        return status, output.read().decode(errors="replace")


def _stop_program(process: subprocess.Popen[bytes]) -> None:
    """With all that it has started."""
    _PROGRAMS.discard(process)
    if process.returncode is not None:
        return
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    _stop(process)


def stop_all() -> None:
    for program in list(_PROGRAMS):
        _stop_program(program)
    for process in list(_RUNNING):
        _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    # Without a timeout, a signal handler would wait for ever on a `wait` that it interrupted.
    with suppress(subprocess.TimeoutExpired):
        process.wait(_KILL_SECONDS)
    if folder := _RUNNING.pop(process, None):
        folder.cleanup()


def _explain_death(status: int) -> IrlensError:
    name = signal.Signals(-status).name if status < 0 else f"exit status {status}"
    if status >= _FIRST_WINDOWS_EXCEPTION:
        name = f"exception 0x{status:X}"
    if name != "SIGKILL":
        return WorkerCrash(name)
    return IrlensError(
        "the process that runs models was killed, most likely for lack of memory; "
        "try a smaller input"
    )

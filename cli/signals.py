"""Leaves no temporary file when the process is told to end. Ctrl-C unwinds, and needs no help."""

from __future__ import annotations

import signal

from ..model.files.staging import discard_all
from ..runtime.worker.client import stop_all


def clean_up_on_termination() -> None:
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        # One that is ignored, as under nohup, stays so.
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _terminate)


def _terminate(number: int, frame: object) -> None:
    """An exception would not do: the server then waits for its thread that reads stdin."""
    try:
        # First, or a worker could still add to a folder that is being removed.
        stop_all()
        discard_all()
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

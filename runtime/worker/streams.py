"""Keeps a protocol's pipes out of the reach of libraries."""

from __future__ import annotations

import os
from pathlib import Path

_STDIN = 0


def take_stdin() -> int:
    """A new descriptor for what was stdin, which is then empty.

    On Windows, whatever asks about a pipe waits while another thread reads it. Some libraries,
    such as SciPy's, ask about stdin as they load, and would wait for the next message for ever.
    """
    taken = os.dup(_STDIN)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), _STDIN)
    return taken

"""The text files of a reproducer. Whatever a model or a user wrote enters a script by `repr`."""

from __future__ import annotations

import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from string import Template

from ...model.text import printable
from .messages import EXPECTED_FILE, INPUTS_FILE

SCRIPT_FILE, README_FILE = "reproduce.py", "README.txt"
PRIVACY = "holds weights of the model and values computed from its input"

_PURPOSES = {
    INPUTS_FILE: "What the model is given, by input name.",
    EXPECTED_FILE: "What it should give, by output name, according to $origin.",
    SCRIPT_FILE: "Exits with 1 while the fault is there, 0 once it is gone, 2 if it cannot tell.",
}


def command_line(command: str, model: Path, inputs: Path) -> str:
    """A path is quoted for the shell, unless the user has put quotes around its place."""

    def fill(match: re.Match[str]) -> str:
        path = str(inputs if match[2] else model)
        quoted = subprocess.list2cmdline([path]) if sys.platform == "win32" else shlex.quote(path)
        return match[1] + (path if match[1] else quoted)

    return re.sub(r"""(['"]?)\{(inputs)?\}""", fill, command)


def engine_script(
    model: str, engine: str, limits: Mapping[str, tuple[int, float]], timeout: float, *, runs: bool
) -> str:
    values = {"model": model, "runs": runs, "limits": dict(limits), "timeout": round(timeout, 1)}
    return _template("engine").substitute({k: repr(v) for k, v in values.items()}, engine=engine)


def command_script(model: str, command: str, folder: Path, timeout: float | None) -> str:
    values = {"model": model, "command": command, "folder": str(folder), "timeout": timeout}
    return _template("command").substitute({name: repr(value) for name, value in values.items()})


def readme(fault: str, files: Sequence[str], origin: str, versions: Sequence[str]) -> str:
    """The first of the `files` is the model."""
    width = max(map(len, files)) + 2
    known = {files[0]: "The model.", **_PURPOSES}
    purposes = (known.get(name, "Its weights.").replace("$origin", origin) for name in files)
    lines = [
        printable(fault),
        "",
        f"To see it, run: python {SCRIPT_FILE}",
        "",
        *(f"{name:{width}}{printable(purpose)}" for name, purpose in zip(files, purposes)),
        "",
        *versions,
        f"Python {platform.python_version()}, NumPy {version('numpy')}",
        f"{platform.platform()}, {_processor()}",
        f"Reduced by irlens {version('irlens')}",
        "",
        f"This folder {PRIVACY}.",
    ]
    return "\n".join(lines) + "\n"


def _template(name: str) -> Template:
    return Template(Path(__file__).with_name(f"{name}_script.txt").read_text("utf-8"))


def _processor() -> str:
    """Engines choose their kernels by it."""
    listing = Path("/proc/cpuinfo")
    named = listing.is_file() and re.search(r"model name\s*: (.+)", listing.read_text())
    return named[1] if named else platform.processor() or platform.machine()

"""`python -m benchmarks [PART...]` prints a Markdown table."""

from __future__ import annotations

import importlib
import os
import sys
import tempfile
from pathlib import Path

from .report import HEADER

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
print(HEADER)
for name in sys.argv[1:] or ("editing", "checking", "runs", "fixing", "language"):
    with tempfile.TemporaryDirectory() as folder:
        for row in importlib.import_module(f".{name}", __package__).measure(Path(folder)):
            print(row, flush=True)

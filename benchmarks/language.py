"""Decoding with every layer's statistics, and the memory of comparing a large decoder.

`python -m benchmarks.language MODEL PROMPT` is the peer: OpenVINO decodes, and prints the tokens.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import openvino as ov
import tokenizers

from .client import megabytes
from .decoders import FOUR_GIGABYTES, SMOLLM2, save_decoder
from .report import Row

_STEPS, _ROUNDS = 16, 5
_PROMPT = "11 22 33 44 55 66 77 88"
_IRLENS = (sys.executable, "-m", "irlens.cli")
_MAX_MEGABYTES = 1500
_EXACT = {
    "INFERENCE_PRECISION_HINT": "f32",
    "KV_CACHE_PRECISION": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
}


def measure(folder: Path) -> Iterator[Row]:
    """`IRLENS_DECODER` may name a real stateful IR, with its tokenizer, to be timed instead."""
    real = os.environ.get("IRLENS_DECODER")
    yield from _decoding(Path(real) if real else save_decoder(folder / "small.xml", SMOLLM2))
    yield _comparing(save_decoder(folder / "large.xml", FOUR_GIGABYTES))


def _decoding(path: Path) -> Iterator[Row]:
    flags = ("--prompt", _PROMPT, "--steps", str(_STEPS), "--format", "json")
    times = list[tuple[float, float, float]]()
    for _ in range(_ROUNDS):
        answer, ours = _timed(*_IRLENS, "run", path, *flags)
        (tokens, decoding), theirs = _timed(sys.executable, "-m", __spec__.name, path, _PROMPT)
        assert answer["generated"]["tokens"] == tokens
        times.append((ours, theirs, decoding))
    ours, theirs, decoding = map(median, zip(*times))
    work = f"{_STEPS} tokens of {path.name} with every layer's statistics"
    yield Row(f"{work}, to reading, compiling and decoding", ours, decoding, "s", 3)
    yield Row("The same, to the peer's whole process", ours, theirs, "s", 3)


def _timed(*command: str | Path) -> tuple[Any, float]:
    started = time.perf_counter()
    output = subprocess.check_output(command)
    seconds = time.perf_counter() - started
    return json.loads(output), seconds


def _comparing(path: Path) -> Row:
    """The candidate's last normalization lacks its root, so that a fault is traced too."""
    weights, changed = path.with_suffix(".bin"), path.with_name("changed.xml")
    before, _, after = path.read_text().rpartition('type="Sqrt"')
    changed.write_text(f'{before}type="Abs"{after}')
    changed.with_suffix(".bin").hardlink_to(weights)
    command = (*_IRLENS, "compare", path, changed, "--prompt", _PROMPT, "--steps", "2")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        peaks: dict[int, float] = {}
        while process.poll() is None:
            peaks |= _peaks(process.pid)
            time.sleep(0.1)
    assert process.returncode == 1
    size = weights.stat().st_size / 2**20
    work = "Peak memory of comparing a decoder, to its weights"
    return Row(work, sum(peaks.values()), size, "MB", round(_MAX_MEGABYTES / size, 2))


def _peaks(pid: int) -> dict[int, float]:
    """Of a process and its children, as long as they live."""
    try:
        tasks = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(child) for task in tasks for child in task.read_text().split()]
        return {each: megabytes(each) for each in (pid, *children)}
    except (OSError, IndexError):
        return {}


def _decode(path: Path, prompt: str) -> tuple[list[int], float]:
    """The tokens, and the seconds that reading, compiling and decoding took."""
    text = tokenizers.Tokenizer.from_file(str(path.with_name("tokenizer.json"))).encode(prompt).ids
    started, new, tokens = time.perf_counter(), text, list[int]()
    request = ov.Core().compile_model(path, "CPU", _EXACT).create_infer_request()
    for _ in range(_STEPS):
        length = len(text) + len(tokens)
        positions, beams = np.arange(length - len(new), length)[None], np.zeros(1, np.int32)
        (logits,) = request.infer(
            [np.array([new]), np.ones((1, length), np.int64), positions, beams]
        ).values()
        tokens += (new := [int(logits[0, -1].argmax())])
    return tokens, time.perf_counter() - started


if __name__ == "__main__":
    print(json.dumps(_decode(Path(sys.argv[1]), sys.argv[2])))

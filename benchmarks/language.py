"""Decoding with every layer's statistics, and the memory of comparing a large decoder.

`python -m benchmarks.language SIDE MODEL` decodes with `irlens` or `openvino`, and prints the
tokens and the seconds that it took.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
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
    side, times = (sys.executable, "-m", __spec__.name), list[tuple[float, ...]]()
    for _ in range(_ROUNDS):
        (tokens, ours), _ = _timed(*side, "irlens", path)
        (expected, theirs), their_process = _timed(*side, "openvino", path)
        answer, our_process = _timed(*_IRLENS, "run", path, *flags)
        assert tokens == answer["generated"]["tokens"] == expected
        times.append((ours, theirs, our_process, their_process))
    ours, theirs, our_process, their_process = map(median, zip(*times))
    yield Row(f"Reading {path.name}, and {_STEPS} tokens with statistics", ours, theirs, "s", 3)
    yield Row("The same as whole processes", our_process, their_process, "s", 3)


def _timed(*command: str | Path) -> tuple[Any, float]:
    started = time.perf_counter()
    output = subprocess.check_output(command, env={"OPENBLAS_NUM_THREADS": "1", **os.environ})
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


def _decode_in_irlens(path: Path) -> tuple[Sequence[int], float]:
    """As the worker does it. Its imports would slow the peer's process, so they are made here."""
    from irlens.runtime.options import RunOptions
    from irlens.runtime.run.job import run
    from irlens.runtime.worker.main import tune_collector
    from irlens.runtime.worker.protocol import ModelSource, RunRequest

    tune_collector()
    started, options = time.perf_counter(), RunOptions(prompts=[_PROMPT], steps=_STEPS)
    result = run(RunRequest(ModelSource(str(path), path.read_text()), options), lambda *_: None)
    return result.generated[0].tokens, time.perf_counter() - started


def _decode_in_openvino(path: Path) -> tuple[list[int], float]:
    """The tokens, and the seconds that reading, compiling and decoding took."""
    text = tokenizers.Tokenizer.from_file(str(path.with_name("tokenizer.json"))).encode(_PROMPT).ids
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
    decode = {"irlens": _decode_in_irlens, "openvino": _decode_in_openvino}[sys.argv[1]]
    print(json.dumps(decode(Path(sys.argv[2]))))

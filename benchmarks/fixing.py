"""`irlens fix --batch dynamic`: its time on a large IR, and its memory on a large ONNX file."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import openvino as ov
from onnx import helper, numpy_helper

from .client import megabytes
from .editing import LAYERS, milliseconds
from .report import Row
from .transformer import save_transformer

_WIDTH, _MATRICES = 2048, 24


def measure(folder: Path) -> Iterator[Row]:
    path, core = save_transformer(folder / "pinned.xml", LAYERS, (1, 16)), ov.Core()
    reading = min(milliseconds(lambda: core.read_model(path)) for _ in range(3))
    took = milliseconds(lambda: _fix(path))
    yield Row("The batch of 18,000 layers, against read_model", took, reading, "ms", 20)
    hint = {"INFERENCE_PRECISION_HINT": "f32"}
    compiling = sum(
        milliseconds(lambda each=each: core.compile_model(each, "CPU", hint))
        for each in (path, path.with_stem("fixed"))
    )
    yield Row("... against compiling it before and after", took, compiling, "ms", 2)

    path = _save_dense(folder / "dense.onnx")
    yield Row(
        "Memory for the batch of an ONNX file", _fix(path), path.stat().st_size / 2**20, "MB", 3
    )


def _fix(path: Path) -> float:
    """The sum of the peak memories of the command and its worker."""
    arguments = ["fix", path, "--batch", "dynamic", "-o", path.with_stem("fixed")]
    command, peak = [sys.executable, "-m", "irlens.cli", *arguments], 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):
                workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
                peak = max(peak, sum(map(megabytes, [process.pid, *map(int, workers.split())])))
            time.sleep(0.05)
    assert process.returncode == 0
    return peak


def _save_dense(path: Path) -> Path:
    random = np.random.default_rng(0)
    stored = [numpy_helper.from_array(np.array([1, _WIDTH], np.int64), "target")]
    nodes = [helper.make_node("Reshape", ["x", "target"], ["t0"])]
    for at in range(_MATRICES):
        matrix = random.standard_normal((_WIDTH, _WIDTH), np.float32) / _WIDTH**0.5
        stored.append(numpy_helper.from_array(matrix, f"w{at}"))
        nodes.append(helper.make_node("MatMul", [f"t{at}", f"w{at}"], [f"t{at + 1}"]))
    given = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 2, _WIDTH // 2])
    result = helper.make_tensor_value_info(f"t{_MATRICES}", onnx.TensorProto.FLOAT, [1, _WIDTH])
    graph = helper.make_graph(nodes, "dense", [given], [result], stored)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return path

"""`irlens check` as a whole process: on a small model, and on one with huge weights."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import onnx
import onnx.parser

from .editing import milliseconds
from .report import Row

_EXAMPLE = Path(__file__).parents[1] / "examples/healthy.xml"
_CHECK = [str(Path(sys.executable).with_name("irlens")), "check"]
_WIDTH, _MATRICES = 8192, 32
# Linux counts the memory of a large parent towards its child, so a small one goes between.
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
_READ = "import openvino, sys; openvino.Core().read_model(sys.argv[1])"
_SMALL_ONNX = """
    <ir_version: 9, opset_import: ["": 17]>
    small (float[N,4] x) => (float[N,4] y) { active = Relu(x)  y = Softmax(active) }
"""


def measure(folder: Path) -> Iterator[Row]:
    # Both sides get their bytecode cached, as an installation has it.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    run = partial(subprocess.run, check=True, capture_output=True, env=environment)
    onnx.save(onnx.parser.parse_model(_SMALL_ONNX), small_onnx := folder / "small.onnx")
    for kind, path in (("IR", _EXAMPLE), ("ONNX model", small_onnx)):
        commands = [[*_CHECK, path], [sys.executable, "-c", _READ, path]]
        times = [[milliseconds(partial(run, command)) for command in commands] for _ in range(15)]
        ours, peer = map(median, zip(*times))
        yield Row(f"`irlens check` on a small {kind}, whole process", ours, peer, "ms", 1)
    output = run([sys.executable, "-c", _PEAK, *_CHECK, _save_heavy(folder)]).stdout
    assert b"no findings" in output
    yield Row(
        "`check` with 8 GB of weights, to a limit", int(output.split()[-1]) / 1024, 500, "MB", 1
    )


def _save_heavy(folder: Path) -> Path:
    """A chain of MatMuls. The weights are a sparse file, which takes no room on the disk."""

    def port(number: int, rows: int) -> str:
        return f'<port id="{number}" precision="FP32"><dim>{rows}</dim><dim>{_WIDTH}</dim></port>'

    def layer(number: int, kind: str, data: str, inputs: str, output: str) -> str:
        head = f'<layer id="{number}" name="layer{number}" type="{kind}" version="opset1">'
        return f"{head}<data {data}/><input>{inputs}</input><output>{output}</output></layer>"

    def edge(start: int, end: int, port: int) -> str:
        return f'<edge from-layer="{start}" from-port="2" to-layer="{end}" to-port="{port}"/>'

    size, last = 4 * _WIDTH**2, 2 * _MATRICES
    layers = [layer(0, "Parameter", f'shape="1,{_WIDTH}" element_type="f32"', "", port(2, 1))]
    edges = [edge(last, last + 1, 0)]
    for number in range(1, last, 2):
        place = f'offset="{number // 2 * size}" size="{size}"'
        stored = f'element_type="f32" shape="{_WIDTH},{_WIDTH}" {place}'
        flags = 'transpose_a="false" transpose_b="false"'
        layers.append(layer(number, "Const", stored, "", port(2, _WIDTH)))
        layers.append(layer(number + 1, "MatMul", flags, port(0, 1) + port(1, _WIDTH), port(2, 1)))
        edges += [edge(number - 1, number + 1, 0), edge(number, number + 1, 1)]
    layers.append(layer(last + 1, "Result", "", port(0, 1), ""))
    path = folder / "heavy.xml"
    body = f"<layers>{''.join(layers)}</layers><edges>{''.join(edges)}</edges>"
    path.write_text(f'<net name="heavy" version="11">{body}</net>')
    with path.with_suffix(".bin").open("wb") as weights:
        weights.truncate(_MATRICES * size)
    return path

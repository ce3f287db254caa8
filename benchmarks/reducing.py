"""`python -m benchmarks.reducing MODEL.onnx` sets `irlens reduce` beside `polygraphy debug reduce`.

Polygraphy is no dependency of irlens: install it, with onnx-graphsurgeon, onnxruntime and colored,
in an environment of its own, and put its `bin` at the end of `PATH`.
"""

from __future__ import annotations

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx

from .report import HEADER, Row

# Both tools call this, and it counts its calls. A model fails while it has all the odd nodes.
_CHECK = """\
import sys
with open(sys.argv[2], "a") as calls:
    calls.write(".")
with open(sys.argv[1], "rb") as file:
    model = file.read()
sys.exit(all(b'"' + bytes([len(op)]) + op.encode() in model for op in sys.argv[3:]))
"""
_CASES = (
    ("One odd node, a fifth of the way in", 0.2, ("Asinh",)),
    ("One odd node, four fifths of the way in", 0.8, ("Asinh",)),
    ("Two odd nodes in a row, half way in", 0.5, ("Asinh", "Softsign")),
)


def measure(source: Path, folder: Path) -> Iterator[Row]:
    (check := folder / "check.py").write_text(_CHECK)
    for number, (case, depth, ops) in enumerate(_CASES):
        onnx.save(_with_odd_nodes(source, depth, ops), path := folder / "odd.onnx")
        ours, theirs = folder / f"irlens{number}", folder / f"polygraphy{number}.onnx"
        counts = [folder / f"{name}{number}.calls" for name in ("irlens", "polygraphy")]
        start = [sys.executable, "-S", str(check)]
        test = f"{shlex.join(start)} {{}} {shlex.join([str(counts[0]), *ops])}"
        commands = (
            [sys.executable, "-m", "irlens.cli", "reduce", path, "-o", ours, "--test", test],
            [
                *("polygraphy", "debug", "reduce", path, "-o", theirs, "--mode=bisect"),
                *("--check", *start, "polygraphy_debug.onnx", counts[1], *ops),
            ],
        )
        for command in commands:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        results = ours / "model.onnx", theirs
        graphs = [onnx.load(each).graph for each in results]
        assert all(set(ops) <= {node.op_type for node in graph.node} for graph in graphs)
        for work, unit, (own, peer) in (
            (case, "trials", [len(each.read_text()) for each in counts]),
            ("... what is left", "nodes", [len(graph.node) for graph in graphs]),
            ("... its size", "bytes", [each.stat().st_size for each in results]),
        ):
            yield Row(work, own, peer, unit, 1)


def _with_odd_nodes(source: Path, depth: float, ops: Sequence[str]) -> onnx.ModelProto:
    """They follow the matrix product or convolution at that depth."""
    model = onnx.load(source)
    nodes = model.graph.node
    products = [at for at, node in enumerate(nodes) if node.op_type in ("MatMul", "Gemm", "Conv")]
    at = products[int(depth * len(products))]
    for op in reversed(ops):
        tensor, nodes[at].output[0] = nodes[at].output[0], f"before_{op}"
        nodes.insert(at + 1, onnx.helper.make_node(op, [f"before_{op}"], [tensor], f"odd_{op}"))
    return model


if __name__ == "__main__":
    print(HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        for row in measure(Path(sys.argv[1]), Path(scratch)):
            print(row, flush=True)

"""Writes the models of the VS Code tests into the folder that it is given."""

import os
import shutil
import sys
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import numpy as np
import onnx
import openvino as ov
from onnx import numpy_helper, parser
from openvino import opset13 as ops

from support.networks.language import save_decoder
from support.networks.modules import TWO_BLOCKERS, modular_transformer

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SIDE = 64
BLOCKS = 1250

DETECTOR = f"""
<ir_version: 10, opset_import: ["": 17]>
detector (float[1,3,{SIDE},{SIDE}] image) => (float[1,12] scores) {{
    [edges] edges = Conv <pads = [1,1,1,1]> (image, filters)
    [positive] positive = Relu (edges)
    [shifted] shifted = Add (edges, bias)
    [root] root = Sqrt (shifted)
    [merged] merged = Add (positive, root)
    [pool] pool = GlobalAveragePool (merged)
    [scores] scores = Flatten (pool)
}}
"""


def picture():
    """A disc, a ring and a square, one in each colour."""
    y, x = np.mgrid[:SIDE, :SIDE] / SIDE
    disc = 0.24 - np.hypot(x - 0.32, y - 0.34)
    ring = 0.06 - abs(np.hypot(x - 0.64, y - 0.6) - 0.22)
    square = 0.15 - np.maximum(abs(x - 0.28), abs(y - 0.74))
    return (40 * np.stack([disc, ring, square])).clip(0, 1)[None].astype(np.float32)


def write_detectors(folder):
    """An ONNX model with NaN in some channels, and its conversion with red and blue swapped."""
    filters = np.random.default_rng(3).normal(0, 0.3, (12, 3, 3, 3)).astype(np.float32)
    bias = np.full((1, 12, 1, 1), 4, np.float32)
    bias[0, 5] = 0.3

    def save(name, filters):
        model = parser.parse_model(DETECTOR)
        weights = {"filters": filters, "bias": bias}
        model.graph.initializer.extend(numpy_helper.from_array(a, n) for n, a in weights.items())
        onnx.save(model, folder / name)
        return folder / name

    save("detector.onnx", filters)
    swapped = save("swapped.onnx", filters[:, ::-1])
    ov.serialize(ov.Core().read_model(swapped), folder / "detector.xml", folder / "detector.bin")
    swapped.unlink()
    np.save(folder / "circles.npy", picture())


def write_deep(folder):
    """5,002 layers, a constant for every block, and enough work to be cancelled."""
    x = start = ops.parameter([1, 2048, 256], np.float32, name="x")
    weights = np.eye(256, dtype=np.float32)
    for block in range(BLOCKS):
        y = ops.matmul(x, ops.constant(weights), False, False, name=f"block{block}/dense")
        y = ops.add(x, ops.relu(y, name=f"block{block}/relu"), name=f"block{block}/add")
        x = ops.tanh(y, name=f"block{block}/tanh")
    ov.serialize(ov.Model([x], [start]), folder / "deep.xml", folder / "deep.bin")


def main(folder):
    for name in ("misspelt-type", "pinned-batch", "wrong-stride", "legacy-flatten"):
        for file in EXAMPLES.glob(f"{name}.*"):
            shutil.copy(file, folder)
    markup = 'name="&lt;script&gt;&lt;img src=x&gt;"'
    text = (EXAMPLES / "healthy.xml").read_text()
    (folder / "markup.xml").write_text(text.replace('name="conv1"', markup))
    shutil.copy(EXAMPLES / "healthy.bin", folder / "markup.bin")
    (folder / "pom.xml").write_text("<project>\n  <net></net>\n</project>\n")
    (folder / "empty.pb").touch()
    write_detectors(folder)
    write_deep(folder)
    modular_transformer(folder / "transformer.xml", 12, overflowing=7)
    onnx.save(parser.parse_model(TWO_BLOCKERS), folder / "blockers.onnx")
    save_decoder(folder, "stateful", "decoder")
    if exports := os.environ.get("IRLENS_EXPORTS"):
        (own := folder / "real").mkdir()
        for name in ("openvino_model.xml", "openvino_model.bin", "tokenizer.json"):
            shutil.copy(
                Path(exports, "smollm", name), own / name.replace("openvino_model", "smollm2")
            )
        (own / "irlens.toml").write_text('prompt = "The capital of France is"\n')


if __name__ == "__main__":
    main(Path(sys.argv[1]))

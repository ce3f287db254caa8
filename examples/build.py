"""Writes the example models: `python examples/build.py`. Their weights are seeded noise."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import numpy as np
import openvino as ov
from openvino import opset13 as ops

FOLDER = Path(__file__).resolve().parent


def noise(*shape: int) -> Any:
    return np.random.default_rng(shape).normal(0, 0.2, shape).astype(np.float32)


def classifier(target: list[int]) -> ov.Model:
    def weights(name: str, *shape: int) -> Any:
        return ops.constant(noise(*shape), name=f"{name}/weights")

    def convolution(name: str, x: Any, channels: int) -> Any:
        filters = weights(name, channels, x.shape[1], 3, 3)
        x = ops.convolution(x, filters, [2, 2], [1, 1], [1, 1], [1, 1], name=name)
        return ops.relu(x, name=f"{name}/relu")

    image = ops.parameter([1, 3, 16, 16], np.float32, name="image")
    x = convolution("conv2", convolution("conv1", image, 4), 8)
    x = ops.reshape(x, ops.constant(target, name="flatten/shape"), True, name="flatten")
    x = ops.matmul(x, weights("dense", 5, 128), False, True, name="dense")
    x = ops.softmax(x, 1, name="scores")
    x.output(0).set_names({"scores"})
    return ov.Model([ops.result(x, name="scores/result")], [image], "classifier")


def save(name: str, model: ov.Model, *typo: str) -> None:
    """`typo` is a piece of the text and what it is mistyped as."""
    path = FOLDER / f"{name}.xml"
    ov.serialize(model, path, path.with_suffix(".bin"))
    if typo:
        path.write_text(path.read_text().replace(typo[0], typo[1], 1))


def save_legacy(name: str) -> None:
    """A chain of layers in IR v5, as the converter of 2019 wrote a TensorFlow model."""
    window = {"kernel": "3,3", "strides": "2,2", "pads_begin": "1,1", "pads_end": "1,1"}
    chain: list[tuple[str, str, Mapping[str, str], tuple[int, ...], Any]] = [
        ("image", "Input", {}, (1, 3, 8, 8), None),
        ("conv", "Convolution", {**window, "output": "4"}, (1, 4, 4, 4), noise(4, 3, 3, 3)),
        ("relu", "ReLU", {}, (1, 4, 4, 4), None),
        ("flatten", "Reshape", {"dim": "1,64"}, (1, 64), None),
        ("dense", "FullyConnected", {"out-size": "5"}, (1, 5), noise(5, 64)),
    ]
    net = Element("net", name=name, version="5", batch="1")
    layers, edges, weights = SubElement(net, "layers"), SubElement(net, "edges"), b""
    for number, (layer_name, kind, data, shape, blob) in enumerate(chain):
        header = {"id": str(number), "name": layer_name, "precision": "FP32", "type": kind}
        layer = SubElement(layers, "layer", header)
        if data:
            SubElement(layer, "data", dict(data))
        sides = [("input", "0", chain[number - 1][3])] * (number > 0) + [("output", "1", shape)]
        for side, port_id, dims in sides:
            port = SubElement(SubElement(layer, side), "port", id=port_id)
            for size in dims:
                SubElement(port, "dim").text = str(size)
        if blob is not None:
            place = {"offset": str(len(weights)), "size": str(blob.nbytes)}
            SubElement(SubElement(layer, "blobs"), "weights", place)
            weights += blob.tobytes()
        if number:
            start = {"from-layer": str(number - 1), "from-port": "1"}
            SubElement(edges, "edge", start | {"to-layer": str(number), "to-port": "0"})
    indent(net, "\t")
    (FOLDER / f"{name}.xml").write_text(f'<?xml version="1.0"?>\n{tostring(net, "unicode")}\n')
    (FOLDER / f"{name}.bin").write_bytes(weights)


def main() -> None:
    save("healthy", classifier([0, -1]))
    save("pinned-batch", classifier([1, 128]))
    save("wrong-stride", classifier([0, -1]), 'strides="2, 2"', 'strides="1, 1"')
    save("misspelt-type", classifier([0, -1]), 'type="ReLU"', 'type="RelLU"')
    save_legacy("legacy-flatten")


if __name__ == "__main__":
    main()

"""Writes small IR v6 files."""

from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np


class LegacyNet:
    def __init__(self, precision="FP32"):
        self.precision = precision
        self.layers, self.edges, self.weights = Element("layers"), Element("edges"), b""

    def add(self, name, kind, inputs, *outputs, **attributes):
        """`outputs` are shapes, and perhaps a dict of blobs. Gives what can feed a layer."""
        number = str(len(self.layers))
        layer = SubElement(
            self.layers, "layer", id=number, name=name, type=kind, precision=self.precision
        )
        SubElement(layer, "data", {key: str(value) for key, value in attributes.items()})
        shapes = [output for output in outputs if isinstance(output, tuple)]
        _add_ports(layer, "input", [shape for _, _, shape in inputs], 0)
        _add_ports(layer, "output", shapes, len(inputs))
        for index, (producer, port, _) in enumerate(inputs):
            ends = {"from-layer": producer, "from-port": port, "to-layer": number}
            SubElement(self.edges, "edge", ends | {"to-port": str(index)})
        for blobs in outputs[len(shapes) :]:
            for tag, array in blobs.items():
                data = array.astype(np.float16 if self.precision == "FP16" else np.float32)
                SubElement(layer, tag, offset=str(len(self.weights)), size=str(data.nbytes))
                self.weights += data.tobytes()
        return [(number, str(port), shape) for port, shape in enumerate(shapes, len(inputs))]

    def save(self, folder, more=""):
        path = folder / "legacy.xml"
        graph = tostring(self.layers, "unicode") + tostring(self.edges, "unicode")
        path.write_text(f'<net name="legacy" version="6" batch="1">{graph}{more}</net>')
        path.with_suffix(".bin").write_bytes(self.weights)
        return path


def _add_ports(layer, side, shapes, first):
    group = SubElement(layer, side)
    for number, shape in enumerate(shapes, first):
        port = SubElement(group, "port", id=str(number))
        for size in shape:
            SubElement(port, "dim").text = str(size)

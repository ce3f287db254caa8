"""Writes a legacy IR of one layer, with the inputs and constants that feed it."""

from typing import NamedTuple

import numpy as np

from irlens.model import load
from irlens.runtime import simulate

_PRECISIONS = {"float32": "FP32", "float16": "FP16", "int32": "I32", "uint8": "U8"}


class Const(NamedTuple):
    """Marks an input array as a Const layer's."""

    array: np.ndarray


def const(values, dtype=np.int32):
    return Const(np.asarray(values, dtype))


def one_layer(folder, kind, data, inputs, outputs, *, precision="FP32", footer="", **blobs):
    """Loads the model. `data` is the attributes' text and `outputs` the declared shapes.

    The layer is called `out`; its inputs are x0, x1 and so on.
    """
    weights, layers, edges = bytearray(), [], []

    def store(arrays):
        text = ""
        for name, array in arrays.items():
            text += f'<{name} offset="{len(weights)}" size="{array.nbytes}"/>'
            weights.extend(array.tobytes())
        return f"<blobs>{text}</blobs>"

    arrays = [given.array if isinstance(given, Const) else given for given in inputs]
    for index, (given, array) in enumerate(zip(inputs, arrays)):
        source = "Const" if isinstance(given, Const) else "Input"
        layers.append(
            f'<layer id="{index}" name="x{index}" type="{source}" '
            f'precision="{_PRECISIONS[array.dtype.name]}">{_ports("output", [array.shape], 0)}'
            f"{store({'custom': array}) if source == 'Const' else ''}</layer>"
        )
        edges.append(f'<edge from-layer="{index}" from-port="0" to-layer="99" to-port="{index}"/>')
    layers.append(
        f'<layer id="99" name="out" type="{kind}" precision="{precision}"><data {data}/>'
        f"{_ports('input', [array.shape for array in arrays], 0)}"
        f"{_ports('output', outputs, len(inputs))}{store(blobs)}</layer>"
    )
    path = folder / "model.xml"
    path.write_text(
        f'<net name="n" version="6">\n<layers>\n{chr(10).join(layers)}\n</layers>\n'
        f"<edges>{''.join(edges)}</edges>{footer}</net>"
    )
    path.with_suffix(".bin").write_bytes(weights)
    return load(path)


def last_layer(model):
    return model.graph.lowered[-1]


def faults(model):
    """Each layer that is unknown or has a problem, a defect or a stale port, with what it has."""
    found = (
        (layer.label, low.problem, low.source.read_problems, low.stale_inputs, low.stale_outputs)
        for layer in model.layers()
        for low in [layer.lowered]
    )
    unknown = [layer.label for layer in model.layers() if not layer.lowered.is_known]
    return unknown + [entry for entry in found if any(entry[1:])]


def assert_computes(folder, kind, data, inputs, *expected, **options):
    """The layer, with the expected shapes on its ports, has no fault and gives these values."""
    model = one_layer(folder, kind, data, inputs, [np.shape(e) for e in expected], **options)
    assert faults(model) == []
    given = {f"x{i}": array for i, array in enumerate(inputs) if not isinstance(array, Const)}
    for actual, wanted in zip(
        simulate(model, given, outputs=["out"]).outputs, expected, strict=True
    ):
        assert actual.shape == np.shape(wanted)
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4)


def _ports(side, shapes, first):
    ports = (
        f'<port id="{index}">{"".join(f"<dim>{dim}</dim>" for dim in shape)}</port>'
        for index, shape in enumerate(shapes, first)
    )
    return f"<{side}>{''.join(ports)}</{side}>"

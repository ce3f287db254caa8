"""Gives an IR model to an engine as it is in memory, which need not be what is on the disk."""

from __future__ import annotations

import io

import numpy as np

from ....core.model import Model
from ....problems import IrlensError
from ...format import InMemory
from .upgrade import upgrade
from .writer import without_declaration


def as_written(model: Model) -> InMemory:
    xml = without_declaration(model.document.text.content).encode(errors="replace")
    weights = model.weights
    if weights.state == "present":
        return InMemory(xml, weights.load_all())
    if any(layer.source.blobs for layer in model.layers()):
        raise IrlensError(f"cannot run the model: {weights.explain_absence()}")
    return InMemory(xml)


def as_upgraded(model: Model) -> InMemory:
    upgraded, file = upgrade(model), io.BytesIO()
    if upgraded.write_weights:
        upgraded.write_weights(file)
    xml = upgraded.content.decode(errors="replace").encode()
    return InMemory(xml, np.frombuffer(file.getbuffer(), np.uint8))

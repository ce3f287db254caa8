"""Gives an IR model to an engine as it is in memory, which need not be what is on the disk."""

from __future__ import annotations

import io
import re

import numpy as np

from ....core.model import Model
from ....problems import IrlensError
from ...format import InMemory
from .upgrade import upgrade

_XML_DECLARATION = re.compile(r"^\ufeff?(<\?xml[^>]*>)?")


def as_written(model: Model) -> InMemory:
    xml, weights = _in_utf8(model.document.text.content), model.weights
    if weights.state == "present":
        return InMemory(xml, weights.load_all())
    if any(layer.source.blobs for layer in model.layers()):
        raise IrlensError(f"cannot run the model: {weights.explain_absence()}")
    return InMemory(xml)


def as_upgraded(model: Model) -> InMemory:
    upgraded, file = upgrade(model), io.BytesIO()
    upgraded.write_weights(file)
    return InMemory(_in_utf8(upgraded.xml), np.frombuffer(file.getbuffer(), np.uint8))


def _in_utf8(xml: str) -> bytes:
    """Without the declaration, which may name another encoding."""
    return _XML_DECLARATION.sub("", xml).encode(errors="replace")

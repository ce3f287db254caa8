"""Edits of what an ONNX file states beside its nodes' attributes."""

from __future__ import annotations

from ....edit.edits import SetAttribute


class SetField(SetAttribute):
    """`name` is a node's "name", a stored tensor's "length", or the model's "ir_version".

    For a field of the model, `layer` is any of its layers.
    """


class ImportOpset(SetAttribute):
    """`name` is the domain and `value` its version. `layer` is any layer of the model."""


class DeclareType(SetAttribute):
    """`name` is a tensor of the layer's graph, and `value` the element type to declare for it."""

"""Turns IR v2 to v10 into IR v11."""

from __future__ import annotations

from ....core.model import Model
from ....problems import IrlensError
from ...format import Export
from .checks import add_outputs, export, exportable
from .netlist import Netlist


def upgrade(model: Model) -> Export:
    """The same model, with the same layer names, inputs and outputs, in today's ops.

    Raises `IrlensError` if the model is broken or its weights are missing.
    """
    document = exportable(model, "upgrade")
    if document.version == 11:
        raise IrlensError("the model is IR v11 already; there is nothing to upgrade")
    has_blobs = any(layer.source.blobs for layer in model.layers())
    if has_blobs and model.weights.state != "present":
        raise IrlensError(f"cannot upgrade the model: {model.weights.explain_absence()}")
    netlist = Netlist(model, model.top)
    for position in model.graph.inputs:
        netlist.add_input(position)
    add_outputs(netlist, None)
    return export(netlist, document)

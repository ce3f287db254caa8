"""The checks before an upgrade or a cut is written, and the notes on what it loses."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ....core.graph import Layer, Output
from ....core.model import Model
from ....names import listed
from ....ops.data.boundary import Result
from ....problems import IrlensError
from ...format import Export
from ..document import IrDocument
from ..format import MODERN_VERSIONS
from .netlist import Netlist, VertexOutput
from .writer import write_ir

_ONE = re.compile(r"\s*1(\.0*)?\s*")


def exportable(model: Model, verb: str) -> IrDocument:
    """The model's document, if all of it could be read."""
    document = model.document
    if not isinstance(document, IrDocument):
        raise IrlensError(f"cannot {verb} the model: expected IR, found {document.description}")
    document.ensure_intact(verb)
    if not document.is_legacy and document.version not in MODERN_VERSIONS:
        raise IrlensError(
            f"cannot {verb} the model: expected IR version 2 to 7, 10 or 11, "
            f"found {document.stated_version or 'none'}"
        )
    return document


def add_outputs(netlist: Netlist, outputs: Sequence[Output] | None) -> None:
    """Adds these outputs, or the model's own, and whatever keeps their state."""
    graph = netlist.view.graph
    own = [(graph.sources[r.position][0], r) for r in netlist.view.layers(Result)]
    if outputs is None and graph.has_result_layers:
        wanted = own
    else:
        results = dict(reversed(own))
        wanted = [(o, results.get(o)) for o in (graph.outputs if outputs is None else outputs)]
    for source, result in wanted:
        if source is None:
            raise IrlensError(f"cannot write {result and result.label}: its input is not connected")
        netlist.add_output(source, result)
    if not netlist.results:
        raise IrlensError("the model has no outputs; add a Result")
    netlist.add_state_writers()


def export(netlist: Netlist, document: IrDocument) -> Export:
    _name_interface(netlist, is_v10=document.version == 10)
    root = document.root
    extras = [] if root is None or document.is_legacy else list(root)
    return write_ir(
        netlist,
        "model" if root is None else root.get("name", "model"),
        [child for child in extras if child.tag not in ("layers", "edges")],
        list(_losses(netlist, document)),
    )


def tensor_label(layer: Layer, port: int) -> str:
    return f"{layer.name}.{port}" if len(layer.source.outputs) > 1 else layer.name


def _name_interface(netlist: Netlist, *, is_v10: bool) -> None:
    """In v10 the inputs and outputs also went by their layers' names. New outputs need a name."""
    tensors = [VertexOutput(parameter, 0) for parameter in netlist.parameters if is_v10]
    for result in netlist.results:
        if is_v10 or (result.origin is None and not result.inputs[0].names):
            tensors.append(result.inputs[0])
    for tensor in tensors:
        if origin := tensor.vertex.origin:
            tensor.call([tensor_label(origin, tensor.port)])


def _losses(netlist: Netlist, document: IrDocument) -> Iterator[str]:
    if not document.is_legacy or document.root is None:
        return
    kept = [netlist.view.layer(position) for position in sorted(netlist.added)]
    kept += [layer for view in netlist.model.views if view.owner in kept for layer in view.layers()]
    if custom := [layer.label for layer in kept if not layer.lowered.is_known]:
        yield (
            f"OpenVINO needs an extension for {listed(custom)}: such a layer is written with "
            'version="extension", and its blobs follow its inputs as flat constants.'
        )
    if stale := [layer.label for layer in kept if layer.lowered.stale_outputs]:
        yield f"The declared dims of {listed(stale)} were wrong; the inferred ones are written."
    if document.root.find("statistics/layer") is not None:
        yield (
            "The INT8 <statistics> are dropped, so the model runs in floating point. "
            "Quantize it again with NNCF."
        )
    scales = document.root.iterfind("pre-process/channel/scale")
    if not all(_ONE.fullmatch(scale.get("value", "1")) for scale in scales):
        yield "The <scale> of <pre-process> is dropped: the old CPU engine never applied it."

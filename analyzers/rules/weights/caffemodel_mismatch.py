from collections.abc import Iterator
from difflib import get_close_matches

from ....model.core.graph import Layer
from ....model.core.model import Model
from ....model.formats.caffe.format import CAFFE
from ....model.ops.data.boundary import AbsentConstant
from ....model.text import plural
from ...engine.context import Context
from ...engine.report import MAX_MARKED, Note, Report, summarized
from ...engine.rule import rule


@rule("caffemodel-mismatch", "weights", "error", formats=[CAFFE])
def check(context: Context) -> Iterator[Report]:
    """The `.caffemodel` is damaged, or does not hold the weights that a layer needs.

    Caffe finds a layer's weights by the layer's name. It refuses blobs of the wrong shape, but
    a layer that it does not find keeps its random start values, without a word.

    A `.caffemodel` that is not named after the network may belong to another one, or be the
    start of a fine-tuning. Layers that do not fit it get a warning only.
    """
    model, file = context.model, context.model.weights
    absent = {
        layer: node.op
        for layer in model.layers(AbsentConstant)
        for node in layer.lowered.nodes
        if isinstance(node.op, AbsentConstant)
    }
    if not absent or file.state != "present" or not (file.path and model.path):
        return
    if damage := next((op.reason for op in absent.values() if op.cause == "file"), None):
        yield Report(None, f"{damage}. Copy or download it again.")
        return
    unnamed = {layer: op.reason for layer, op in absent.items() if op.cause == "layer"}
    misfits = {layer: op.reason for layer, op in absent.items() if op.cause == "shape"}
    severity = None if file.path.stem == model.path.stem else "warning"
    for report in (*_unnamed(model, unnamed), *_misfits(model, misfits)):
        yield report._replace(severity=severity)


def _unnamed(model: Model, reasons: dict[Layer, str]) -> Iterator[Report]:
    from ....model.formats.caffe.caffemodel import CaffeModel

    file = CaffeModel.of(model.weights)
    unused = file.index.layers.keys() - {layer.name for layer in model.graph.scope.layers}
    if len(reasons) > 1 and len(unused) == len(file.index.layers):
        message = (
            f"expected weights for {plural(len(reasons), 'layer')} in {file.name}, found none of "
            "their names. Use the .caffemodel that was trained with this network."
        )
        yield Report(None, message)
        return

    def report(layer: Layer) -> Report:
        close = get_close_matches(layer.name, unused, 1)
        advice = (
            f"Was it called '{close[0]}'?" if close else "Give it the name it was trained with."
        )
        return Report(layer, f"{reasons[layer]}. {advice}")

    if len(reasons) > MAX_MARKED:
        first, *others = reasons
        yield summarized(report(first), others)
    else:
        yield from map(report, reasons)


def _misfits(model: Model, reasons: dict[Layer, str]) -> Iterator[Report]:
    """A wrong number of outputs also changes what the layers after it need."""
    causes: dict[Layer | None, Layer] = {}
    notes: dict[Layer, list[Note]] = {}
    for layer in map(model.top.layer, model.graph.wiring.order if reasons else ()):
        if cause := next((causes[p] for p in layer.producers if p in causes), None):
            causes[layer] = cause
            if layer in reasons:
                notes[cause].append(Note(layer, reasons[layer]))
        elif layer in reasons:
            causes[layer], notes[layer] = layer, []
    advice = "Check its attributes and its input, or use the weights that belong to it."
    for layer, related in notes.items():
        yield Report(layer, f"{reasons[layer]}. {advice}", related=related)

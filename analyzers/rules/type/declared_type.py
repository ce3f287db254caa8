from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.edit.edits import DeclareType, SetAttribute
from ....model.formats.onnx.format import ONNX
from ....model.problems import TypeProblem
from ....model.text import plural
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report
from ...engine.rule import rule


@rule("declared-type", "type", "error", formats=[ONNX])
def check(context: Context) -> Iterator[Report]:
    """An ONNX file declares another element type for a tensor than its node gives.

    A conversion to f16 often leaves this behind: it rewrites `value_info`, but not a `Cast`. ONNX
    Runtime refuses the file, and OpenVINO goes by the nodes. The tensors that follow from one
    node make one finding.

    If the later nodes work with the type that they get, the fix declares that type. It is unsafe
    where it changes the type of an output of the model. If they need the declared type and the
    node is a `Cast`, the unsafe fix casts to that.
    """
    for view in context.model.views:
        origins: dict[Layer, Layer] = {}
        regions: dict[Layer, list[Layer]] = {}
        wrong = {layer.position for layer in view.layers() if _misdeclared(layer)}
        # A type also passes through tensors for which the file declares none.
        reached = view.graph.downstream(wrong)
        for layer in (view.layer(at) for at in view.graph.wiring.order if at in reached):
            inherited = next((origins[p] for p in layer.producers if p and p in origins), None)
            is_wrong = layer.position in wrong
            if is_wrong or (inherited and isinstance(layer.lowered.problem, TypeProblem)):
                regions.setdefault(inherited or layer, []).append(layer)
            if is_wrong or (inherited and _is_undeclared(layer)):
                origins[layer] = inherited or layer
        yield from (_report(context, layers) for layers in regions.values())


def _misdeclared(layer: Layer) -> list[tuple[str, str, str]]:
    """The name of each such output, the type that it has, and the one that is declared."""
    # ONNX Runtime makes an initializer of a Constant, and drops what is declared for it.
    if layer.source.type == "Constant":
        return []
    return [
        (port.names[0], info.dtype, port.declared.dtype)
        for port, info in zip(layer.source.outputs, layer.lowered.outputs)
        if info.dtype and port.declared.dtype and info.dtype != port.declared.dtype
    ]


def _is_undeclared(layer: Layer) -> bool:
    return any(port.declared.dtype is None for port in layer.source.outputs)


def _report(context: Context, layers: list[Layer]) -> Report:
    origin, *later = layers
    name, given, declared = _misdeclared(origin)[0]
    stale = [layer for layer in later if not layer.lowered.problem]
    more = f", and is as wrong about {plural(len(stale), 'later node')}" if stale else ""
    message = (
        f"it gives {given}, but the file declares {declared} for '{name}'{more}. ONNX Runtime "
        "refuses the model. Correct the node, or the declared type."
    )
    notes = [
        Note(each, f"fails with {given}" if each.lowered.problem else "is declared wrongly too")
        for each in later
    ]
    shared = context.model.document.dialect.shared_bodies
    is_shared = any(body in shared for _, body in origin.view.path)
    return Report(origin, message, related=notes, fix=None if is_shared else _fix(layers))


def _fix(layers: list[Layer]) -> Fix | None:
    from ....model.formats.onnx.element_types import CODES
    from ....model.formats.onnx.validation.types import find_type_fault

    origin = layers[0]
    declared = _misdeclared(origin)[0][2]
    users = {*layers, *(user for layer in layers for user, _ in layer.consumers())}
    if any(each.lowered.problem or find_type_fault(each.lowered) for each in users):
        edit = SetAttribute(origin, "to", str(CODES[declared]))
        is_cast = origin.source.type == "Cast"
        return Fix(f"Cast to {declared}", lambda: [edit], "unsafe") if is_cast else None
    edits = [
        DeclareType(each, name, dtype) for each in layers for name, dtype, _ in _misdeclared(each)
    ]
    ends = {each.name for each in users if each.source.type == "Output" and not each.view.owner}
    is_visible = any(edit.tensor in ends for edit in edits)
    title = f"Declare the computed type for {plural(len(edits), 'tensor')}"
    return Fix(title, lambda: edits, "unsafe" if is_visible else "safe")

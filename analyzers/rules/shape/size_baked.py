from collections.abc import Iterator

from ....model.core.dims import OpenDim
from ....model.core.graph import Layer
from ....model.formats.registry import formats_that
from ....model.ops.math.elementwise import Broadcasting
from ....model.ops.movement.joining import Concat
from ....model.ops.movement.reshaping import Reshape
from ....model.sizes import Exactness, SizeBlocker, SizeFlow
from ...analyses.baked_sizes import baked_sizes, open_axes
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import MAX_MARKED, Note, Report, summarized
from ...engine.rule import rule

# Up to this, an axis of a constant is taken for colours or for the numbers of a box.
_MAX_CHANNELS = 4
_TITLES = {
    Exactness.COMPUTED: "Compute the size from the input's shape",
    Exactness.SLICED: "Cut the constants to the input's length",
    Exactness.INTERPOLATED: "Interpolate the constants to the image's size",
}


@rule("size-baked", "shape", "warning", formats=formats_that(lambda each: each.has_open_dims))
def check(context: Context) -> Iterator[Report]:
    """An input has an open length or image size, but a constant holds the size of the export.

    A tracing exporter writes down what it saw: the length in a Reshape's target, a table of
    positions or a mask of that length, a detector's grid. The model loads, and fails at every
    other size.

    The fix computes targets, grids and ranges from the input's shape, for all such constants at
    once. It cuts a table to the input's length, which then cannot pass the table's. It interpolates
    the position embeddings of an image, which is unsafe.
    """
    model = context.model
    if not (axes := open_axes(model, context.batch_flow)):
        return
    # Past a fault, no shape says anything about the export.
    odd = (layer.lowered for layer in context.suspects.layers())
    has_fault = any(each.problem or each.stale_outputs or not each.is_known for each in odd)
    if has_fault or not model.document.is_intact:
        return
    # Following the sizes takes a pass over the whole model, which a sign nearby has to justify.
    kinds = ((Reshape, _pins_target), (Broadcasting, _pins_operand), (Concat, _pins_joined))
    if not [sign for kind, examine in kinds for sign in context.local.reports(kind, examine)]:
        return
    blockers = baked_sizes(SizeFlow(model, axes))
    if not blockers:
        return
    exactness = max(each.exactness for each in blockers)
    edits = [edit for each in blockers for edit in each.edits]
    safety = "unsafe" if exactness is Exactness.INTERPOLATED else "safe"
    fix = Fix(_TITLES[exactness], lambda: edits, safety, "sizes")
    reports = list(
        {each.holder: _report(context, each, fix) for each in reversed(blockers)}.values()
    )
    first, *others = reports[::-1]
    if len(reports) > MAX_MARKED:
        yield summarized(first, [each.layer for each in others if each.layer])
    else:
        yield from (first, *others)


def _report(context: Context, blocker: SizeBlocker, fix: Fix) -> Report:
    names = sorted({context.model.top.layer(each.position).name for each in blocker.origins})
    place = "" if blocker.holder == blocker.layer else f"at {blocker.layer.label}, "
    message = (
        f"{place}{blocker.fault} has the size of the export written in, so '{names[0]}' fails at "
        f"any other size although its shape is open. {fix.title}."
    )
    related = [Note(blocker.layer, "takes it")] if place else []
    return Report(blocker.holder, message, related=related, fix=fix)


def _pins_target(layer: Layer) -> Report | None:
    inputs = layer.lowered.inputs
    target = inputs[1].values if len(inputs) == 2 and inputs[1].is_constant else None
    if not target or -1 in target:
        return None
    dims = enumerate(inputs[0].shape or ())
    is_pinned = any(a and isinstance(d, OpenDim) and target[a : a + 1] != (0,) for a, d in dims)
    return Report(layer, "") if is_pinned else None


def _pins_operand(layer: Layer, skipped: int = -1) -> Report | None:
    """A vector is taken for a bias."""
    shapes = [info.shape or () for info in layer.lowered.inputs]
    for table in shapes:
        sizes = [(a - len(table), d) for a, d in enumerate(table) if isinstance(d, int) and d > 1]
        for axis, size in sizes if len(sizes) > 1 else ():
            met = (shape[axis] for shape in shapes if len(shape) >= -axis)
            if (
                size > _MAX_CHANNELS
                and axis != skipped
                and any(isinstance(d, OpenDim) for d in met)
            ):
                return Report(layer, "")
    return None


def _pins_joined(layer: Layer) -> Report | None:
    node, shape = (
        layer.node(Concat),
        layer.lowered.outputs[0].shape if layer.lowered.outputs else None,
    )
    if not (node and shape and isinstance(node.op, Concat)):
        return None
    return _pins_operand(layer, node.op.axis % len(shape) - len(shape))

"""Follows the batch axis through one node."""

from __future__ import annotations

from ..core.dims import Shape, is_anonymous
from ..core.dtypes import is_float, is_integer
from ..core.tensor import TensorInfo
from ..ops.data.generation import Range
from ..ops.detection.detection_output import Detecting
from ..ops.detection.multiclass_nms import ClassSuppression
from ..ops.detection.nms import Suppression
from ..ops.detection.priors import Priors
from ..ops.detection.proposals import Proposing, ProposingFromAnchors
from ..ops.image.resize import Interpolate, Resizing
from ..ops.movement.blocks import BatchToSpace, SpaceToBatch
from ..ops.movement.gather import Gather, GatherND
from ..ops.movement.joining import Broadcast, Concat, Split, Tile, VariadicSplit
from ..ops.movement.reshaping import Reshape, ShapeOf, Squeeze
from ..ops.movement.slicing import Slice, StridedSlice
from ..problems import Problem
from .blockers.lifting import lift
from .blockers.mixing import follow_mixing, follow_squeeze, mixed_axes
from .blockers.operands import lacking_axes, tiled
from .blockers.reshapes import follow_reshape
from .blockers.sizes import check_stated_result, follow_fixed_size
from .steps import FAILS, UNTRACKED, Blocker, NodeContext, Step, try_infer
from .tensors import Batched, Place, batch_axes, exact_quotient

DETECTORS = Detecting | Proposing | ProposingFromAnchors | Suppression | ClassSuppression
"""Their results are one list for all the samples, by design."""
_SIZED = Interpolate | Resizing | Broadcast | Slice | StridedSlice | VariadicSplit


def follow_node(context: NodeContext) -> Step:
    step = _follow(context)
    is_counted = isinstance(context.node.op, Range) or any(map(_counts_samples, context.inputs))
    if not (is_counted and step.outputs):
        return step
    outputs = (
        Batched(info, place and place._replace(counts_samples=is_integer(info.dtype)))
        for info, place in step.outputs
    )
    return step._replace(outputs=tuple(outputs))


def _counts_samples(tensor: Batched) -> bool:
    return tensor.place is not None and tensor.place.counts_samples


def _follow(context: NodeContext) -> Step:
    op, inputs = context.node.op, context.inputs
    if any(each.dropped_at for each in inputs):
        return lift(context)
    if isinstance(op, DETECTORS):
        return UNTRACKED
    if place := inputs[0].place:
        if isinstance(op, Reshape):
            return follow_reshape(context)
        if isinstance(op, Squeeze) and (step := follow_squeeze(context)):
            return step
        # Indices that are made from the number of each sample are taken to lead to it.
        is_indexed = isinstance(op, Gather | GatherND) and _counts_samples(inputs[1])
        if place.axis in mixed_axes(context) and not (is_indexed or isinstance(op, _SIZED)):
            return follow_mixing(context)
    outputs = try_infer(op, context.infos)
    if isinstance(outputs, Problem):
        return _follow_failure(context, outputs)
    if outputs is None:
        return UNTRACKED
    if place and isinstance(op, _SIZED) and _has_lost_batch(outputs[0]):
        return follow_fixed_size(context, fails=False)
    step = _carry(context, inputs, outputs)
    return step._replace(blocker=step.blocker or check_stated_result(context))


def _has_lost_batch(info: TensorInfo) -> bool:
    is_known = info.shape is not None and not any(map(is_anonymous, info.shape))
    return is_known and not batch_axes(info.shape)


def _follow_failure(context: NodeContext, problem: Problem) -> Step:
    if not any(each.place for each in context.inputs):
        return UNTRACKED
    if isinstance(context.node.op, _SIZED) and context.inputs[0].place:
        return follow_fixed_size(context, fails=True)
    if axes := lacking_axes(context):
        if (found := tiled(context, axes)) is None:
            return UNTRACKED
        inputs, blocker = found
        outputs = try_infer(context.node.op, [each.info for each in inputs])
        if isinstance(outputs, tuple):
            return _carry(context, inputs, outputs)._replace(blocker=blocker)
    # A constant of the lowering's own may hold a size that the real layer adapts.
    if not context.is_whole_layer or len(context.node.inputs) != len(context.lowered.inputs):
        return UNTRACKED
    return Step(None, Blocker("other", f"with a batch of N, {problem.message}, {FAILS}"))


def _carry(context: NodeContext, inputs: list[Batched], outputs: tuple[TensorInfo, ...]) -> Step:
    op = context.node.op
    sources = [each for each in inputs if each.place]
    results = []
    for info in outputs:
        axes = batch_axes(info.shape)
        if not axes and (not sources or isinstance(op, ShapeOf | Priors)):
            results.append(Batched(info))
        elif len(axes) == 1 and (place := _place(context, sources, info.dims, axes[0])):
            results.append(Batched(info, place))
        elif len(axes) == 2 and len(sources) == 2 and context.is_whole_layer:
            text = "it pairs every sample with every other, so a larger batch is silently wrong"
            return Step(None, Blocker("mixing", text))
        elif isinstance(op, Concat) and 0 < len(sources) < len(inputs) and is_float(info.dtype):
            text = "it adds rows of its own along the batch axis, once and not for each sample"
            return Step(None, Blocker("other", f"{text}, so a larger batch is silently wrong"))
        else:
            return UNTRACKED
    return Step(tuple(results))


def _place(context: NodeContext, sources: list[Batched], shape: Shape, axis: int) -> Place | None:
    """An axis that keeps its size keeps the order of the samples in it."""
    extent = shape[axis]
    if extent == context.batch:
        return Place(axis, guessed_at=next((e.place.guessed_at for e in sources if e.place), None))
    places = [each.place for each in sources if each.place and each.extent == extent]
    if places:
        is_agreed = len({place.outer for place in places}) == 1
        suspect = next((place for place in places if place.is_folded), places[0])
        return suspect._replace(axis=axis) if is_agreed else None
    if not sources:
        return Place(axis) if isinstance(context.node.op, Tile | Broadcast) else None
    place, before = sources[0].place, sources[0].extent
    if place is None or before is None or any(each.extent != before for each in sources):
        return None
    op = context.node.op
    if isinstance(op, Concat | Tile | SpaceToBatch | Split | BatchToSpace) and not place.is_folded:
        # These lay whole copies of the axis one after another, or take them apart.
        outer = exact_quotient(place.outer * extent, before)
        return None if outer is None else Place(axis, outer, context.position)
    return None

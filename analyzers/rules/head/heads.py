"""Finds the detector heads whose channels do not fit their classes and anchors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ....model.core.dims import Dim, Shape, format_shape, same
from ....model.core.graph import Layer
from ....model.core.model import Model
from ....model.edit.edits import Edit, SetAttribute, SetReshapeTarget
from ....model.ops.detection.yolo import RegionYolo
from ....model.ops.traits import Trait
from ....model.problems import HeadProblem, ShapeProblem

_BOX_AND_SCORE = 5
_MAX_ANCHORS = 9
# How far from the Reshape the convolution before it, and the sigmoid after it, are looked for.
_REACH = 4


class Misfit(NamedTuple):
    problem: HeadProblem
    edit: Edit | None
    """What gives the layer the class count that fits."""


def find_misfits(model: Model, guilty: Iterable[Layer]) -> dict[Layer, Misfit]:
    """`guilty` are the layers that fail through their own fault."""
    found = {}
    for layer, problem in _stated_problems(model, guilty):
        if isinstance(problem, HeadProblem):
            found[layer] = Misfit(problem, _set_classes(layer, problem))
        elif layer.source.type.lower() == "reshape" and (misfit := _yolo_reshape(layer)):
            found[layer] = misfit
    return {layer: misfit for layer, misfit in found.items() if not layer.source.read_problems}


def _stated_problems(model: Model, guilty: Iterable[Layer]) -> Iterator[tuple[Layer, ShapeProblem]]:
    for layer in guilty:
        if isinstance(layer.lowered.problem, ShapeProblem):
            yield layer, layer.lowered.problem
    for layer in model.layers(RegionYolo):
        for node in layer.lowered.nodes:
            if isinstance(node.op, RegionYolo):
                shape = node.inputs[0].info.shape
                if shape and (problem := node.op.misfit(shape[1])):
                    yield layer, problem


def _set_classes(layer: Layer, problem: HeadProblem) -> Edit | None:
    if problem.classes is None or problem.part is None:
        return None
    # A format may keep the attribute in a group, such as Caffe's `detection_output_param`.
    names = (name for name in layer.source.attributes if name.split(".")[-1] == problem.part.name)
    name = next(names, None)
    return SetAttribute(layer, name, str(problem.classes)) if name else None


def _yolo_reshape(layer: Layer) -> Misfit | None:
    """A failing Reshape that parts a convolution's channels into anchors of 5 + classes."""
    lowered = layer.lowered
    infos = [*lowered.inputs, *(value.info for node in lowered.nodes for value in node.outputs)]
    if len(infos) < 2 or len(infos[0].shape or ()) != 4 or infos[-1].values is None:
        return None
    dims, target = infos[0].dims, infos[-1].elements()
    parts = _parts(dims, target)
    if parts is None:
        return None
    channels, anchors, axis = parts
    size = target[axis]
    if not (isinstance(channels, int) and isinstance(anchors, int) and isinstance(size, int)):
        return None
    if not (2 <= anchors <= _MAX_ANCHORS and size > _BOX_AND_SCORE and channels != anchors * size):
        return None
    if not (_follows_a_bare_convolution(layer) and _leads_to_scores(layer)):
        return None
    is_whole = channels % anchors == 0 and channels // anchors > _BOX_AND_SCORE
    classes = channels // anchors - _BOX_AND_SCORE if is_whole else None
    problem = HeadProblem(
        f"expected {anchors * size} channels for the target {format_shape(target)}, which has "
        f"{anchors} anchors of 4 coordinates, a score and {size - _BOX_AND_SCORE} classes, "
        f"found {channels}",
        classes,
    )
    if classes is None or not infos[-1].is_constant:
        return Misfit(problem, None)
    fitting = list(infos[-1].ints())
    fitting[axis] = channels // anchors
    return Misfit(problem, SetReshapeTarget(layer, tuple(fitting), (dims[0], *fitting[1:])))


def _parts(dims: Shape, target: Shape) -> tuple[Dim, Dim, int] | None:
    """The channels, the anchors, and the axis of the target that holds one anchor's numbers."""
    if len(target) > 3 and _is_grid(target[3:], dims[2], dims[3]):
        return dims[1], target[1], 2
    if len(target) > 3 and _is_grid(target[1:-2], dims[1], dims[2]):
        return dims[3], target[-2], len(target) - 1
    cells = dims[1] * dims[2]
    if len(target) == 3 and cells != 0 and same(target[1] // cells * cells, target[1]):
        return dims[3], target[1] // cells, 2
    return None


def _is_grid(sizes: Sequence[Dim], height: Dim, width: Dim) -> bool:
    forms = ((height, width), (height * width,))
    return any(len(sizes) == len(form) and all(map(same, sizes, form)) for form in forms)


def _follows_a_bare_convolution(layer: Layer) -> bool:
    """A channel shuffle has the same kind of target, but comes after an activation or a Concat."""
    current = layer
    for _ in range(_REACH):
        producer = next((p for p in current.producers if p and not p.is_constant), None)
        if producer is None or not producer.does_only(
            Trait.MOVES | Trait.AFFINE, "Convolution", "FakeQuantize"
        ):
            return False
        if "Convolution" in producer.lowered.op_names:
            return True
        current = producer
    return False


def _leads_to_scores(layer: Layer) -> bool:
    """Attention also parts a convolution's channels, but goes on to multiply them."""
    layers = {layer}
    for _ in range(_REACH):
        if any(not each.consumers() for each in layers):
            return True
        users = {user for each in layers for user, _ in each.consumers()}
        if any(user.lowered.op_names & {"Sigmoid", "Result"} for user in users):
            return True
        layers = {
            user for user in users if user.does_only(Trait.MOVES | Trait.SELECTS | Trait.JOINS)
        }
    return False

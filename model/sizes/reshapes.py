"""What a Reshape must give at another size: the same axes joined and split as at export."""

from __future__ import annotations

import math
from itertools import accumulate
from operator import mul
from typing import cast

from ..batch.blockers.reshapes import constant_target
from ..batch.tensors import exact_quotient
from ..core.dims import Dim, Shape, is_anonymous, product
from ..core.tensor import TensorInfo
from ..edit.edits import Feed, SetReshapeTarget
from ..ops.movement.reshaping import Reshape
from ..problems import ShapeProblem
from .blocker import Unfixable, Visit
from .symbols import Sizes


def follow_reshape(visit: Visit) -> TensorInfo | None:
    """The result, after any fix. None leaves it to the shape rule."""
    layer, sizes, data = visit.layer, visit.sizes, visit.inputs[0]
    node = layer.node(Reshape)
    if node is None or data.shape is None or not any(map(sizes.varies, data.dims)):
        return None
    op, has_input = cast(Reshape, node.op), len(visit.inputs) > 1
    # A Flatten takes no target, and the one of its lowering is made from the present shape.
    is_fixable = layer.source.type.lower() == "reshape"
    target = (visit.inputs[1] if has_input and is_fixable else node.inputs[1].info).elements()
    if any(map(is_anonymous, (*data.dims, *target))):
        return None
    if is_fixable:
        _learn(sizes, op, data.dims, target)
        traced = _resolve(op, sizes.traced_shape(data.dims), sizes.traced_shape(target))
    else:
        traced = layer.lowered.outputs[0].shape if layer.active_ops == {"Reshape"} else None
    actual = _resolve(op, data.dims, target) if is_fixable else None
    if traced is None or any(is_anonymous(dim) for dim in traced):
        return None
    # A target that is computed from the shapes was written with other sizes in mind.
    is_deliberate = any(map(sizes.varies, target)) and _holds_all(actual, data.dims)
    try:
        shape = _regrouped(sizes, data.dims, traced, target if is_fixable else ())
    except Unfixable:
        if is_deliberate or not is_fixable or any(map(sizes.varies, traced)):
            return None
        raise
    if not is_fixable or (is_deliberate and actual != shape):
        return None
    if actual != shape and not _is_left_open(actual, shape, target):
        _retarget(visit, target, shape, has_input=has_input)
    return data.with_shape(shape)


def _resolve(op: Reshape, dims: Shape, target: Shape) -> Shape | None:
    try:
        return op.resolve(dims, target)
    except ShapeProblem:
        return None


def _holds_all(shape: Shape | None, dims: Shape) -> bool:
    """Whether it has room for the elements at every size, or leaves that to a -1."""
    if shape is None:
        return False
    open_axes = [sum(not isinstance(dim, int) for dim in each) for each in (shape, dims)]
    return product(shape) == product(dims) or open_axes[0] >= open_axes[1]


def _is_left_open(actual: Shape | None, shape: Shape, target: Shape) -> bool:
    """Whether the two differ only where the target has -1."""
    return actual is not None and all(a == b or t == -1 for a, b, t in zip(actual, shape, target))


def _retarget(visit: Visit, old: Shape, shape: Shape, *, has_input: bool) -> None:
    sizes, terms, layer, dims = visit.sizes, visit.terms, visit.layer, visit.inputs[0].dims
    final = tuple(map(terms.final, shape))
    target = constant_target(tuple(map(terms.final, dims)), final, old)
    if target == old:
        return
    if target is None and not has_input:
        raise Unfixable("its target is an attribute, which cannot leave two sizes open")
    edit = SetReshapeTarget(layer, target, final) if target else Feed(layer, 1, terms.listed(shape))
    fault = f"its target {sizes.shown(old)} for the input {sizes.shown(dims)}"
    visit.add(fault, dims, edit, 1 if has_input else None)


def _learn(sizes: Sizes, op: Reshape, dims: Shape, target: Shape) -> None:
    """A target without a -1 fits one size only, which was the size at export."""
    copied = {axis for axis, dim in enumerate(target) if dim == 0 and op.special_zero}
    given = sizes.traced_shape(dim for axis, dim in enumerate(target) if axis not in copied)
    factors = sizes.factors([dim for axis, dim in enumerate(dims) if axis not in copied])
    unknown = [at for at, dim in enumerate(factors) if sizes.varies(sizes.traced(dim))]
    if not unknown or not all(isinstance(dim, int) and dim > 0 for dim in given):
        return
    numbers = cast("tuple[int, ...]", given)
    if sizes.learn(product(factors), math.prod(numbers)) or len(unknown) != 2:
        return
    # A height and a width: between the axes for what comes before them and after them.
    before, after = (
        product(sizes.traced_shape(f)) for f in (factors[: unknown[0]], factors[unknown[1] + 1 :])
    )
    ends = list(accumulate(numbers, mul, initial=1))
    if not (isinstance(before, int) and isinstance(after, int)):
        return
    if before not in ends or ends[-1] // after not in ends:
        return
    middle = [n for n in numbers[ends.index(before) : ends.index(ends[-1] // after)] if n != 1]
    if len(middle) == 1 and math.isqrt(middle[0]) ** 2 == middle[0]:
        middle = [math.isqrt(middle[0])] * 2
    for at, size in zip(unknown, middle if len(middle) == 2 else ()):
        sizes.learn(factors[at], size)


def _regrouped(sizes: Sizes, dims: Shape, traced: Shape, target: Shape) -> Shape:
    """Hands the input's factors out to the axes of the result, in order."""
    pending = _merged_constants(sizes, sizes.factors(dims))
    shape: list[Dim] = []
    for axis, size in enumerate(traced):
        taken: list[Dim] = []
        while pending and (size != 1 or _is_hidden(sizes, pending[0], traced[axis + 1 :], taken)):
            factor = pending.pop(0)
            if (rest := exact_quotient(size, sizes.traced(factor))) is not None:
                taken.append(factor)
                size = rest
                continue
            is_inner_open = target[axis + 1 : axis + 2] == (-1,)
            outer, inner = _split(sizes, factor, size, is_inner_open=is_inner_open)
            taken.append(outer)
            pending.insert(0, inner)
            size = 1
        shape.append(sizes.note_parts("product", taken))
    if pending:
        raise Unfixable("it drops an axis that has the size 1 only at the size of the export")
    return tuple(shape)


def _is_hidden(sizes: Sizes, factor: Dim, later: Shape, taken: list[Dim]) -> bool:
    """A size that was 1 at export goes to an axis of 1 if there is one, and else to this one."""
    return sizes.traced(factor) == 1 and (not taken or later[:1] != (1,))


def _merged_constants(sizes: Sizes, factors: list[Dim]) -> list[Dim]:
    merged: list[Dim] = []
    for factor in factors:
        if merged and not (sizes.varies(factor) or sizes.varies(merged[-1])):
            merged[-1] *= factor
        elif factor != 1:
            merged.append(factor)
    return merged


def _split(sizes: Sizes, factor: Dim, outer: Dim, *, is_inner_open: bool) -> tuple[Dim, Dim]:
    """An axis that is cut into windows gets more of them, unless their size is left open."""
    inner = exact_quotient(sizes.traced(factor), outer)
    if inner is None:
        raise Unfixable("its target cuts across an axis that changes, so no other target follows")
    if not sizes.varies(factor):
        return outer, inner
    fixed = outer if is_inner_open else inner
    if not isinstance(fixed, int):
        raise Unfixable("its target cuts across an axis that changes, so no other target follows")
    count = exact_quotient(factor, fixed) or sizes.quotient(factor, fixed)
    if count is None:
        raise Unfixable(
            f"it splits an axis by {fixed}, but its size would be {sizes.wanted(factor)}"
        )
    return (fixed, count) if is_inner_open else (count, fixed)

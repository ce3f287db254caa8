"""Tells what an input is for, such as token ids or a mask, from its use and its name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ...model.core.dims import UNKNOWN, Dim
from ...model.core.dtypes import is_float
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.ops.data.boundary import Parameter
from ...model.ops.data.state import ReadValue
from ...model.problems import Undecided
from .usage import InputUse, keeps_elements, uses


class Kind(Enum):
    DATA = auto()
    INDICES = auto()
    DISTINCT_INDICES = auto()
    OFFSETS = auto()
    LENGTHS = auto()
    MASK = auto()
    POSITIONS = auto()
    BEAMS = auto()
    CACHE = auto()
    IMAGE_INFO = auto()
    SHAPE = auto()
    ZEROS = auto()
    ONES = auto()


class Role(NamedTuple):
    kind: Kind
    name: str
    """Every name of the input, in lower case."""
    limits: tuple[Dim, ...] = ()
    """The sizes of the axes that its elements index or measure; for a shape, the expected dims."""


_BAGS = ("EmbeddingBagOffsetsSum", "EmbeddingBagOffsets")
_TABLES = (*_BAGS, "EmbeddingBagPackedSum", "EmbeddingBagPacked", "EmbeddingSegmentsSum")
# A place is an op's name and the index of one of its inputs.
_BY_PLACE = {
    **{(name, 1): Kind.INDICES for name in ("Gather", "GatherElements", "GatherND", *_TABLES)},
    **{(name, 2): Kind.OFFSETS for name in _BAGS},
    **{(f"Scatter{n}Update", 1): Kind.DISTINCT_INDICES for n in ("", "Elements", "ND")},
    **dict.fromkeys([("OneHot", 0), ("CTCLoss", 2)], Kind.INDICES),
    **dict.fromkeys([("LSTMSequence", 3), ("GRUSequence", 2), ("RNNSequence", 2)], Kind.LENGTHS),
    **{
        (name, 1): Kind.LENGTHS for name in ("ReverseSequence", "CTCGreedyDecoderSeqLen", "CTCLoss")
    },
    **dict.fromkeys([("Proposal", 2), ("GenerateProposals", 0)], Kind.IMAGE_INFO),
    ("ExperimentalDetectronGenerateProposalsSingleImage", 0): Kind.IMAGE_INFO,
    ("ExperimentalDetectronDetectionOutput", 3): Kind.IMAGE_INFO,
    **dict.fromkeys([("Reshape", 1), ("Broadcast", 1)], Kind.SHAPE),
    **dict.fromkeys([("ROIAlign", 2), ("ROIAlignRotated", 2)], Kind.ZEROS),
    **dict.fromkeys([("EmbeddingSegmentsSum", 2), ("SegmentMax", 1)], Kind.ZEROS),
    **dict.fromkeys([("CTCGreedyDecoder", 1), ("CTCLoss", 3), ("TopK", 1), ("Tile", 1)], Kind.ONES),
    **dict.fromkeys([("Loop", 0), ("Loop", 1), ("EmbeddingSegmentsSum", 3)], Kind.ONES),
}
_DIVISORS = (("Divide", 1), ("Mod", 1), ("FloorMod", 1))
_ATTENTION = (("Softmax", 0), ("ScaledDotProductAttention", 3))


class _NameHint(NamedTuple):
    pattern: str
    kind: Kind
    max_rank: int
    may_be_float: bool = True


_BY_NAME = (
    _NameHint(r"(attention|attn|causal)_?mask", Kind.MASK, 4),
    _NameHint(r"mask", Kind.MASK, 2),
    _NameHint(
        r"position_?ids?|cache_position|^pos(itions?|_ids)?\b",
        Kind.POSITIONS,
        3,
        may_be_float=False,
    ),
    _NameHint(r"token_?type|segment_?ids?|type_ids", Kind.ZEROS, 2),
    _NameHint(r"beam_?i", Kind.BEAMS, 1, may_be_float=False),
    _NameHint(r"past|cache", Kind.CACHE, 5),
    _NameHint(r"im(age|g)?_?(info|shape|size)|orig.*size", Kind.IMAGE_INFO, 2),
    _NameHint(r"scale_factor|seq_ind", Kind.ONES, 2),
    _NameHint(r"len(gth)?s?\b", Kind.LENGTHS, 2, may_be_float=False),
)


def role_of(model: Model, layer: Layer) -> Role:
    name = " ".join((layer.name, *model.tensor_names(layer, 0))).lower()
    node = layer.node(Parameter)
    dtype, shape, _ = node.outputs[0].info if node else layer.lowered.outputs[0]
    found = [use for use in uses(layer) if use.place in _BY_PLACE]
    kind = _BY_PLACE[found[0].place] if found else None
    if kind is Kind.SHAPE:
        return Role(kind, name, _expected_dims(found[0]))
    limits = tuple(limit for use in found for limit in _limits(use))
    if kind is Kind.INDICES and any(map(_reorders_state, found)):
        return Role(Kind.BEAMS, name)
    if kind in (None, Kind.INDICES, Kind.DISTINCT_INDICES):
        for pattern, named, max_rank, may_be_float in _BY_NAME:
            fits = len(shape or ()) <= max_rank and (may_be_float or not is_float(dtype))
            if fits and re.search(pattern, name):
                return Role(named, name, limits)
    if kind is None and not is_float(dtype):
        kind = _by_arithmetic(layer)
    return Role(kind or Kind.DATA, name, limits)


def is_own_mask(role: Role) -> bool:
    """Whether it masks the model's own tokens, and not those of an encoder before it."""
    return role.kind is Kind.MASK and "encoder" not in role.name


def _by_arithmetic(layer: Layer) -> Kind | None:
    """Whole numbers that end in a sine are positions; those that weigh on attention, a mask."""

    def passes(use: InputUse) -> bool:
        op = use.node.op
        return keeps_elements(use) or "auto_broadcast" in op.fields() or op.name == "LogicalNot"

    if any(use.place in _DIVISORS for use in uses(layer)):
        return Kind.ONES
    if layer.lowered.outputs[0].dtype in ("i32", "i64"):
        reached = uses(layer, lambda use: passes(use) or use.node.op.name == "MatMul")
        if any(use.node.op.name in ("Sin", "Cos") for use in reached):
            return Kind.POSITIONS
    return Kind.MASK if any(use.place in _ATTENTION for use in uses(layer, passes)) else None


def _reorders_state(use: InputUse) -> bool:
    source = next(iter(use.layer.producers), None)
    is_list = len(use.node.inputs[1].info.shape or ()) == 1
    return is_list and source is not None and source.node(ReadValue) is not None


def _expected_dims(use: InputUse) -> tuple[Dim, ...]:
    """The declared dims if they are fixed, else the dims of the data, which are always valid."""
    declared = use.layer.lowered.outputs[0].static_shape
    return declared or use.node.inputs[0].info.shape or ()


def _limits(use: InputUse) -> Iterator[Dim]:
    try:
        sizes = _measured_axes(use)
    except (Undecided, IndexError):
        sizes = (UNKNOWN,)
    # An offset as large as the axis is how a graph wraps negative indices round.
    return (size - use.offset if _exceeds(size, use.offset) else size for size in sizes)


def _exceeds(size: Dim, offset: int) -> bool:
    return isinstance(size, int) and size > offset > 0


def _measured_axes(use: InputUse) -> tuple[Dim, ...]:
    op, inputs = use.node.op, [value.info for value in use.node.inputs]
    kind, data = _BY_PLACE[use.place], inputs[0]
    if kind is Kind.LENGTHS:
        return (data.dims[getattr(op, "seq_axis", 1)],)
    if kind is Kind.OFFSETS:
        return inputs[1].dims[:1]
    if kind not in (Kind.INDICES, Kind.DISTINCT_INDICES):
        return ()
    if op.name == "OneHot":
        return inputs[1].ints()
    if op.name == "CTCLoss":
        return (data.dims[2] - 1,)
    if "ND" in op.name:
        depth = inputs[1].dims[-1]
        indexed = data.dims[getattr(op, "batch_dims", 0) :]
        return indexed[:depth] if isinstance(depth, int) else indexed
    if op.name in _TABLES:
        return data.dims[:1]
    axis = getattr(op, "axis", None)
    return (data.dims[inputs[-1].ints()[0] if axis is None else axis],)

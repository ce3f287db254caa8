"""The input and the result of following the batch axis through one node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ..core.dims import Dim, OpenDim, Shape, format_shape
from ..core.graph import Layer, Lowered, Node
from ..core.tensor import TensorInfo
from ..edit.edits import Apply, Edit, SetAttribute, Term
from ..inference.propagation import Inference
from ..ops import Op, infer_outputs
from ..problems import Problem, Undecided
from .tensors import Batched, Place, at_batch

Kind: TypeAlias = Literal["reshape", "squeeze", "size", "constant", "mixing", "other"]
PlacementHint: TypeAlias = Literal["rows", "apart", "elsewhere"]
"""What later layers need of an earlier one that has a choice of where to put the samples: a row
for each, an axis of their own, or another place than its first guess."""

FAILS = "so any other batch fails"


class BatchFix(NamedTuple):
    """Edits that let one layer take any batch."""

    title: str
    edits: Callable[[Layer, Term], Iterable[Edit]]
    """Takes the layer, and a term that computes [N] when the model runs."""
    keeps_numbers: bool = True
    adds_layers: bool = False
    """Whether it needs what legacy IR and Caffe lack: shapes that are computed in the model."""


FROM_AXIS_1 = BatchFix("Start at axis 1", lambda layer, _: [SetAttribute(layer, "axis", "1")])


class Blocker(NamedTuple):
    """Why another batch fails or goes wrong at a layer."""

    kind: Kind
    fault: str
    """A clause that says what the layer does, and what follows at another batch."""
    fix: BatchFix | None = None
    inputs: tuple[int, ...] = ()
    """The layer's inputs that hold the batch size."""


class InnerBlocker(NamedTuple):
    """A blocker inside a loop or a branch."""

    way: tuple[tuple[str, int], ...]
    """From the loop on: the name of a body, and the position of a layer in it."""
    blocker: Blocker


class Step(NamedTuple):
    """What another batch does at one node, or at one layer."""

    outputs: tuple[Batched, ...] | None
    """As they are after the fix. None once the batch cannot be followed."""
    blocker: Blocker | None = None
    lift: BatchFix | None = None
    """What the layer needs if an earlier one is made to keep the batch axis that it drops."""
    inner: tuple[InnerBlocker, ...] = ()
    is_for_layer: bool = False
    """Whether a node's step stands for its whole layer, whose other nodes are then skipped."""


UNTRACKED = Step(None)


class NodeContext(NamedTuple):
    """One node, as the sweep reaches it."""

    inference: Inference
    batch: OpenDim
    present: int
    position: int
    lowered: Lowered
    hint: PlacementHint | None
    values: Sequence[Batched]
    """Every tensor of the layer so far, by slot."""
    node: Node

    @property
    def inputs(self) -> list[Batched]:
        return [self.values[value.slot] for value in self.node.inputs]

    @property
    def infos(self) -> tuple[TensorInfo, ...]:
        return tuple(each.info for each in self.inputs)

    @property
    def type(self) -> str:
        return self.lowered.source.type.lower()

    @property
    def is_tensorflow(self) -> bool:
        """Its nodes state their element type as T."""
        return "T" in self.lowered.source.attributes

    @property
    def is_whole_layer(self) -> bool:
        """Whether the node takes the layer's first input and gives its first output."""
        results, node = self.lowered.results, self.node
        return bool(results) and node.inputs[0].slot == 0 and node.outputs[:1] == results[:1]

    @property
    def data(self) -> tuple[Shape, Place]:
        """The first input, which has to be batched."""
        info, place = self.inputs[0]
        assert place is not None
        return info.dims, place

    @property
    def shown(self) -> str:
        """The shape of the layer's first batched input, as the user's format has it."""
        return format_shape(next(each.info.shape for each in self.values if each.place))

    def now(self, shape: Sequence[Dim]) -> Shape:
        """The shape at the model's present batch."""
        return at_batch(shape, self.present)


def try_infer(op: Op, infos: Sequence[TensorInfo]) -> tuple[TensorInfo, ...] | Problem | None:
    """The outputs, or why there are none; None if neither is known."""
    try:
        return infer_outputs(op, tuple(infos))
    except Problem as problem:
        return problem
    except (Undecided, ArithmeticError, LookupError, ValueError):
        return None


def indices(*numbers: int) -> Term:
    return np.array(numbers, np.int64)


def size_list(dims: Sequence[Dim | Term], batch: OpenDim, count: Term) -> Term:
    """A term for a list of sizes, of which some are multiples of the batch."""
    pieces: list[Term] = []
    for dim in dims:
        if isinstance(dim, OpenDim):
            factor = dim // batch
            assert isinstance(factor, int)
            pieces.append(count if factor == 1 else Apply("Multiply", [count, indices(factor)]))
        elif isinstance(dim, int) and pieces and isinstance(pieces[-1], np.ndarray):
            pieces[-1] = np.append(pieces[-1], dim)
        else:
            pieces.append(indices(dim) if isinstance(dim, int) else dim)
    return pieces[0] if len(pieces) == 1 else Apply("Concat", pieces, {"axis": 0})


def item_of(vector: Term, index: int) -> Term:
    return Apply("Gather", [vector, indices(index), np.array(0, np.int64)])

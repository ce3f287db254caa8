"""What every op defines: its attributes, its shape rule and its kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from ..core.attributes import Attributed
from ..core.dims import Dim
from ..core.dtypes import Array
from ..core.tensor import TensorInfo
from ..core.weights import Weights
from .traits import Trait

if TYPE_CHECKING:
    from ..core.graph import Graph, Output


class Machine(Protocol):
    """What the executor offers to the few ops that are not pure functions of their inputs."""

    weights: Weights
    state: dict[str, Array]
    """The variables as the last inference left them."""
    next_state: dict[str, Array]
    """What this inference assigns; it becomes `state` when the inference is over."""
    iterations: int
    """How many the outermost running loop has made, with those of the loops inside it."""

    def run_body(
        self, body: Graph, inputs: Mapping[int, Array], outputs: Sequence[Output]
    ) -> list[Array]:
        """Runs a body. `inputs` is keyed by the positions of its input layers."""
        ...


class Op(Attributed):
    """One version of one operation. Annotated fields are its attributes.

    The parameters of `infer` name its inputs and fix how many it takes; `compute` has the same.
    """

    name: ClassVar[str]
    since: ClassVar[int]
    """The opset that introduced this version."""
    output_count: ClassVar[int] = 1
    traits: ClassVar[Trait] = Trait.NONE
    is_sink: ClassVar[bool] = False
    """Whether the op counts although nothing consumes it."""
    is_foldable: ClassVar[bool] = True
    """Whether `compute` may run while the user types, when every input is a small constant."""
    symbolic_inputs: ClassVar[slice] = slice(0)
    """The inputs that `compute` also accepts as `object` arrays holding open dims."""

    def infer(self, *inputs: Any, **unused: Any) -> TensorInfo | Sequence[TensorInfo]:
        """The outputs' types and shapes. Raises a `Problem` only for what provably cannot work."""
        raise NotImplementedError

    def compute(self, *inputs: Any, **unused: Any) -> Any:
        """The output array, or a tuple or list of them. Inputs are never written to.

        Floats narrower than 32 bits arrive as float32; results are cast to the inferred types.
        """
        raise NotImplementedError

    def run(self, machine: Machine, *inputs: Array) -> Any:
        return self.compute(*inputs)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        """Arithmetic operations, with a multiply-add as two. Moving data counts as none."""
        return 0

    def mixed_axes(self, *inputs: Any, **unused: Any) -> Sequence[int]:
        """The axes of the first input along which one position's result depends on another."""
        return ()

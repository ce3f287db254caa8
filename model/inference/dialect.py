"""The interface through which shape inference asks a format what its layers mean."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import ClassVar, NamedTuple

from ..core.dims import Shape
from ..core.graph import Layer, Value
from ..core.source import SourceLayer
from ..core.tensor import shapes_conflict
from .builder import Builder


class Unconvertible(NamedTuple):
    """Why OpenVINO cannot convert a framework's layer, as a clause followed by advice."""

    message: str
    is_proven: bool


class Dialect(ABC):
    """Instances that compare equal lower every layer alike."""

    has_result_layers: ClassVar[bool] = True
    """False where every output without a consumer is an output of the model."""
    obeys_declared_dims: ClassVar[bool] = False
    """Whether the engine believes the dims on ports, instead of inferring its own."""
    shared_bodies: ClassVar[Collection[str]] = ()
    """The names of bodies that several layers call, so that an edit in one changes them all."""

    @abstractmethod
    def lower(self, builder: Builder) -> Sequence[Value] | None:
        """Adds the nodes of `builder.layer` and returns its outputs; None for an unknown type.

        Raises a `Problem` if the layer cannot work.
        """

    def standard_types(self, layer: SourceLayer) -> Collection[str]:
        """The types that `layer` could have; empty if it declares itself an extension."""
        return ()

    def required_values(self, layer: SourceLayer) -> Collection[str]:
        """The attributes that the engine accepts empty, although only a value makes sense."""
        return ()

    def unconvertible(self, layer: SourceLayer) -> Unconvertible | None:
        """None if OpenVINO can convert the layer, as far as is known, or need not."""
        return None

    def unconvertible_use(self, layer: Layer) -> Unconvertible | None:
        """Likewise, for attributes or inputs that OpenVINO's rule for the type does not take."""
        return None

    def stated_module(self, layer: SourceLayer) -> str | None:
        """The dotted name of the layer's PyTorch module, where metadata gives it."""
        return None

    def tensor_names(self, layer: SourceLayer, port: int) -> tuple[str, ...]:
        """The names by which programs ask the engine for this output."""
        return layer.outputs[port].names

    def ignores_spare_outputs(self) -> bool:
        """Whether a layer may declare more output ports than its op has."""
        return False

    def contradicts(self, declared: Shape | None, inferred: Shape | None) -> bool:
        return shapes_conflict(declared, inferred)

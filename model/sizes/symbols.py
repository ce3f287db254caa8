"""The symbols for the sizes that change, with what each was at export and what it will be."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..core.dims import UNKNOWN, Dim, OpenDim, Shape, format_shape, product, substitute, symbol
from ..core.graph import Layer
from ..core.tensor import TensorInfo

# A size of at least 2 is never taken for an axis that is broadcast.
_MIN_SIZE, _MAX_SIZE = 2, 2**30


class InputAxis(NamedTuple):
    """An axis of a model's input whose size is to change."""

    position: int
    axis: int
    traced: int | None
    """Its size at export; None if the axis is open, and only the constants can tell."""
    wanted: int | None
    """None for any size."""
    is_spatial: bool
    """Whether it is an image's, where a table is stretched. That of a sequence is cut short."""


@dataclass
class _Size:
    origin: InputAxis
    traced: int | None
    wanted: int | None
    quotient_of: tuple[Dim, int] | None = None


class Parts(NamedTuple):
    """How an axis was put together, in order. Its size alone cannot tell H*W from W*H."""

    kind: Literal["sum", "product"]
    dims: Shape


class Sizes:
    def __init__(self, learned: dict[str, int]) -> None:
        """`learned` has the traced sizes that earlier sweeps found, and takes this one's."""
        self._sizes: dict[str, _Size] = {}
        self._learned = learned
        self.parts: dict[Dim, Parts] = {}
        self.limits: dict[InputAxis, tuple[int, Layer]] = {}
        """The largest size that an input's axis can have, with the table that ends there."""

    def add(self, name: str, origin: InputAxis, traced: int | None, wanted: int | None) -> OpenDim:
        self._sizes[name] = _Size(origin, traced or self._learned.get(name), wanted)
        return symbol(name, _MIN_SIZE, _MAX_SIZE)

    def quotient(self, dim: Dim, divisor: int) -> OpenDim | None:
        """None if the wanted size is no multiple of the divisor."""
        traced, wanted = self.traced(dim), self.wanted(dim)
        if isinstance(wanted, int) and wanted % divisor:
            return None
        whole = [size // divisor if isinstance(size, int) else None for size in (traced, wanted)]
        result = self.add(name := f"({dim})/{divisor}", self.origin(dim), *whole)
        self._sizes[name].quotient_of = dim, divisor
        return result

    def quotient_of(self, name: str) -> tuple[Dim, int] | None:
        return self._sizes[name].quotient_of if name in self._sizes else None

    def names(self, dim: object) -> list[str]:
        """Of the changing sizes that a dim depends on."""
        terms = dim.terms if isinstance(dim, OpenDim) else None
        return [s.name for monomial, _ in terms or () for s in monomial if s.name in self._sizes]

    def varies(self, dim: object) -> bool:
        return bool(self.names(dim))

    def affects(self, info: TensorInfo) -> bool:
        return any(map(self.varies, (*(info.shape or ()), *(info.values or ()))))

    def origin(self, dim: Dim) -> InputAxis:
        return self._sizes[self.names(dim)[0]].origin

    def origins(self, dims: Iterable[Dim]) -> set[InputAxis]:
        return {self._sizes[name].origin for dim in dims for name in self.names(dim)}

    def traced(self, dim: Dim) -> Dim:
        """At export, as far as that is known."""
        for name in self.names(dim):
            if (size := self._sizes[name].traced) is not None:
                dim = substitute(dim, name, size)
        return dim

    def wanted(self, dim: Dim) -> Dim:
        """After the change; still open where any size is wanted."""
        for name in self.names(dim):
            if (size := self._sizes[name].wanted) is not None:
                dim = substitute(dim, name, size)
        return dim

    def per_sample(self, dim: Dim) -> Dim:
        """With 1 for every open dim that is not among the changing sizes, such as the batch."""
        terms = dim.terms if isinstance(dim, OpenDim) else None
        for name in {s.name for monomial, _ in terms or () for s in monomial} - self._sizes.keys():
            dim = substitute(dim, name, 1)
        return dim

    def stays(self, dim: Dim) -> bool:
        """Whether nothing in it changes. An equal size does not show that: H*W is W*H."""
        sizes = [self._sizes[name] for name in self.names(dim)]
        return all(each.wanted and each.wanted == each.traced for each in sizes)

    def traced_shape(self, dims: Iterable[Dim]) -> Shape:
        return tuple(map(self.traced, dims))

    def traced_input(self, axis: InputAxis) -> int | None:
        """If only a later size is known, the two are taken to be in the ratio that they will be."""
        own = (size for size in self._sizes.values() if size.origin == axis and size.traced)
        size = next(own, None)
        if size is None or size.traced is None or size is self._sizes[input_name(axis)]:
            return size and size.traced
        return size.traced * axis.wanted // size.wanted if axis.wanted and size.wanted else None

    def learn(self, dim: Dim, size: int) -> bool:
        """Takes `size` for what `dim` was at export. False if that does not tell one symbol."""
        unknown = self.traced(dim)
        names = self.names(unknown)
        if len(names) != 1:
            return False
        offset, at_one = (substitute(unknown, names[0], value) for value in (0, 1))
        if not (isinstance(offset, int) and isinstance(at_one, int)) or at_one <= offset:
            return False
        value, rest = divmod(size - offset, at_one - offset)
        if rest or value < _MIN_SIZE:
            return False
        self._sizes[names[0]].traced = self._learned[names[0]] = value
        return True

    def was(self, dim: Dim, size: Dim) -> bool:
        """Whether a constant `size` is what the changing `dim` was at export. It may learn so."""
        if not (self.varies(dim) and isinstance(size, int)) or size < _MIN_SIZE:
            return False
        return self.traced(dim) == size or self.learn(dim, size)

    def with_traced(self, size: int, origin: InputAxis) -> Iterator[OpenDim]:
        """The symbols from this input axis that had the size, the latest first."""
        for name, each in reversed(self._sizes.items()):
            if (each.traced, each.origin) == (size, origin):
                yield symbol(name, _MIN_SIZE, _MAX_SIZE)

    def limit(self, dim: Dim, maximum: int, table: Layer) -> None:
        """`dim` must not pass `maximum`."""
        origin, traced = self.origin(dim), self.traced(dim)
        name = input_name(origin)
        size = self._sizes[name].traced
        # A size that a stride has made is known to fit only up to the traced one.
        offset = dim - symbol(name, _MIN_SIZE, _MAX_SIZE)
        if isinstance(offset, int):
            size = maximum - offset
        elif not isinstance(traced, int) or traced > maximum:
            return
        if size is not None and size < self.limits.get(origin, (_MAX_SIZE,))[0]:
            self.limits[origin] = size, table

    def factors(self, dims: Sequence[Dim]) -> list[Dim]:
        """Those of the flattened tensor, from the outermost on."""
        found: list[Dim] = []
        for dim in dims:
            parts = self.parts.get(dim)
            found += self.factors(parts.dims) if parts and parts.kind == "product" else [dim]
        return found

    def note_parts(self, kind: Literal["sum", "product"], dims: Sequence[Dim]) -> Dim:
        total = product(dims) if kind == "product" else sum(dims, 0)
        if len(dims) > 1 and self.varies(total):
            self.parts[total] = Parts(kind, tuple(dims))
        return total

    def shown(self, shape: Shape | None) -> str:
        """With `?` for each size that changes."""
        return format_shape(shape and [UNKNOWN if self.varies(dim) else dim for dim in shape])


def input_name(axis: InputAxis) -> str:
    return f"input {axis.position}[{axis.axis}]"

"""Symbolic dimensions: an integer, a bounded unknown, or a polynomial in named symbols."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias


class Symbol(NamedTuple):
    name: str
    low: int
    high: float


Monomial: TypeAlias = tuple[Symbol, ...]
Terms: TypeAlias = tuple[tuple[Monomial, int], ...]


@dataclass(frozen=True, slots=True)
class OpenDim:
    """A number that is not known before the model runs.

    `terms` is its polynomial, or None when only the bounds are known. `==` compares that
    description; `same` and `differ` say what can be proved about the numbers.
    """

    low: float = 0
    high: float = math.inf
    terms: Terms | None = None

    def __add__(self, other: Dim | float) -> Dim:
        operand = _as_dim(other)
        mine, theirs = _terms(self), _terms(operand)
        if mine is not None and theirs is not None:
            return _polynomial(mine + theirs)
        low, high = bounds(operand)
        return between(self.low + low, self.high + high)

    def __mul__(self, other: Dim | float) -> Dim:
        operand = _as_dim(other)
        mine, theirs = _terms(self), _terms(operand)
        if mine is not None and theirs is not None:
            return _polynomial((tuple(sorted(m + n)), a * b) for m, a in mine for n, b in theirs)
        corners = [a * b if a and b else 0 for a in bounds(self) for b in bounds(operand)]
        return between(min(corners), max(corners))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim | float) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim | float) -> Dim:
        return -self + _as_dim(other)

    def __floordiv__(self, other: Dim | float) -> Dim:
        return _divide(self, _as_dim(other))

    def __rfloordiv__(self, other: Dim | float) -> Dim:
        return _divide(_as_dim(other), self)

    def __str__(self) -> str:
        if self.terms is not None:
            return "+".join(_format_term(*term) for term in self.terms).replace("+-", "-")
        if self.high == math.inf:
            return "?"
        return f"{int(max(self.low, 0))}..{int(self.high)}"


Dim: TypeAlias = int | OpenDim
Shape: TypeAlias = tuple[Dim, ...]

UNKNOWN = OpenDim()
"""A size about which nothing is known."""

ANY_NUMBER = OpenDim(low=-math.inf)
"""An element of a tensor about which nothing is known: unlike a size, it may be negative."""

# Products of sums grow quickly, and no real shape needs more terms than this.
_MAX_TERMS = 8


def symbol(name: str, low: int = 0, high: float = math.inf) -> OpenDim:
    return OpenDim(low, high, (((Symbol(name, low, high),), 1),))


def between(low: float, high: float) -> Dim:
    return int(low) if low == high else OpenDim(low, high)


def bounds(dim: Dim) -> tuple[float, float]:
    return (dim.low, dim.high) if isinstance(dim, OpenDim) else (dim, dim)


def is_anonymous(dim: Dim) -> bool:
    """Whether nothing but bounds is known about `dim`."""
    return isinstance(dim, OpenDim) and dim.terms is None


def same(a: Dim, b: Dim) -> bool:
    """Whether the two are provably equal."""
    return a == b and not is_anonymous(a)


def differ(a: Dim, b: Dim) -> bool:
    """Whether the two are provably unequal."""
    low, high = bounds(a - b)
    return low > 0 or high < 0


def less(a: Dim, b: Dim) -> bool:
    """Whether `a` is provably smaller than `b`."""
    return bounds(a - b)[1] < 0


def merge(a: Dim, b: Dim) -> Dim:
    """The better description of two dims that have to be equal."""
    return b if isinstance(a, OpenDim) and (isinstance(b, int) or a.terms is None) else a


def widen(a: Dim, b: Dim) -> Dim:
    """A dim that covers both."""
    return a if a == b else UNKNOWN


def minimum(a: Dim, b: Dim) -> Dim:
    low, high = bounds(a - b)
    if high <= 0:
        return a
    if low >= 0:
        return b
    return between(*map(min, bounds(a), bounds(b)))


def maximum(a: Dim, b: Dim) -> Dim:
    return -minimum(-a, -b)


def ceil_div(a: Dim, b: Dim) -> Dim:
    return -(-a // b)


def product(dims: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return total


def mentions(dim: Dim, name: str) -> bool:
    """Whether `dim` depends on the symbol called `name`."""
    return any(s.name == name for monomial, _ in _terms(dim) or () for s in monomial)


def substitute(dim: Dim, name: str, value: Dim) -> Dim:
    """`dim` with `value` in the place of the symbol called `name`."""
    if not mentions(dim, name):
        return dim
    total: Dim = 0
    for monomial, factor in _terms(dim) or ():
        total += factor * product(value if s.name == name else symbol(*s) for s in monomial)
    return total


def unnamed(shape: Shape | None) -> Shape | None:
    """Without the names that only irlens has for open dims."""
    return shape and tuple(between(*bounds(dim)) for dim in shape)


def format_shape(shape: Iterable[Dim | float] | None) -> str:
    return "[...]" if shape is None else f"[{','.join(map(str, shape))}]"


def _as_dim(number: Dim | float) -> Dim:
    # Shape arithmetic often passes through floating point, and stays exact for whole numbers.
    if isinstance(number, OpenDim):
        return number
    return int(number) if float(number).is_integer() else ANY_NUMBER


def _terms(dim: Dim) -> Terms | None:
    return dim.terms if isinstance(dim, OpenDim) else (((), dim),)


def _polynomial(terms: Iterable[tuple[Monomial, int]]) -> Dim:
    factors: dict[Monomial, int] = {}
    for monomial, factor in terms:
        factors[monomial] = factors.get(monomial, 0) + factor
    kept = tuple(sorted(((m, f) for m, f in factors.items() if f), reverse=True))
    low = high = 0
    for monomial, factor in kept:
        ends = (math.prod(s.low for s in monomial), math.prod(s.high for s in monomial))
        low += factor * ends[factor < 0]
        high += factor * ends[factor > 0]
    if low == high or len(kept) > _MAX_TERMS:
        return between(low, high)
    return OpenDim(low, high, kept)


def _divide(dividend: Dim, divisor: Dim) -> Dim:
    if same(dividend, divisor):
        return 1
    above, below = _terms(dividend), _terms(divisor)
    if above is not None and below is not None and len(below) == 1 and divisor != 0:
        quotient = _divide_terms(above, *below[0])
        if quotient is not None:
            return quotient
    low, high = bounds(dividend)
    if isinstance(divisor, int) and divisor:
        ends = [end / divisor if math.isinf(end) else end // divisor for end in (low, high)]
        return between(min(ends), max(ends))
    return between(0, high) if low >= 0 and bounds(divisor)[0] >= 0 else ANY_NUMBER


def _divide_terms(terms: Terms, symbols: Monomial, divisor: int) -> Dim | None:
    quotient: list[tuple[Monomial, int]] = []
    for monomial, factor in terms:
        rest = list(monomial)
        for each in symbols:
            if each not in rest:
                return None
            rest.remove(each)
        # Only the constant term may leave a remainder: (2N + 1) // 2 is N.
        if monomial and factor % divisor:
            return None
        quotient.append((tuple(rest), factor // divisor))
    return _polynomial(quotient)


def _format_term(monomial: Monomial, factor: int) -> str:
    names = [s.name for s in monomial]
    return "*".join(names if factor == 1 and names else [str(factor), *names])

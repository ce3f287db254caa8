"""How large a model may be. Each limit lies far above real models; docs/limits.md lists them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from .problems import IrlensError

MAX_RANK = 64
MAX_CALL_DEPTH = 32

_Type = TypeVar("_Type", bound=Hashable)


class LimitError(IrlensError):
    """The model is past a limit, so it is not analysed at all."""


class Limit(NamedTuple):
    maximum: int
    what: str

    def enforce(self, count: int, layer: str = "") -> None:
        if count > self.maximum:
            place = f" in '{layer[:80]}'" if layer else ""
            raise LimitError(
                f"expected at most {self.maximum:,} {self.what}, found more{place}. That is the "
                "limit of irlens: split the model, or export it again if it is damaged"
            )


LAYERS = Limit(250_000, "layers")
TAGS = Limit(10_000_000, "XML tags")
FIELDS = Limit(10_000_000, "fields")
PORTS = Limit(10_000, "inputs or outputs on a layer")
ATTRIBUTES = Limit(1_000, "attributes on an XML tag")
VALUE_LENGTH = Limit(1_000_000, "characters in a layer's attribute")
BODY_DEPTH = Limit(32, "levels of nested bodies")


def written_out_count(types: Iterable[_Type], functions: Mapping[_Type, Iterable[_Type]]) -> int:
    """How many nodes these stand for, where each function is given as the types of its nodes.

    Functions that call each other several times multiply a small file without bound.
    """
    counts: dict[_Type, int] = {}

    def count(kind: _Type, depth: int) -> int:
        if kind in functions and kind not in counts and depth < MAX_CALL_DEPTH:
            counts[kind] = 0  # A recursive call is not written out.
            counts[kind] = sum(count(inner, depth + 1) for inner in functions[kind])
        return 1 + counts.get(kind, 0)

    return sum(count(kind, 0) for kind in types)

"""What OpenVINO's reader asks of an op's inputs, beyond what the op needs in every format.

The table is measured by `tests/model/formats/ir/measure_inputs.py`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ....core.attributes import input_names
from ....core.dims import format_shape
from ....core.dtypes import ELEMENT_TYPES, is_float, is_integer
from ....core.graph import Value
from ....ops import Op, find_op
from ....problems import ShapeProblem, TypeProblem

TABLE = Path(__file__).with_name("inputs.txt")


class _Demand(NamedTuple):
    input: int
    like: int | None
    """The earlier input whose element type it must have."""
    types: frozenset[str]
    """Empty if it takes any."""
    ranks: tuple[int, ...]
    """For an input with one element. Empty if it takes any."""


def check_inputs(definition: type[Op], inputs: Sequence[Value]) -> None:
    for index, like, types, ranks in _demands().get(definition, ()):
        if index >= len(inputs):
            return
        dtype, shape, _ = inputs[index].info
        if types and dtype and dtype not in types:
            expected = f"{_describe(types, dtype)} as {_name(definition, index)}"
            raise TypeProblem(f"expected {expected}, found {dtype}", input=index)
        if like is not None and dtype and inputs[like].dtype not in (None, dtype):
            both = f"{_name(definition, like)} and {_name(definition, index)}"
            raise TypeProblem(
                f"expected one element type for {both}, found {inputs[like].dtype} and {dtype}",
                input=index,
            )
        if ranks and shape is not None and len(shape) not in ranks and set(shape) <= {1}:
            expected = f"{_name(definition, index)} of rank {' or '.join(map(str, ranks))}"
            raise ShapeProblem(f"expected {expected}, found {format_shape(shape)}", input=index)


@cache
def _demands() -> dict[type[Op] | None, list[_Demand]]:
    found: dict[type[Op] | None, list[_Demand]] = {}
    for line in TABLE.read_text("ascii").splitlines()[1:]:
        name, opset, index, *words = line.split()
        facts = {key: value.split(",") for key, value in (word.split("=") for word in words)}
        like = int(facts["like"][0]) if "like" in facts else None
        ranks = tuple(map(int, facts.get("ranks", ())))
        definition = find_op(name, int(opset))
        # Two versions that mean the same share a definition, which the older one describes.
        if definition and definition.since == int(opset):
            demand = _Demand(int(index), like, frozenset(facts.get("types", ())), ranks)
            found.setdefault(definition, []).append(demand)
    return found


def _name(definition: type[Op], index: int) -> str:
    names, _, most = input_names(definition.infer, 1)
    is_named = index < (len(names) if most == len(names) else len(names) - 1)
    return f"'{names[index]}'" if is_named else f"input {index}"


def _describe(types: frozenset[str], found: str) -> str:
    words, rest = [], [name for name in ELEMENT_TYPES if name in types]
    for word, belongs in (("floating-point numbers", is_float), ("integers", is_integer)):
        if sum(map(belongs, rest)) > sum(map(belongs, ELEMENT_TYPES)) / 2 and not belongs(found):
            words.append(word)
            rest = [name for name in rest if not belongs(name)]
    # OpenVINO counts nf4 among the integers, which would only puzzle.
    return " or ".join(words + [name for name in rest if name != "nf4"])

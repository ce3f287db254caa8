"""The inputs and outputs of each of TensorFlow's ops."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from .protos import Message
from .tensors import type_name

_MAX_LIST_LENGTH = 1 << 16


class Argument(NamedTuple):
    """One tensor of a node. Those of a list share a name."""

    name: str
    position: int
    type: str | None


class Formal(NamedTuple):
    """An input or an output in an op's definition."""

    name: str
    type: str
    """Such as DT_FLOAT, or the attribute that gives the type, or the types of a mixed list."""
    is_list: bool
    length: str
    """For a list of one type, the attribute that gives its length."""


class Signature(NamedTuple):
    inputs: Sequence[Formal]
    outputs: Sequence[Formal]


@cache
def all_signatures() -> dict[str, str]:
    """Each op's `inputs > outputs` as `name:type`. `*N` marks a list, `*` one of mixed types."""
    lines = Path(__file__).with_name("signatures.txt").read_text().splitlines()[1:]
    return dict(line.split(" ", 1) for line in lines)


@lru_cache(maxsize=4096)
def signature(op: str) -> Signature | None:
    if op not in all_signatures():
        return None
    inputs, outputs = (tuple(map(_formal, s.split())) for s in all_signatures()[op].split(">"))
    return Signature(inputs, outputs)


def inputs_of(node: Message) -> Sequence[Argument] | None:
    found = signature(node.op)
    return found and _arguments(node, found.inputs)


def outputs_of(node: Message) -> Sequence[Argument] | None:
    found = signature(node.op)
    return found and _arguments(node, found.outputs)


def _formal(spelled: str) -> Formal:
    name, _, kind = spelled.partition(":")
    kind, star, length = kind.partition("*")
    return Formal(name, kind, bool(star), length)


def _arguments(node: Message, formals: Sequence[Formal]) -> list[Argument] | None:
    """None if the node does not give the length of a list."""
    arguments = []
    for name, kind, is_list, length in formals:
        if is_list and (length or kind) not in node.attr:
            return None
        if is_list and not length:
            types = [type_name(number) for number in node.attr[kind].list.type]
        else:
            stated = type_name(node.attr[kind].type) if kind in node.attr else None
            count = min(node.attr[length].i, _MAX_LIST_LENGTH) if is_list else 1
            types = [kind if kind.startswith("DT_") else stated] * count
        arguments += [Argument(name, index, each) for index, each in enumerate(types)]
    return arguments

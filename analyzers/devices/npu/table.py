"""The compiler's recorded verdicts on models of one op each, and the layers that they cover."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ....model.core.graph import Node, Value
from ....model.ops.data.boundary import Parameter, Result
from ..work import Work

MAX_PROBED_RANK = 7


class Verdicts(NamedTuple):
    """A case is conditions joined by `&`, such as `type=f16&destination_type=bf16`."""

    refused: tuple[str, ...] = ()
    taken: tuple[str, ...] = ()


def verdicts_on(op: str) -> Verdicts:
    return _read_table().get(op, Verdicts())


def refused_cases(work: Work, node: Node) -> Iterator[str]:
    """The refused cases of the node's op whose conditions all hold for it."""
    is_conversion = node.op.name in ("Convert", "ConvertLike")
    if refused := verdicts_on("Convert" if is_conversion else node.op.name).refused:
        holding = set(_conversion(work, node) if is_conversion else _conditions(work, node))
        yield from (case for case in refused if holding.issuperset(case.split("&")))


def data_of(node: Node) -> Value:
    """The tensor whose type and rank the probes vary."""
    return (*node.inputs, *node.outputs)[1 if node.op.name == "Select" else 0]


@cache
def _read_table() -> dict[str, Verdicts]:
    lines = Path(__file__).with_name("verdicts.txt").read_text("utf-8").splitlines()
    rows = (line.split("|") for line in lines if not line.startswith("#"))
    return {
        op.strip(): Verdicts(tuple(refused.split()), tuple(taken.split()))
        for op, refused, taken in rows
    }


def _conversion(work: Work, node: Node) -> Iterator[str]:
    """Inside a model, the compiler takes f32 for f16."""
    layer, source, target = work.layer, node.inputs[0].dtype, node.outputs[0].dtype
    if source == "f32" and not any(each and each.node(Parameter) for each in layer.producers[:1]):
        source = "f16"
    if target == "f32" and not any(each.node(Result) for each, _ in layer.consumers()):
        target = "f16"
    yield from (f"type={source}", f"destination_type={target}")


def _conditions(work: Work, node: Node) -> Iterator[str]:
    data, attributes = data_of(node).info, node.op.spelled()
    yield from ("plain", f"type={data.dtype}", f"inputs={len(node.inputs)}")
    yield from (f"{name}={value.lower()}" for name, value in attributes.items())
    if data.shape is not None:
        yield f"rank={min(len(data.shape), MAX_PROBED_RANK)}"
        if data.shape[:1] == (1,):
            yield "batch=1"
        if 0 in (data.static_shape or ()):
            yield "empty"
    if attributes.get("axis", "").startswith("-"):
        yield "negative-axis"
    if set(attributes.get("dilations", "").split(",")) - {"1", ""}:
        yield "dilated"
    # A body's inputs may be constants of the graph around it.
    if work.layer.view.owner is None:
        fed = enumerate(node.inputs)
        yield from (f"varying={index}" for index, value in fed if value.slot in work.varying)

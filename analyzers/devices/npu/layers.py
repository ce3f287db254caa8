"""Words what the compiler refuses in a layer, and fixes it where the values can stay the same."""

from __future__ import annotations

import inspect

from ....model.core.dims import format_shape, unnamed
from ....model.core.graph import Node
from ....model.core.weights import Weights
from ....model.edit.edits import Apply, Feed, SetAttribute
from ....model.edit.rewiring import source_of
from ....model.ops.data.boundary import Result
from ...config.releases import Release
from ...engine.finding import Fix
from ..work import Work
from .table import data_of, refused_cases, verdicts_on

_ON_HOST = "cut the model here and do the rest on the host"


def describe_refusal(work: Work, _: Release | None) -> str:
    """The end of a sentence that starts with the compiler, and advice; empty if it is taken."""
    found = find_refusal(work)
    return _describe(*found) if found else ""


def find_refusal(work: Work) -> tuple[Node, str] | None:
    # The limit on an output is reported on the layer that gives it.
    nodes = (node for node in work.nodes if not isinstance(node.op, Result))
    return next(((node, case) for node in nodes for case in refused_cases(work, node)), None)


def fix_refusal(work: Work, _: Weights) -> Fix | None:
    found, layer = find_refusal(work), work.layer
    if not found or len(layer.lowered.nodes) != 1 or None in layer.producers:
        return None
    node, case = found
    if case.endswith("negative-axis"):
        axis = str(int(node.op.spelled()["axis"]) + data_of(node).rank)
        return Fix(f"Set the axis to {axis}", lambda: [SetAttribute(layer, "axis", axis)])
    if case in ("type=i8", "type=u8") and node.outputs[0].dtype == "boolean":
        terms = [
            Apply("Convert", [source_of(layer, i)], {"destination_type": "i32"}) for i in (0, 1)
        ]
        return Fix("Compare in i32", lambda: [Feed(layer, *each) for each in enumerate(terms)])
    return None


def _describe(node: Node, case: str) -> str:
    op, data = node.op.name, data_of(node).info
    condition = case.rpartition("&")[2]
    kind, _, value = condition.partition("=")
    rank = f" of {len(data.shape or ())} dims" if "rank=" in case else ""
    match kind:
        case "plain":
            return f"does not support {op}. Write it with other layers, or {_ON_HOST}."
        case "type" if op == "Parameter":
            return f"takes no input of type {value}. Convert it on the host, to f32, i32 or u8."
        case "type":
            return f"refuses {op} on {value}. Compute it in {_taken_types(op)}."
        case "destination_type":
            return (
                f"cannot convert {data.dtype} to {node.outputs[0].dtype} here. Use another type, "
                "or convert on the host."
            )
        case "varying":
            return (
                f"needs a constant for {_operand(node, int(value))} of {op}{rank}, which here "
                f"depends on the model's input. Export the model with a fixed value, or {_ON_HOST}."
            )
        case "rank" if op == "Parameter":
            return (
                f"takes inputs of at most 5 dims, and this is {format_shape(unnamed(data.shape))}. "
                "Merge axes on the host, and reshape inside the model."
            )
        case "rank":
            return f"refuses {op} on a tensor{rank}. Reshape before and after it."
        case "empty":
            shape = format_shape(unnamed(data.shape))
            return f"fails on a tensor without elements, here {shape}. Remove what is empty."
        case "negative-axis":
            return f"refuses a negative axis in {op} on a tensor{rank}. Count it from the front."
        case "dilated":
            return f"refuses {op} with dilations. Write it with other layers, or {_ON_HOST}."
        case "inputs":
            return f"refuses {op} with only {value} inputs. Give it the optional one too."
        case _:
            return f"refuses {op} with {condition}. Write it with other layers, or {_ON_HOST}."


def _operand(node: Node, index: int) -> str:
    parameters = inspect.signature(node.op.infer).parameters.values()
    names = [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    return f"input {index} ({names[index]})" if index < len(names) else f"input {index}"


def _taken_types(op: str) -> str:
    verdicts = verdicts_on(op)
    floats = "f16" if "type=f32" in verdicts.refused else "f32"
    return f"{floats} or i32" if "type=i32" in verdicts.taken else floats

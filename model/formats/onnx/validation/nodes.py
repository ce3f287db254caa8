"""Checks that a node has only the attributes, inputs and outputs that its opset gives it.

ONNX Runtime refuses any other. OpenVINO passes over an unknown attribute without a word, and so
would a lowering, which then describes another node than the one that was meant.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache

import numpy as np
from onnx import AttributeProto, checker, defs, helper

from ....core.dtypes import Array, storage_type
from ....problems import AttributeProblem, MovedAttributeProblem, PortProblem
from ..attributes import kind_of, value_of
from ..natives import Operator, find_schema
from ..tensors import as_text

_Option = defs.OpSchema.FormalParameterOption
_CHOICES = (
    *("approximate", "auto_pad", "case_change_action", "coordinate_transformation_mode"),
    *("direction", "keep_aspect_ratio_policy", "mode", "nearest_mode", "padding_mode"),
)
"""The attributes in which ONNX Runtime refuses any word that ONNX does not define."""
_INPUT_NAMES = {("Pad", "value"): "constant_value", ("TopK", "k"): "K"}
"""Of the attributes that became an input of another name."""


def check_node(
    operator: Operator,
    schema: defs.OpSchema,
    dtype: str | None,
    *,
    takes_any_attribute: bool = False,
) -> None:
    """`dtype` is that of the node's first input."""
    try:
        if not takes_any_attribute:
            _check_attributes(operator, schema, dtype)
        _check_choices(operator, schema)
    except AttributeProblem as problem:
        problem.advice = f"ONNX Runtime refuses the model. {problem.advice}"
        raise
    _check_ports(operator, schema)


def _check_attributes(operator: Operator, schema: defs.OpSchema, dtype: str | None) -> None:
    known = schema.attributes if operator.node.attribute else {}
    unknown = [a for a in operator.node.attribute if a.name not in known and _is_refused(a, schema)]
    # An opset that is newer than the onnx package may have added it.
    if not unknown or (not operator.domain and operator.version > defs.onnx_opset_version()):
        return
    name = as_text(unknown[0].name)
    message = f"{schema.name} has no attribute '{name}' in opset {operator.version}"
    versions = range(1, max(operator.version, defs.onnx_opset_version()) + 1)
    having = [at for at in versions if (s := _schema_in(at, schema)) and name in s.attributes]
    if not having:
        close = get_close_matches(name, list(known), 1)
        advice = f"Did you mean '{close[0]}'?" if close else "Remove it."
        raise AttributeProblem(message, attribute=name, advice=advice)
    if having[0] > operator.version:
        advice = f"Remove it, or export the model with opset {having[0]} or later."
        raise AttributeProblem(message, attribute=name, advice=advice)
    older = _schema_in(having[-1], schema)
    assert older is not None
    export = f"export the model with opset {having[-1]}"
    if _input_index(schema, name) is None:
        raise AttributeProblem(message, attribute=name, advice=f"Remove it, or {export}.")
    message += f": it is an input since opset {having[-1] + 1}"
    advice = f"Give it as an input, or {export}."
    if len(operator.node.input) == 1 and (inputs := _as_inputs(unknown, older, schema, dtype)):
        raise MovedAttributeProblem(message, inputs, advice=advice)
    raise AttributeProblem(message, attribute=name, advice=advice)


def _check_choices(operator: Operator, schema: defs.OpSchema) -> None:
    seen = set[str]()
    for attribute in operator.node.attribute:
        if (name := as_text(attribute.name)) in seen:
            raise AttributeProblem(f"it has '{name}' twice", attribute=name, advice="Remove one.")
        seen.add(name)
        is_choice = name in _CHOICES and attribute.s and not operator.domain
        # An opset that is newer than the onnx package may have added the value.
        if not is_choice or operator.version > defs.onnx_opset_version():
            continue
        value, words = as_text(attribute.s), _described_words(schema.name, name)
        if words and value not in words:
            spellings = {word.lower(): word for word in words}
            close = get_close_matches(value.lower(), spellings, 1, 0.75)
            advice = f"Did you mean '{spellings[close[0]]}'?" if close else "Correct it."
            message = f"expected a '{name}' that ONNX defines, found '{value[:60]}'"
            raise AttributeProblem(message, attribute=name, advice=advice)


@cache
def _described_words(op_type: str, attribute: str) -> set[str]:
    """A schema names the values of a choice only in its text. That of any opset counts."""
    schemas = {find_schema(op_type, at) for at in range(1, defs.onnx_opset_version() + 1)}
    having = [each for each in schemas if each and attribute in each.attributes]
    texts = [each.attributes[attribute].description for each in having]
    if not all(texts):
        return set()
    return set(re.findall(r"\w+", " ".join([*texts, *(each.doc or "" for each in having)])))


def _is_refused(attribute: AttributeProto, schema: defs.OpSchema) -> bool:
    """Some schemas, and all for some names, allow what they do not list. Only the checker knows."""
    if find_schema(schema.name, schema.since_version, schema.domain) is None:
        return not as_text(attribute.name).startswith("__")
    context = checker.C.CheckerContext()  # pyright: ignore[reportAttributeAccessIssue]
    context.ir_version = checker.DEFAULT_CONTEXT.ir_version
    context.opset_imports = {schema.domain: schema.since_version}
    inputs, outputs = ["x"] * schema.min_input, ["y"] * max(schema.min_output, 1)
    node = helper.make_node(schema.name, inputs, outputs, domain=schema.domain)
    node.attribute.append(helper.make_attribute(as_text(attribute.name), 0))
    try:
        checker.check_node(node, context)
    except checker.ValidationError as error:
        return "Unrecognized attribute" in str(error)
    return False


def _schema_in(opset: int, schema: defs.OpSchema) -> defs.OpSchema | None:
    return find_schema(schema.name, opset, schema.domain)


def _input_index(schema: defs.OpSchema, attribute: str) -> int | None:
    name = _INPUT_NAMES.get((schema.name, attribute), attribute)
    return next((at for at, each in enumerate(schema.inputs) if each.name == name), None)


def _as_inputs(
    attributes: Sequence[AttributeProto],
    older: defs.OpSchema,
    schema: defs.OpSchema,
    dtype: str | None,
) -> dict[str, tuple[int, Array]] | None:
    """The inputs that mean what the attributes did in `older`, if all of them have one."""
    inputs: dict[str, tuple[int, Array]] = {}
    for attribute in attributes:
        index, was = _input_index(schema, attribute.name), older.attributes.get(attribute.name)
        if index is None or was is None or attribute.type != kind_of(was):
            return None
        array = np.array(value_of(attribute), ndmin=1 if schema.name == "TopK" else 0)
        if attribute.type in (AttributeProto.INT, AttributeProto.INTS):
            array = array.astype(np.int64)
        elif schema.inputs[index].type_str != schema.inputs[0].type_str:
            array = array.astype(np.float32)
        elif dtype is None:
            return None
        else:
            with np.errstate(all="ignore"):
                array = array.astype(storage_type(dtype))
        inputs[attribute.name] = index, array
    return inputs


def _check_ports(operator: Operator, schema: defs.OpSchema) -> None:
    node = operator.node
    sides = (
        ("input", node.input, schema.inputs, schema.min_input, schema.max_input),
        ("output", node.output, schema.outputs, schema.min_output, schema.max_output),
    )
    for noun, names, formal, least, most in sides:
        required = (_Option.Single, _Option.Variadic) if noun == "input" else (_Option.Single,)
        if not least <= len(names) <= most:
            wanted = f"at least {least}" if len(names) < least else f"at most {most}"
            listed = ", ".join(parameter.name for parameter in formal)
            plural = "" if wanted.endswith(" 1") else "s"
            raise PortProblem(
                f"expected {wanted} {noun}{plural} ({listed}), found {len(names)}",
                advice=_advise_newer_opset(operator, schema),
            )
        for index, name in enumerate(names):
            # The last parameter may stand for a list.
            if not name and (parameter := formal[min(index, len(formal) - 1)]).option in required:
                raise PortProblem(
                    f"expected a tensor as {noun} {index} ({parameter.name}), found none"
                )


def _advise_newer_opset(operator: Operator, schema: defs.OpSchema) -> str | None:
    count = len(operator.node.input)
    later = range(operator.version + 1, defs.onnx_opset_version() + 1)
    taking = (at for at in later if (s := _schema_in(at, schema)) and count <= s.max_input)
    if count > schema.max_input and (opset := next(taking, None)):
        return (
            f"It takes {count} inputs only since opset {opset}, and the model has opset "
            f"{operator.version}: export it again with opset {opset} or later."
        )
    return None

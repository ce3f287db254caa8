"""Which operators OpenVINO can convert.

`openvino_operators.txt` names the release, and lists by domain what its ONNX frontend has a rule
for. `tests/model/formats/onnx/engines/measure_openvino.py` writes it, and says how.
"""

from __future__ import annotations

from difflib import get_close_matches
from functools import cache
from pathlib import Path

from onnx import defs

from ....core.graph import Layer
from ....inference.dialect import Unconvertible
from ..natives import Operator, domain_name, find_schema
from ..tensors import as_text
from .onnxruntime import find_own_operator, installed, operator_names
from .openvino_uses import find_unconvertible_use

_ADVICE = "Export it as standard operators, or load an extension that converts it."


def find_obstacle(operator: Operator) -> Unconvertible | None:
    release, rules = _measured()
    domain, name = operator.domain, as_text(operator.node.op_type)
    if name in rules.get(domain, ()):
        return None
    no_rule = f"OpenVINO {release} has no rule to convert"
    if domain not in rules:
        return Unconvertible(f"{no_rule} any operator of the domain {domain}. {_ADVICE}", True)
    own = operator_names(domain) if domain else ()
    if own and name not in own and installed():
        close = get_close_matches(name, own, 1, 0.8)
        advice = f"Did you mean '{close[0]}'?" if close else _ADVICE
        message = f"ONNX Runtime has no such operator in {domain}, and {no_rule} it. {advice}"
        return Unconvertible(message, True)
    if domain or find_own_operator(operator):
        return Unconvertible(
            f"{no_rule} this operator of {domain or 'ONNX Runtime'}. {_ADVICE}", False
        )
    newest = defs.onnx_opset_version()
    if find_schema(name, newest) or operator.opsets.get("", 0) > newest:
        advice = "Export the model without it, or load an extension that converts it."
        return Unconvertible(f"{no_rule} this operator. {advice}", False)
    close = get_close_matches(name, rules[""], 1, 0.8)
    advice = f"Did you mean '{close[0]}'?" if close else _ADVICE
    return Unconvertible(f"ONNX has no such operator, and {no_rule} it. {advice}", True)


def find_obstacle_in_use(layer: Layer) -> Unconvertible | None:
    use = find_unconvertible_use(layer)
    return Unconvertible(f"OpenVINO {_measured()[0]} cannot convert {use}", False) if use else None


@cache
def _measured() -> tuple[str, dict[str, set[str]]]:
    release, *lines = (
        Path(__file__).with_name("openvino_operators.txt").read_text("ascii").splitlines()
    )
    rules: dict[str, set[str]] = {}
    for domain, name in map(str.split, lines):
        rules.setdefault(domain_name(domain), set()).add(name)
    return release, rules

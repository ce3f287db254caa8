"""Which versions, operators and element types ONNX Runtime loads.

The lists beside this file are written by `tests/model/formats/onnx/engines/measure_onnxruntime.py`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from onnx import defs

from ..natives import Operator, domain_name
from ..tensors import as_text

_Schema = defs.OpSchema
_NO_END = 999


class Limits(NamedTuple):
    release: str
    ir_version: int
    opsets: Mapping[str, int]


class Kernel(NamedTuple):
    """Of the CPU, for the versions of an operator from `first` to `last`."""

    first: int
    last: int
    types: Mapping[str, frozenset[str]]
    """By type parameter. One that is absent takes whatever the schema allows."""

    def computes(self, version: int) -> bool:
        """A kernel without an end serves its own version, and none that was defined later."""
        return self.first <= version <= (self.first if self.last == _NO_END else self.last)


class OwnOperator(NamedTuple):
    """One that ONNX Runtime defines, and ONNX does not."""

    schema: _Schema
    is_strict: bool
    """Whether it refuses attributes that it does not know."""


@cache
def releases() -> list[Limits]:
    """Oldest first."""
    found = []
    for release, *entries in map(str.split, _lines("releases")):
        numbers = {domain_name(name): int(n) for name, n in (e.split("=") for e in entries)}
        found.append(Limits(release, numbers.pop("ir"), numbers))
    return found


@cache
def installed() -> Limits | None:
    """None for a release that is newer than all that were measured."""
    from importlib.metadata import PackageNotFoundError, version

    try:
        release = _numbers(version("onnxruntime"))
    except (PackageNotFoundError, ValueError):
        # Builds for other hardware go by other names.
        return releases()[-1]
    return next((each for each in releases() if _numbers(each.release) >= release), None)


def find_own_operator(operator: Operator) -> OwnOperator | None:
    return _own_operator(operator.domain, as_text(operator.node.op_type), operator.version)


@cache
def operator_names(domain: str) -> set[str]:
    """All that ONNX Runtime has in the domain, and ONNX may have."""
    standard = ((each.domain, each.name) for each in defs.get_all_schemas_with_history())
    return {name for owner, name in (*_own_operators(), *standard) if owner == domain}


def kernels(domain: str, name: str) -> list[Kernel]:
    found = []
    for first, last, *entries in map(str.split, _kernels().get((domain, name), ())):
        types = {p: frozenset(listed.split(",")) for p, listed in (e.split("=") for e in entries)}
        found.append(Kernel(int(first), int(last), types))
    return found


@cache
def _own_operator(domain: str, name: str, version: int) -> OwnOperator | None:
    versions = (line.split(" ", 1) for line in _own_operators().get((domain, name), ()))
    known = [(int(since), text) for since, text in versions if int(since) <= version]
    if not known or (entry := json.loads(known[-1][1])) is None:
        return None
    schema = _Schema(
        name,
        domain,
        known[-1][0],
        inputs=[_parameter(*each) for each in entry["inputs"]],
        outputs=[_parameter(*each) for each in entry["outputs"]],
        type_constraints=[(name, types, "") for name, types in entry["types"].items()],
        attributes=[
            _Schema.Attribute(name, getattr(_Schema.AttrType, kind), required=is_required)
            for name, (kind, is_required) in entry["attributes"].items()
        ],
    )
    return OwnOperator(schema, entry["is_strict"])


def _parameter(name: str, type_str: str, option: str, is_homogeneous: bool) -> Any:
    kind = getattr(_Schema.FormalParameterOption, option)
    return _Schema.FormalParameter(name, type_str, param_option=kind, is_homogeneous=is_homogeneous)


@cache
def _own_operators() -> dict[tuple[str, str], list[str]]:
    return _by_operator("operators")


@cache
def _kernels() -> dict[tuple[str, str], list[str]]:
    return _by_operator("kernels")


def _by_operator(kind: str) -> dict[tuple[str, str], list[str]]:
    """The rest of each line is parsed only for the operators that a model uses."""
    found: dict[tuple[str, str], list[str]] = {}
    for domain, name, rest in (line.split(" ", 2) for line in _lines(kind)):
        found.setdefault((domain_name(domain), name), []).append(rest)
    return found


def _lines(kind: str) -> list[str]:
    return Path(__file__).with_name(f"onnxruntime_{kind}.txt").read_text("ascii").splitlines()


def _numbers(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")[:2]))

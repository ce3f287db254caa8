"""The registry against the opset tables in the headers that OpenVINO's wheel ships."""

import re
from pathlib import Path

import openvino
import pytest

from irlens.model.formats.ir.modern.opsets import definition_of
from irlens.model.ops import LATEST_OPSET, all_ops, find_op

TABLES = Path(openvino.__file__).parent / "include" / "openvino" / "opsets"
OPSETS = range(1, LATEST_OPSET + 1)

# Versions that mean the same as the one before them, whose definition they therefore share.
UNCHANGED = {("NonMaxSuppression", 9), ("TopK", 3)}


def table(opset):
    """The C++ namespace, which tells versions apart, of each op of an opset."""
    text = (TABLES / f"opset{opset}_tbl.hpp").read_text()
    return dict(re.findall(r"^_OPENVINO_OP_REG\((\w+), ([\w:]+)\)", text, re.MULTILINE))


def first_opsets():
    """For each op and namespace, the opset that introduced it."""
    return {version: opset for opset in reversed(OPSETS) for version in table(opset).items()}


@pytest.mark.parametrize("opset", OPSETS)
def test_every_op_resolves_to_its_version(opset):
    first, ops = first_opsets(), table(opset)
    assert len(ops) > 10
    wrong = {}
    for name, namespace in ops.items():
        since = first[name, namespace]
        definition = find_op(name, opset)
        if definition is None:
            wrong[f"{name}-{since}"] = "missing"
        elif (name, since) in UNCHANGED:
            assert definition is find_op(name, since - 1)
        elif (definition.name, definition.since) != (name, since):
            wrong[f"{name}-{since}"] = f"resolves to {definition.name}-{definition.since}"
    assert wrong == {}


@pytest.mark.parametrize("opset", OPSETS)
def test_a_layer_may_name_only_an_opset_that_lists_its_type(opset):
    names = (versions[0].name for versions in all_ops().values())
    also_read = {"MVN", "ROIPooling", "ReorgYolo"} if opset == 1 else set()
    assert {name for name in names if definition_of(name, f"opset{opset}")} == {
        *table(opset),
        *also_read,
    }


def test_no_version_is_defined_twice():
    versions = [(op.name, op.since) for ops in all_ops().values() for op in ops]
    assert len(versions) == len(set(versions))

"""Each static fault, modelled on a public bug report, is blamed on its culprit."""

import json

import pytest

from irlens.analyzers import check
from irlens.model import load
from support.shared import SHARED, needs_shared

pytestmark = needs_shared

KINDS = ("structure", "weights", "shape", "type", "version", "head", "batch", "device")
OPTIONS = {
    "myriad-scatter": {"device": "myriad"},
    "npu-unbounded": {"device": "npu"},
    "opset-too-new": {"release": "2021.4"},
}
CASES = {
    path.parent.name: case
    for path in sorted(SHARED.glob("faults/*/case.json"))
    if (case := json.loads(path.read_text()))["kind"] in KINDS
}


def alarms(name, role):
    model = load(SHARED / "faults" / name / CASES[name][role])
    found = check(model, **OPTIONS.get(name, {}))
    return [finding for finding in found if finding.severity in ("error", "warning")]


@pytest.mark.parametrize("name", CASES)
def test_the_culprit_is_blamed_and_no_other_layer(name):
    case, found = CASES[name], alarms(name, "model")
    assert {finding.category for finding in found} == {case["kind"]}
    assert {finding.layer for finding in found} <= set(case["culprits"] or [None])


@pytest.mark.parametrize("name", CASES)
def test_the_healthy_twin_is_clean(name):
    assert alarms(name, "healthy") == []

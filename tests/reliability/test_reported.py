"""Faults from public bug reports: the command that a user would type blames the culprit."""

import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from irlens.cli.app import create_app
from support.command import irlens_json
from support.networks.quantized import run_engine
from support.shared import SHARED, needs_shared

pytestmark = needs_shared

NOT_COVERED = ("npu-int4-",)
QUANTIZATION_RULES = {
    "int8-concat-ranges": "concat-ranges",
    "int8-outlier-channel": "outlier-channel",
    "int8-saturation": "weights-saturate",
}
CASES = {
    path.parent.name: json.loads(path.read_text())
    for path in sorted(SHARED.glob("reported/*/case.json"))
    if not path.parent.name.startswith(NOT_COVERED)
}


@pytest.fixture(autouse=True)
def without_vnni(monkeypatch):
    """For the worker: products saturate only there."""
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")


def alarms(name, role, monkeypatch):
    """The exit status, and the layers of the errors and warnings."""
    case = CASES[name]
    monkeypatch.chdir(SHARED / "reported" / name)
    command = [word.format(model=case[role]) for word in case["command"]]
    result = CliRunner().invoke(
        create_app(), [*command, "--strict", "--format", "json"], catch_exceptions=False
    )
    findings = json.loads(result.stdout)["findings"]
    if name in QUANTIZATION_RULES and role == "model":
        assert [each["rule"] for each in findings] == [QUANTIZATION_RULES[name]]
    return result.exit_code, {f["layer"] for f in findings if f["severity"] in ("error", "warning")}


@pytest.mark.parametrize("name", CASES)
def test_the_culprit_is_blamed_and_no_other_layer(name, monkeypatch):
    status, layers = alarms(name, "model", monkeypatch)
    assert status == 1
    assert layers and layers <= set(CASES[name]["culprits"] or [None])


@pytest.mark.parametrize("name", CASES)
def test_the_healthy_twin_is_clean(name, monkeypatch):
    assert alarms(name, "healthy", monkeypatch) == (0, set())


@pytest.mark.parametrize("name", QUANTIZATION_RULES)
def test_a_quantized_case_is_fixed(name, monkeypatch, tmp_path):
    case, out = CASES[name], tmp_path / CASES[name]["model"]
    monkeypatch.chdir(SHARED / "reported" / name)
    flags = ("--source", case["source"] or case["model"], "--input", case["input"], "--unsafe")
    command = ["fix", case["model"], *flags, "-o", str(out), "--format", "json"]
    fixes = json.loads(CliRunner().invoke(create_app(), command).stdout)["fixes"]
    assert fixes and all(each["verified"] for each in fixes)
    x = next(iter(np.load(case["input"]).values()))
    expected, actual = (
        run_engine(path, x) for path in (Path(case["source"] or case["healthy"]), out)
    )
    # By row, since the scores of the detector vanish beside its boxes.
    assert (
        np.linalg.norm(actual - expected, axis=-1)
        <= 0.15 * np.linalg.norm(expected, axis=-1) + 0.01
    ).all()


def test_integers_that_the_engine_wraps_are_a_divergence(monkeypatch):
    monkeypatch.chdir(SHARED / "reported" / "int64-overflow")
    command = ["compare", "source.onnx", "model.xml", "--input", "input.npz", "--format", "json"]
    result = json.loads(CliRunner().invoke(create_app(), command).stdout)
    assert result["verdict"] == "differ"
    assert result["first_divergence"] == {"layer": "spread", "cause": "int64-overflow"}


@needs_shared
def test_a_fix_is_checked_although_the_original_crashes_the_engine(tmp_path):
    model, out = SHARED / "reported/state-no-initial/model.xml", tmp_path / "out.xml"
    answer = irlens_json("fix", model, "--unsafe", "-o", out)
    assert {fix["rule"] for fix in answer["fixes"]} == {"uninitialized-state"}
    assert "openvino" in answer["verifications"][-1]["engines"]

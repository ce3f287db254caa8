"""The public faults and healthy models, and findings as the command line shows them."""

import json

import numpy as np
import pytest

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import Fixed
from irlens.analyzers.fixes.verify_precision import fix_numerics, verify_numerics
from irlens.model import load
from support.command import assert_refused, irlens, irlens_json
from support.formats.onnx_models import random
from support.networks.numerics import build, call, found_in_run, setup_of
from support.shared import SHARED, needs_shared


@needs_shared
@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("bf16-offset", "bf16"),
        ("fp16-layernorm", "declared"),
        ("fp16-layernorm", "f16"),
        ("fp16-residual", "f16"),
        ("nan-variance", "declared"),
    ],
)
def test_a_fault_is_blamed_on_its_culprit_and_its_twin_is_clean(name, precision):
    folder = SHARED / "faults" / name
    case = json.loads((folder / "case.json").read_text())
    model = load(folder / case["model"])
    (finding,) = found_in_run(model, precision, case["input"])
    assert finding.layer in case["culprits"]
    assert (finding.category, finding.severity) == (case["kind"], "error")
    assert found_in_run(load(folder / case["healthy"]), precision, case["input"]) == []
    fixed, setup = Fixed(model, model), setup_of(model, precision, case["input"])
    fix_numerics(fixed, Settings(), setup, call, unsafe=False)
    assert verify_numerics(fixed, Settings(), setup, call).status == "verified"


@needs_shared
@pytest.mark.parametrize("precision", ["f16", "bf16"])
def test_the_stories_get_no_finding(precision):
    paths = list((SHARED / "legacy" / "stories").glob("*/model.xml"))
    assert paths
    assert [f.message for p in paths for f in found_in_run(load(p), precision, "input.npz")] == []


def test_a_folder_is_pooled_and_the_finding_names_its_input(tmp_path):
    x, folder = random(4, 8), tmp_path / "inputs"
    path = build(tmp_path, "s = Mul(x, x)  y = Sqrt(s)", x, "ir")
    folder.mkdir()
    for name, scale in (("calm", 1), ("loud", 200), ("quiet", 0.5)):
        np.save(folder / f"{name}.npy", x * scale)
    arguments = ("run", path, "--input", folder, "--precision", "f16")
    result = irlens_json(*arguments, status=1)
    (finding,), (given,) = result["findings"], result["layers"][0]["outputs"]
    assert (finding["rule"], finding["layer"], finding["fix"]) == ("overflow", "s", "safe")
    assert "loud.npy" in finding["message"] and result["inputs"] == 3
    assert given["max"] == np.float16(x.max() * 200)
    text = irlens(*arguments).stdout
    assert "Simulated in f16 over 3 inputs" in text and "error[overflow]" in text
    assert_refused(irlens(*arguments, "--save", tmp_path / "out.npz"), "one input")


def test_random_input_gives_only_a_warning(tmp_path):
    path = build(tmp_path, "n = Neg(x)  m = Mul(n, x)  y = Sqrt(m)", random(4, 8), "ir")
    (finding,) = irlens_json("run", path)["findings"]
    assert finding["severity"] == "warning" and "random input" in finding["message"]

"""Inputs on which irlens once said something untrue. Each `case.json` says what is right."""

import json
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image

from support.command import irlens
from support.fixing import fix_model
from support.formats.onnx_models import run_plainly
from support.shared import SHARED, needs_shared

pytestmark = needs_shared

# The exit statuses that are right, and words that the command has to print.
EXPECTED = {
    "batch-lost-silently": ({0}, "same rows"),
    "branch-never-run": ({1, 2}, "Nothing was written"),
    "causal-with-cache": ({0}, "warning[causal-with-cache]"),
    "cause-overfitted": ({1}, "at 'norm'. No cause was proven"),
    "dark-input": ({1}, "Proven cause: channel-order"),
    "fix-leaves-error": ({1}, "Not fixed"),
    "ids-off-by-two": ({1}, "The output 'y'"),
    "input-half-given": ({2}, "no file gives"),
    "latin-1": ({0}, "Wrote"),
    "legacy-channel-ranges": ({0}, "Checked 1 model"),
    "logits-with-offset": ({1}, "top class"),
    "mask-is-not-quantization": ({1}, "The output 'y' is 14% off"),
    "mask-of-row-zero": ({0}, "same rows"),
    "nan-scores-zero": ({1}, "NaN or Inf on one side"),
    "output-dropped": ({1}, "lacks the output 's'"),
    "outputs-renamed": ({1}, "The output 'o0'"),
    "outputs-swapped": ({1}, "swapped-outputs"),
    "random-op": ({0}, "random numbers that the reference drew"),
    "recording-other-key": ({2}, "no counterpart was found for 'y'"),
    "reference-all-nan": ({2}, "the reference gives NaN"),
    "small-wrong-sign": ({1}, "The output 'y'"),
    "softmax-added": ({1}, "The output 'p'"),
    "softmax-lost": ({1}, "The output 'y'"),
    "stateful-on-openvino": ({0}, "by openvino"),
    "stateful-static": ({0}, "Wrote"),
    "two-verdicts": ({1}, "16-bit rounding explains"),
}


def run_case(name, folder, *more):
    shutil.copytree(
        SHARED / "claims" / name, folder := folder / name, copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    command = json.loads((folder / "case.json").read_text())["command"]
    return irlens(*command, *more, cwd=folder), folder


@pytest.mark.parametrize("name", EXPECTED)
def test_a_claim(name, tmp_path):
    result, _ = run_case(name, tmp_path)
    statuses, words = EXPECTED[name]
    assert (result.returncode in statuses, words in result.stdout + result.stderr) == (True, True)
    if result.returncode:
        assert "No divergence" not in result.stdout


@pytest.mark.parametrize("name", ["batch-lost-silently", "mask-of-row-zero"])
def test_each_row_gets_its_own_mask(name, tmp_path):
    model, out = SHARED / "claims" / name / "model.onnx", tmp_path / "out.onnx"
    fix_model(model, out, batch="dynamic")
    rows = [{}, {}]
    for seed, row in enumerate(rows):
        for value in onnx.load(model).graph.input:
            kind = value.type.tensor_type
            shape = [dim.dim_value for dim in kind.shape.dim]
            mask = np.arange(shape[-1]) < 2 + 2 * seed
            data = mask[None] if "mask" in value.name else np.random.default_rng(seed).random(shape)
            row[value.name] = data.astype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
    batch = {key: np.concatenate([row[key] for row in rows]) for key in rows[0]}
    expected = np.concatenate([run_plainly(model, row)[0] for row in rows])
    np.testing.assert_allclose(run_plainly(out, batch)[0], expected, atol=1e-5)


def test_a_float_image_is_as_bright_as_a_viewer_shows_it(tmp_path):
    _, folder = run_case("image-reads-black", tmp_path, "--save", "run.npz")
    assert next(iter(np.load(folder / "run.npz").values())).mean() == pytest.approx(153, abs=1)


def test_an_image_fills_a_small_input_with_its_channels_last(tmp_path):
    _, folder = run_case("layout-guessed", tmp_path, "--save", "run.npz")
    (name, given), *_, (_, last) = np.load(folder / "run.npz").items()
    pixels = np.float32(Image.open(folder / "rgb.png").resize((8, 4), Image.Resampling.BILINEAR))
    np.testing.assert_array_equal(given[0], pixels)
    np.testing.assert_allclose(last, run_plainly(folder / "model.onnx", {name: pixels[None]})[0])

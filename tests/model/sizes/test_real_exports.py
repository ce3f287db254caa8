"""Real exports take other batches and lengths. IRLENS_EXPORTS names the folder that holds them."""

import os
from pathlib import Path

import numpy as np
import onnxruntime
import openvino as ov
import pytest

from irlens.model.edit.resizing import parse_open_shape
from support.fixing import fix_model

FOLDER = Path(os.environ.get("IRLENS_EXPORTS", "none"))
FILES = sorted(
    path
    for name in ("minilm", "dino", "whisper", "gpt")
    for path in (FOLDER / name).glob("*")
    if path.suffix in (".onnx", ".xml") and not path.name.startswith("int8")
)


def run(path, inputs):
    if path.suffix == ".onnx":
        return onnxruntime.InferenceSession(path).run(None, inputs)[0]
    return ov.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs)[0]


def with_shorter_mask(sample, length):
    """Other values in every input, and a mask that ends after `length`."""
    other = {name: np.roll(array, 3, -1) for name, array in sample.items()}
    if (mask := sample.get("attention_mask")) is not None:
        other["attention_mask"] = (np.arange(mask.shape[1]) < length).astype(mask.dtype)[None]
    return other


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_rows_with_their_own_masks_and_lengths(path, tmp_path):
    sample, out = dict(np.load(path.parent / "input.npz")), tmp_path / f"fixed{path.suffix}"
    is_text = "input_ids" in sample
    shapes = dict([parse_open_shape("input_ids=?,?")]) if is_text else None
    driver = fix_model(path, out, batch=None if is_text else "dynamic", shapes=shapes)
    assert {stage.verdict.status for stage in driver.stages} == {"verified"}, driver.summary()
    rows = [with_shorter_mask(sample, 5), sample]
    expected = np.concatenate([run(path, row) for row in rows])
    batch = {name: np.concatenate([row[name] for row in rows]) for name in sample}
    tolerance = 1e-3 * np.abs(expected).max()
    np.testing.assert_allclose(run(out, batch), expected, atol=tolerance)
    if is_text:
        short = run(out, {name: array[:, :5] for name, array in rows[0].items()})
        np.testing.assert_allclose(short, expected[:1, :5], atol=tolerance)

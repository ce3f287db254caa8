"""Snapshots of what users are told, so that a change of wording shows in review.

They say nothing of whether a message is true, which the other tests hold. After a change that is
meant, run this file with IRLENS_UPDATE_SNAPSHOTS=1 and read the diff.
"""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.command import irlens
from support.formats.onnx_models import parse
from support.networks.examples import EXAMPLES

SNAPSHOTS = Path(__file__).with_name("snapshots")
TYPOS = {
    "attribute": ('strides="2, 2"', 'strides="2, x"'),
    "cycle": ('<edge from-layer="0"', '<edge from-layer="3"'),
    "edge": ('<edge from-layer="0"', '<edge from-layer="99"'),
    "id": ('<layer id="3"', '<layer id="2"'),
    "offset": ('offset="0"', 'offset="90000"'),
    "precision": ('element_type="f32"', 'element_type="i32"'),
    "version": ('version="11"', 'version="12"'),
    "xml": ("</layer>", "</layr>"),
}
ROOT = "g (float[1,3] x) => (float[1,3] y) { [shift] d = Sub(x, w) [root] y = Sqrt(d) }"
COMMANDS = {
    "check": [
        "check wrong-stride.xml misspelt-type.xml pinned-batch.xml legacy-flatten.xml",
        "check typos",
        "check healthy.xml --device myriad --release 2020.1",
    ],
    "fix": [
        "fix pinned-batch.xml --batch dynamic -o any.xml",
        "fix root.onnx --input x.npy --unsafe -o clamped.onnx",
        "upgrade legacy-flatten.xml -o upgraded.xml",
    ],
    "compare": ["compare root.onnx other.onnx --input big.npy"],
    "refusals": [
        "check notes.xml",
        "check healthy.xml --select bach",
        "check healthy.xml --device tpu",
        "run healthy.xml --input x.npy",
        "run healthy.xml --backend onnxruntime",
        "fix healthy.xml -o other.onnx",
    ],
}
# The last digits of a result depend on the processor.
_MEASURED = re.compile(r"(?<=largest difference )[\d.e+-]*\d")
_TABLE_ROW = re.compile(r".*\S {2,}[-\d].*\n")


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "typos").mkdir()
    healthy = (EXAMPLES / "healthy.xml").read_text()
    for name, (old, new) in TYPOS.items():
        assert old in healthy
        (tmp_path / f"typos/{name}.xml").write_text(healthy.replace(old, new, 1))
        shutil.copy(EXAMPLES / "healthy.bin", tmp_path / f"typos/{name}.bin")
    for name, shift in (("root", 1), ("other", 3)):
        onnx.save(parse(ROOT, w=np.float32([shift] * 3)), tmp_path / f"{name}.onnx")
    np.save(tmp_path / "x.npy", np.float32([[5, 0, 10]]))
    np.save(tmp_path / "big.npy", np.float32([[5, 4, 10]]))
    (tmp_path / "notes.xml").write_text("<notes/>")
    return tmp_path


@pytest.mark.parametrize("name", COMMANDS)
def test_messages_are_as_reviewed(name, folder):
    said = ""
    for command in COMMANDS[name]:
        result = irlens(*command.split(), cwd=folder)
        text = _TABLE_ROW.sub("", result.stdout) if name == "compare" else result.stdout
        said += f"$ irlens {command}\n{_MEASURED.sub('_', text)}{result.stderr}\n"
    snapshot = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("IRLENS_UPDATE_SNAPSHOTS"):
        snapshot.write_text(said, "utf-8")
    assert said == snapshot.read_text("utf-8")

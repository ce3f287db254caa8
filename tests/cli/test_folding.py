"""Text output folds what is found in each block, and keeps mvNCCheck's marks for Myriad."""

import numpy as np

from support.command import irlens, irlens_json
from support.formats.onnx_models import parse, run_plainly, saved


def test_a_finding_in_many_blocks_is_shown_once(tmp_path):
    blocks = " ".join(
        f"s{n} = Mul(x, gain{n}) r{n} = Sqrt(s{n}) y{n + 1} = Add(y{n}, r{n})" for n in range(4)
    )
    gains = {f"gain{n}": np.float32(1 if n == 2 else -1) for n in range(4)}
    model = parse(f"g (float[4] x) => (float[4] y4) {{ y0 = Abs(x) {blocks} }}", **gains)
    for index, node in enumerate(model.graph.node[1:]):
        node.name = f"/net/layers.{index // 3}/{node.op_type}"
    np.save(tmp_path / "x.npy", np.ones(4, np.float32))
    command = ("run", saved(model, tmp_path), "--input", tmp_path / "x.npy")
    folded, whole = (irlens(*command, *more).stdout for more in ([], ["--all"]))
    assert (folded.count("[nan-origin]"), whole.count("[nan-origin]")) == (1, 3)
    assert "Found in 3 of 4 blocks (net.layers.*)" in folded and "Found 3 errors." in folded
    assert len(irlens_json(*command, status=1)["findings"]) == 3


def test_marks_are_for_recordings_that_may_be_a_myriads(tmp_path):
    path, x = (
        saved(parse("g (float[4] x) => (float[4] y) { y = Exp(x) }"), tmp_path),
        np.ones(4, "f"),
    )
    np.savez(tmp_path / "device.npz", x=x, y=run_plainly(path, {"x": x})[0].astype(np.float16))
    command = ("compare", path, tmp_path / "device.npz")
    assert "Min Pixel Accuracy" in irlens(*command).stdout
    assert "Min Pixel Accuracy" not in irlens(*command, "--device", "gpu").stdout

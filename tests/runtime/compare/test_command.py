"""`irlens compare` and `irlens.compare`, as a user meets them."""

import numpy as np
import pytest
from pygls.exceptions import JsonRpcException

from support.command import assert_refused, irlens, irlens_json
from support.editor import with_code
from support.formats.onnx_models import run_plainly
from support.networks.conversions import IMAGE, write_ir
from support.oracles.openvino import run_openvino

COUNTS_PADS = ("count_include_pad=0", "count_include_pad=1")


def test_json_and_text(source, image, tmp_path):
    model = write_ir(tmp_path / "model.xml", COUNTS_PADS)
    answer = irlens_json("compare", source, model, "--input", image, status=1)
    assert answer["first_divergence"] == {"layer": "smooth", "cause": "pool-padding"}
    (finding,) = answer["findings"]
    assert [finding[key] for key in ("category", "layer", "fix")] == ["drift", "smooth", "unsafe"]
    healthy, page = write_ir(tmp_path / "healthy.xml"), tmp_path / "page.html"
    result = irlens("compare", source, healthy, "--precision", "f16", "--report", page)
    assert result.returncode == 0
    assert all(each in result.stdout for each in ("top 5", "No divergence"))
    assert result.stdout.startswith("No divergence") and "Pixel Accuracy" not in result.stdout
    assert "No divergence" in page.read_text()


def test_fix_applies_what_a_comparison_proves(source, tmp_path):
    model, out = write_ir(tmp_path / "model.xml", COUNTS_PADS), tmp_path / "out.xml"
    assert_refused(irlens("fix", model, "--source", source, "-o", out), "--unsafe")
    answer = irlens_json(
        "fix", model, "--source", source, "--unsafe", "--select", "drift", "-o", out
    )
    assert answer["fixes"][0] == {"rule": "model-divergence", "layer": "smooth", "verified": True}
    healthy = write_ir(tmp_path / "healthy.xml")
    np.testing.assert_allclose(
        run_openvino(out, [IMAGE])[0], run_openvino(healthy, [IMAGE])[0], atol=1e-5
    )


def test_a_missing_side_is_refused(source, tmp_path):
    assert_refused(irlens("compare", tmp_path / "absent.xml", source), "cannot read", "absent.xml")


async def test_the_editor_blames_shows_both_sides_and_fixes(editor, source, image, tmp_path):
    swap = ("Reshape(last", "Reshape(pooled")
    await editor.open(path := write_ir(tmp_path / "model.xml", swap))
    with pytest.raises(JsonRpcException, match="nothing to compare with"):
        await editor.execute("irlens.compare", editor.uri)
    answer = await editor.execute("irlens.compare", editor.uri, source.as_uri())
    assert answer["first_divergence"] == {"layer": "rows", "cause": "layout"}
    (diagnostic,) = with_code(await editor.diagnostics(), "model-divergence")
    assert editor.layer_of(diagnostic) == "rows"
    hover = await editor.hover("dense")
    assert all(word in hover for word in ("inherited", "reference  [36,6]", "candidate  [36,6]"))

    assert with_code(await editor.fix(diagnostic), "model-divergence") == []
    assert "now agrees with the reference" in editor.client.messages[-1].message
    assert "Outdated" in await editor.hover("dense")
    editor.save(path)
    expected = run_plainly(source, {"image": IMAGE})[0]
    np.testing.assert_allclose(run_openvino(path, [IMAGE])[0], expected, atol=1e-5)

    np.savez(tmp_path / "device.npz", scores=expected[:, ::-1])
    options = {"recording": "device.npz", "input": image.name, "precision": "f16"}
    await editor.execute("irlens.compare", editor.uri, options)
    (diagnostic,) = with_code(await editor.diagnostics(), "device-divergence")
    assert editor.layer_of(diagnostic) == "scores"

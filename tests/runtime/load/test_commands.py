"""`irlens check --backend`, and `irlens.check` in an editor."""

import pytest
from pygls.exceptions import JsonRpcException

from support.command import irlens, irlens_json
from support.editor import with_code
from support.formats.onnx_models import parse, saved
from support.networks.examples import example

RELU = "g (float[1] x) => (float[1] y) { y = Relu(x) }"
WRONG_OPSET = ('"conv1" type', 'version="opset1"', 'version="opset99"')


def test_the_flag_and_the_settings_both_load_the_model(tmp_path):
    path = example("healthy", tmp_path, WRONG_OPSET)
    check = ("check", path, "--select", "engine-refusal")
    assert irlens_json(*check) == {"findings": []}
    answer = irlens_json(*check, "--backend", "openvino", status=1)
    assert [each["layer"] for each in answer["findings"]] == ["conv1"]
    assert [each["verdict"] for each in answer["loads"]] == ["refused"]
    (tmp_path / "irlens.toml").write_text('backend = "openvino"')
    assert irlens_json(*check, status=1) == answer
    (tmp_path / "irlens.toml").write_text('backend = "simulator"')
    assert irlens_json(*check) == {"findings": []}


def test_a_folder_says_which_models_were_not_tried(tmp_path):
    example("healthy", tmp_path)
    saved(parse(RELU), tmp_path)
    result = irlens("check", tmp_path, "--backend", "onnxruntime")
    assert result.returncode == 0
    assert "ONNX Runtime loaded 1 model. Not tried: 1 model of another format." in result.stdout


@pytest.mark.parametrize(
    ("backend", "has_weights", "words"),
    [
        ("simulator", True, "loads the model in onnxruntime or openvino"),
        ("onnxruntime", True, "does not load IR v11; use the backend openvino"),
        ("openvino:TYPO", True, "finds no device TYPO"),
        ("openvino:HETERO:TYPO", True, "compiles no model at all"),
        ("openvino", False, "healthy.bin, which is missing"),
    ],
)
def test_no_verdict_is_neither_a_pass_nor_a_finding(tmp_path, backend, has_weights, words):
    path = example("healthy", tmp_path)
    if not has_weights:
        path.with_suffix(".bin").unlink()
    result = irlens("check", path, "--backend", backend)
    assert result.returncode == 2 and words in result.stderr
    assert "engine-refusal" not in result.stdout and "loaded" not in result.stdout


async def test_the_editor_loads_its_own_text_and_only_when_asked(editor, tmp_path):
    (tmp_path / "irlens.toml").write_text('backend = "openvino"\nselect = ["engine-refusal"]')
    await editor.open(example("healthy", tmp_path))
    assert (await editor.execute("irlens.check", editor.uri))["verdict"] == "loaded"
    assert await editor.type(*WRONG_OPSET) == []
    answer = await editor.execute("irlens.check", editor.uri)
    assert answer["summary"] == "OpenVINO (CPU) refused the model at Convolution 'conv1'."
    (diagnostic,) = with_code(await editor.diagnostics(), "engine-refusal")
    assert editor.layer_of(diagnostic) == "conv1"
    assert await editor.type('"conv1" type', "opset99", "opset1") == []
    with pytest.raises(JsonRpcException, match="ONNX Runtime does not load IR"):
        await editor.execute("irlens.check", editor.uri, {"backend": "onnxruntime"})

"""An option means the same as a flag, in `irlens.toml` and in an editor's command."""

import numpy as np
import pytest
from pygls.exceptions import JsonRpcException

from irlens.analyzers.config.schema import KEYS
from irlens.cli.app import create_app
from irlens.model import IrlensError
from support.command import irlens, irlens_json
from support.formats.onnx_models import parse, run_plainly, saved
from support.formats.tf_text import FLOAT, node, placeholder
from support.networks.examples import example
from support.shared import PROJECT

SOFTMAX = """g (float[1,4] x) => (float[1,4] y) {
    e = Exp(x) s = ReduceSum<keepdims=1>(e, last) y = Div(e, s) }"""


def test_fix_reads_the_precision_and_the_input_from_the_settings(tmp_path):
    path = saved(parse(SOFTMAX, last=np.array([1])), tmp_path)
    x = np.float32([[1, 2, 20, 21]])
    np.save(tmp_path / "x.npy", x)
    flags = "--precision", "f16", "--input", tmp_path / "x.npy"
    by_flags = irlens_json("fix", path, "-o", tmp_path / "a.onnx", *flags)
    (tmp_path / "irlens.toml").write_text('precision = "f16"\ninput = "x.npy"\n')
    by_file = irlens_json("fix", path, "-o", tmp_path / "b.onnx")
    assert [(fix["rule"], fix["verified"]) for fix in by_file["fixes"]] == [("overflow", True)]
    assert by_file["fixes"] == by_flags["fixes"]
    np.testing.assert_allclose(
        *(run_plainly(each, {"x": x})[0] for each in (tmp_path / "b.onnx", path)), rtol=1e-5
    )


def test_a_tensorflow_graph_is_simulated_in_16_bits_without_a_flag_for_it(tmp_path):
    path = tmp_path / "g.pbtxt"
    path.write_text(placeholder("x", [1, 4]) + node("y", "Relu", "x", T=FLOAT))
    result = irlens("fix", path, "--precision", "f16", "--diff")
    assert result.returncode == 0
    assert "simulated in f16" in result.stderr and "--backend" not in result.stderr


WRONG = [("seed", -1), ("steps", 0), ("tolerance", 2), ("backend", "tpu"), ("scale", 0)]


@pytest.mark.parametrize(("key", "value"), WRONG)
async def test_a_wrong_value_is_refused_alike_everywhere(key, value, editor, tmp_path):
    path = example("healthy", tmp_path)
    command = ["compare", str(path), str(path)] if key == "tolerance" else ["run", str(path)]
    with pytest.raises(IrlensError) as as_flag:
        create_app()([*command, f"--{key}={value}"])
    await editor.open(path)
    with pytest.raises(JsonRpcException) as in_editor:
        await editor.run(**{key: value})
    (tmp_path / "irlens.toml").write_text(f"{key} = {value!r}\n")
    with pytest.raises(IrlensError) as in_file:
        create_app()(command)
    reason = str(as_flag.value).removeprefix(f"--{key}: ").removesuffix(".0")
    assert f"{key}: {reason}" in str(in_file.value)
    assert f"{key}: {reason}" in in_editor.value.message


def test_every_setting_is_documented():
    page = (PROJECT / "docs/settings.md").read_text("utf-8")
    assert [key for key in KEYS if f"`{key}`" not in page] == []

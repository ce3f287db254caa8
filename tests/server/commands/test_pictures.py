"""The commands behind the graph view and the tensor view, and `irlens.configure`."""

from base64 import b64decode

import numpy as np
import pytest
from openvino import opset16 as ops
from pygls.exceptions import JsonRpcException

from support.editor import errors
from support.networks.bodies import iterator
from support.networks.examples import EXAMPLES, example
from support.oracles.openvino import random, run_openvino, save_ir


async def graph(editor, **options):
    answer = await editor.execute("irlens.graph", editor.uri, options)
    return answer | {"named": {node["name"]: node for node in answer["nodes"]}}


def at(editor, name):
    return {"position": editor.position(editor.text.index(f'name="{name}"'))}


async def configure(editor, **choices):
    return await editor.execute("irlens.configure", editor.uri, choices)


async def give(editor, folder, **arrays):
    np.savez(folder / "input.npz", **arrays)
    await configure(editor, input=["input.npz"])


async def picture(editor, **options):
    return (await editor.execute("irlens.tensor", editor.uri, options))["picture"]


def maps(shown, side=0):
    values = np.frombuffer(b64decode(shown["sides"][side]["maps"]), "<f4")
    return values.reshape(-1, shown["height"], shown["width"])


async def test_constants_are_folded_into_their_user_with_their_findings(editor, tmp_path):
    await editor.open(
        example("healthy", tmp_path, ('name="dense/weights"', 'offset="', 'offset="9'))
    )
    drawn = await graph(editor, **at(editor, "dense/weights"))
    chain = ["image", "conv1", "conv1/relu", "conv2", "conv2/relu", "flatten", "dense", "scores"]
    assert list(drawn["named"]) == [*chain, "scores/result"]
    assert drawn["edges"] == [[n, n + 1] for n in range(8)]
    dense = drawn["named"]["dense"]
    assert drawn["selected"] == drawn["worst"]["finding"] == dense["key"]
    assert [finding["severity"] for finding in dense["findings"]] == ["error"]
    assert drawn["start"]["line"] == at(editor, "dense")["position"].line

    unfolded = (await graph(editor, constants=True))["named"]
    assert unfolded["dense/weights"]["findings"] and not unfolded["dense"]["findings"]


async def test_a_long_flat_model_is_drawn_in_parts(editor, tmp_path):
    def chain(x):
        for number in range(400):
            x = ops.relu(x, name=f"relu{number}")
        return x

    await editor.open(save_ir(chain, random(2), folder=tmp_path))
    whole = await graph(editor)
    assert sum(node["module"]["layers"] for node in whole["nodes"]) == whole["total"] == 402
    assert whole["nodes"][1]["label"] == "relu49 to relu98"
    inside = await graph(editor, **at(editor, "relu200"))
    assert inside["selected"] == inside["named"]["relu200"]["key"] and len(inside["nodes"]) < 70


async def test_nodes_have_the_values_of_a_run_until_an_edit_outdates_them(editor, tmp_path):
    path, image = example("healthy", tmp_path), random(1, 3, 16, 16)
    await editor.open(path)
    await give(editor, tmp_path, image=image)
    await editor.run()
    values = (await graph(editor))["named"]["scores"]["values"]
    (scores,) = run_openvino(path, [image])
    assert (values["min"], values["max"]) == pytest.approx((scores.min(), scores.max()), rel=1e-4)
    await editor.type('name="conv2/relu"', "ReLU", "Tanh")
    named = (await graph(editor))["named"]
    assert named["conv2"]["values"] and not named["scores"]["values"]


async def test_a_body_has_a_graph_and_values_of_its_own(editor, tmp_path):
    x, h = random(2, 5, 3), random(2, 1, 3)
    await editor.open(path := save_ir(iterator, x, h, folder=tmp_path))
    await give(editor, tmp_path, x0=x, x1=h)
    (owner,) = [node for node in (await graph(editor))["nodes"] if node["bodies"]]
    body = await graph(editor, select=owner["bodies"][0]["key"])
    assert body["owner"]["key"] == owner["key"]
    (state,) = [node for node in body["nodes"] if node["type"] == "Tanh"]
    shown = await picture(editor, layer=state["key"])
    np.testing.assert_allclose(maps(shown), run_openvino(path, [x, h])[0], rtol=1e-4)


async def test_maps_are_paged_by_sample_and_channel(editor, tmp_path):
    x = random(2, 40, 5, 7)
    await editor.open(path := save_ir(lambda x: ops.sin(x, name="sin"), x, folder=tmp_path))
    await give(editor, tmp_path, x0=x)
    (expected,) = run_openvino(path, [x])
    shown = await picture(editor, sample=1, page=9, **at(editor, "sin"))
    assert (shown["page"], shown["pages"], shown["channels"]) == (1, 2, [*range(32, 40)])
    np.testing.assert_allclose(maps(shown), expected[1, 32:], atol=1e-5)
    counts = np.histogram(expected, 64)[0]
    assert shown["sides"][0]["histogram"]["counts"] == pytest.approx(counts, abs=1)

    (tmp_path / "input.npz").unlink()
    turned = await picture(editor, channelsLast=True, reuse=True, **at(editor, "sin"))
    np.testing.assert_allclose(maps(turned), expected[0].transpose(2, 0, 1), atol=1e-5)
    with pytest.raises(JsonRpcException, match=r"cannot read input\.npz"):
        await picture(editor, **at(editor, "sin"))


async def test_a_large_map_keeps_a_single_nan_and_a_single_spike(editor, tmp_path):
    x = np.ones((1, 3, 1000, 701), np.float32)
    x[0, 2, 999, 700], x[0, 1, 0, 0] = np.nan, -50
    await editor.open(save_ir(ops.abs, x, folder=tmp_path))
    await give(editor, tmp_path, x0=x)
    shown = await picture(editor, worstFirst=True, **at(editor, "x0"))
    assert shown["channels"] == [2, 1, 0] and shown["height"] < 500
    assert np.argwhere(np.isnan(maps(shown))).tolist() == [
        [0, shown["height"] - 1, shown["width"] - 1]
    ]
    assert maps(shown)[1, 0, 0] == -50


async def test_after_a_comparison_both_sides_and_their_difference_are_shown(editor, tmp_path):
    x = random(1, 2, 4, 4)
    source = save_ir(lambda x: ops.sin(x, name="y"), x, folder=tmp_path)
    source.rename(tmp_path / "source.xml")
    await editor.open(save_ir(lambda x: ops.tanh(x, name="y"), x, folder=tmp_path))
    await give(editor, tmp_path, x0=x)
    await editor.execute("irlens.compare", editor.uri, {"reference": "source.xml"})
    shown, expected = await picture(editor, **at(editor, "y")), [np.tanh(x[0]), np.sin(x[0])]
    assert [side["title"] for side in shown["sides"]] == ["this model", "source.xml", "difference"]
    for side, values in enumerate([*expected, np.subtract(*expected)]):
        np.testing.assert_allclose(maps(shown, side), values, atol=1e-5)
    drawn = await graph(editor)
    error = np.linalg.norm(np.subtract(*expected)) / np.linalg.norm(expected[1])
    assert drawn["named"]["y"]["error"] == pytest.approx(error, rel=1e-4)
    assert drawn["worst"]["error"] == drawn["named"]["y"]["key"]


async def test_what_cannot_be_shown_is_refused_in_words(editor):
    await editor.open(EXAMPLES / "healthy.xml")
    for command, options, words in [
        ("irlens.tensor", {"position": editor.position(0)}, "no layer here"),
        ("irlens.tensor", {"port": 3, **at(editor, "dense")}, "'dense' has no output 3"),
        ("irlens.graph", {"center": "1"}, "options of irlens.graph are wrong"),
        ("irlens.graph", [1], "expected an object"),
        ("irlens.run", {"seed": -1}, "seed: expected a whole number from 0"),
        ("irlens.compare", {"input": "x.npy"}, "nothing to compare with"),
        ("irlens.configure", {"precision": "f8"}, "precision: expected one of"),
        ("irlens.configure", {"device": "tpu"}, "device: expected one of"),
    ]:
        with pytest.raises(JsonRpcException, match=words):
            await editor.execute(command, editor.uri, options)
    assert (await configure(editor))["device"] == "cpu"


async def test_choices_overrule_the_settings_file_until_they_are_taken_back(editor, tmp_path):
    (tmp_path / "irlens.toml").write_text('device = "myriad"\nprecision = "f16"\n')
    path = save_ir(ops.relu, random(1, 3), folder=tmp_path, shapes=[[-1, 3]])
    assert errors(await editor.open(path))
    settings = await configure(editor, device="cpu")
    assert (settings["device"], settings["precision"]) == ("cpu", "f16")
    assert not errors(await editor.diagnostics())
    assert (await configure(editor))["device"] == "myriad"
    assert errors(await editor.diagnostics())


async def test_other_text_has_no_settings(editor, tmp_path):
    await editor.open(tmp_path / "pom.xml", "<project/>")
    assert await configure(editor) is None

"""No value is shown as current once what it depends on has changed, and none is lost."""

import numpy as np
import pytest

from support.editor import shown_statistics
from support.networks.examples import example


async def configure(editor, **choices):
    return await editor.execute("irlens.configure", editor.uri, choices)


@pytest.mark.parametrize(
    ("choices", "reason"),
    [
        ({"precision": "f16"}, "the precision"),
        ({"input": ["x.npy"]}, "the input"),
        ({"scale": 255}, "the preparation of images"),
        ({"color_order": "bgr"}, "the preparation of images"),
    ],
)
async def test_a_change_of_settings_outdates_a_run(choices, reason, editor, tmp_path):
    await editor.open(example("healthy", tmp_path))
    await editor.run()
    await configure(editor, device="gpu")
    assert "Outdated" not in await editor.hover("scores")
    await configure(editor, **choices)
    assert f"**Outdated**: {reason} has changed" in await editor.hover("scores")
    drawn = await editor.execute("irlens.graph", editor.uri, {})
    assert not any(node["values"] for node in drawn["nodes"])
    assert drawn["origins"]["range"]["outdatedBy"] == f"{reason} has changed"
    await configure(editor)
    assert "Outdated" not in await editor.hover("scores")


async def test_a_chosen_file_follows_its_input_and_outdates_a_run(editor, tmp_path):
    np.save(tmp_path / "x.npy", np.full((1, 3, 16, 16), 7, np.float32))
    await editor.open(example("healthy", tmp_path))
    await configure(editor, input=["image=x.npy"])
    await editor.type('name="image"', "image", "pixels")
    await editor.type('names="image"', "image", "pixels")
    await editor.run()
    assert shown_statistics(await editor.hover("pixels"))["mean"] == 7
    np.save(tmp_path / "x.npy", np.zeros((2, 3, 16, 16), np.float32))
    await editor.type('name="scores"', "scores", "shares")
    assert "an input file has changed" in await editor.hover("pixels")


async def test_a_run_up_to_a_layer_keeps_the_later_values(editor, tmp_path):
    await editor.open(example("healthy", tmp_path))
    await editor.run()
    before = await editor.hover("dense")
    assert before.index("Last run") < before.index("**Weights**")
    await editor.run(output=["conv1"])
    assert await editor.hover("dense") == before
    drawn = await editor.execute("irlens.graph", editor.uri, {})
    assert next(node for node in drawn["nodes"] if node["name"] == "dense")["values"]

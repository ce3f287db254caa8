"""The main job on public models, through a real server."""

import numpy as np
import pytest
from lsprotocol import types

from irlens.model import load
from irlens.runtime import simulate
from support.editor import errors, shown_statistics, with_code
from support.networks.examples import copy_model
from support.oracles.openvino import CORE, run_openvino
from support.shared import SHARED, needs_shared, shared_model

pytestmark = needs_shared

FOLDERS = [
    "v3/squeezenet1.1",
    "v4/landmarks-regression",
    "v10/squeezenet1.1",
    "v11/super-resolution-1033",
]


@pytest.mark.parametrize("folder", FOLDERS)
async def test_a_wrong_stride_marks_its_layer_until_it_is_undone(editor, folder):
    path = shared_model(folder)
    clean = await editor.open(path)
    assert errors(clean) == []
    layer = next(each for each in load(path).layers() if each.source.type == "Convolution")
    anchor, right = f'name="{layer.name}"', f'strides="{layer.source.attributes["strides"]}"'

    marked = [d for d in await editor.type(anchor, right, 'strides="3,3"') if d not in clean]
    assert [editor.layer_of(diagnostic) for diagnostic in marked] == [layer.name]
    assert await editor.type(anchor, 'strides="3,3"', right) == clean


@pytest.mark.parametrize("folder", FOLDERS)
async def test_hover_shows_the_statistics_of_the_right_outputs(editor, folder, tmp_path):
    path = shared_model(folder)
    model = load(path)
    inputs = {
        layer.name: (np.random.RandomState(0).rand(*layer.lowered.outputs[0].shape) * 255).astype(
            "f4"
        )
        for layer in model.inputs
    }
    np.savez(tmp_path / "input.npz", **inputs)
    ends = [model.top.layer(output.layer).name for output in model.graph.outputs]
    recorded = path.with_name("expected.npz")
    if recorded.exists():
        expected = [np.load(recorded)[name] for name in ends]
    else:
        expected = run_openvino(path, list(inputs.values()))

    await editor.open(path)
    assert "Last run" not in await editor.hover(ends[0])
    await editor.run(input=[str(tmp_path / "input.npz")], precision="f32")
    outputs = simulate(model, inputs, precision="f32").outputs
    for name, actual, wanted in zip(ends, outputs, expected, strict=True):
        tolerance = 1e-3 * float(np.abs(wanted).max())
        np.testing.assert_allclose(actual.ravel(), wanted.ravel(), atol=tolerance)
        shown = shown_statistics(await editor.hover(name))
        for statistic in ("min", "max", "mean", "std"):
            assert shown[statistic] == pytest.approx(
                float(getattr(wanted, statistic)()), abs=tolerance
            )


async def test_removing_the_reshape_before_fully_connected_keeps_the_outputs(editor, tmp_path):
    story = SHARED / "legacy/stories/conv-reshape-fc"
    path = copy_model(story / "model.xml", tmp_path)
    (diagnostic,) = with_code(await editor.open(path), "needless-flatten")
    assert editor.layer_of(diagnostic) == "Reshape"

    assert [d.code for d in await editor.fix(diagnostic)] == ["legacy-version"]
    assert "Reshape" not in editor.text
    editor.save(path)
    (output,) = simulate(load(path), dict(np.load(story / "input.npz"))).outputs
    np.testing.assert_allclose(output, np.load(story / "expected.npz")["Softmax"], atol=1e-5)


async def test_a_freed_channel_shuffle_gives_the_right_rows_on_openvino(editor, tmp_path):
    original = SHARED / "faults/batch-shuffle/model.xml"
    path = copy_model(original, tmp_path)
    first, second = await editor.open(path)
    assert [editor.layer_of(first), editor.layer_of(second)] == ["Reshape_7", "Reshape_9"]

    # The later one first: no batch can be verified while the earlier one still blocks it.
    (first,) = await editor.fix(second)
    assert await editor.fix(first) == []
    blocked, freed = (each.message for each in editor.client.messages)
    assert "Not verified" in blocked and "still blocked by Reshape 'Reshape_7'" in blocked
    assert "Verified: one batch" in freed
    editor.save(path)
    batch = np.random.default_rng(0).standard_normal((3, 3, 16, 16), np.float32)
    singles = [run_openvino(original, [sample[None]])[0] for sample in batch]
    (rows,) = run_openvino(CORE.read_model(path), [batch], batch=3)
    np.testing.assert_allclose(rows, np.concatenate(singles), atol=1e-5)


@pytest.mark.parametrize(
    "ports", [["<output>"], ["<output>", 'name="MaxPool_1"'], ["<input>", "<output>"]]
)
async def test_a_tanh_with_wrong_channels_gets_the_only_error(editor, ports):
    await editor.open(SHARED / "legacy/stories/tanh-lrn/model.xml")
    for port in ports:
        at = editor.text.index(
            "<dim>24", editor.text.index(port, editor.text.index('name="Tanh_1"'))
        )
        editor.change([types.TextEdit(editor.range(at, at + len("<dim>24")), "<dim>8")])
    assert [editor.layer_of(error) for error in errors(await editor.diagnostics())] == ["Tanh_1"]

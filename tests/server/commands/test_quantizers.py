"""Quantizers in the editor: hover, the graph's colours, and the quick fix."""

import re

import numpy as np

from support.editor import errors
from support.networks.quantized import TOKENS, engine_error, save_inputs, save_mlp


async def test_a_clipping_quantizer_is_shown_and_fixed(editor, tmp_path):
    source, inputs = save_mlp(tmp_path / "source.xml"), save_inputs(tmp_path, TOKENS[:4])
    model = save_mlp(tmp_path / "model.xml", [(-0.8, 0.8), (-1, 1), (-1, 1)])
    await editor.open(model)
    await editor.execute(
        "irlens.compare", editor.uri, {"source": str(source), "input": str(inputs)}
    )
    (diagnostic,) = errors(await editor.diagnostics())
    assert (diagnostic.code, editor.layer_of(diagnostic)) == ("range-clips", "fq0")

    hover = await editor.hover("fq0")
    print(hover)
    assert re.search(r"\nrange  x+─+x+ -0.8 to 0.8, x is clipped", hover)
    assert f"Clips {(np.abs(TOKENS[:4]) > 0.803).mean():.0%} of the values" in hover
    assert "number 1 of 6" in hover and "Quantized weights" in await editor.hover("dense1")

    graph = await editor.execute("irlens.graph", editor.uri, {})
    impacts = {node["name"]: node["metrics"]["impact"] for node in graph["nodes"]}
    assert impacts["fq0"] > 100 * impacts["fq1"] > 0 and impacts["hidden0"] is None
    assert editor.layer_of(diagnostic) == next(
        node["name"] for node in graph["nodes"] if node["key"] == graph["worst"]["impact"]
    )

    assert await editor.fix(diagnostic) == []
    message = editor.client.messages[-1].message
    assert "Verified: on OpenVINO" in message and "3 inputs that the fix was fitted to" in message
    assert "Outdated" in await editor.hover("fq0")
    editor.save(model)
    assert engine_error(source, model, TOKENS[-1]) < 0.06

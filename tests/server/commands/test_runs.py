"""What a run in the editor says about its inputs and its backend."""

import numpy as np
import pytest
from pygls.exceptions import JsonRpcException

from support.formats.onnx_models import loaded
from support.networks.examples import example

MASKED = (
    "g (float[1,4] x, float[1,4] attention_mask) => (float[1,4] y) { y = Mul(x, attention_mask) }"
)


async def test_a_missing_input_is_refused_or_named(editor, tmp_path):
    model = loaded(tmp_path, MASKED)
    np.save(tmp_path / "a.npy", np.ones((1, 4)))
    await editor.open(model.path, model.document.text.content)
    with pytest.raises(JsonRpcException, match="no file gives the input 'x'"):
        await editor.run(input="attention_mask=a.npy")
    await editor.run(input="x=a.npy")
    assert "filled in with a mask" in editor.client.messages[-1].message


async def test_hover_names_the_precision_of_a_device_and_no_cost(editor, tmp_path):
    await editor.open(example("healthy", tmp_path))
    await editor.run(backend="openvino", precision="f32")
    hover = await editor.hover("conv1")
    assert "run by openvino in f32" in hover
    assert " ms " not in hover

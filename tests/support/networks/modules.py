"""Models for the editor: a transformer named as `convert_model` does it, and a binary to fix."""

import numpy as np
import openvino as ov
from openvino import opset13 as ops

TWO_BLOCKERS = """<ir_version: 8, opset_import: ["" : 17]>
g (float[N,2,3] x) => (float[N,6] a, float[N,3,2] b)
<int64[2] flat = {1, 6}, int64[3] turned = {1, 3, 2}>
{ [first] a = Reshape(x, flat)  [second] b = Reshape(x, turned) }"""


def modular_transformer(path, blocks=6, overflowing=None, prologue=0):
    """Its attention has a mask of -Inf. The block numbered `overflowing` gives Inf in f16.

    The outer module has `prologue` layers of its own before the blocks.
    """
    rng = np.random.default_rng(0)

    def named(node, module, op):
        node.set_friendly_name(f"__module.model.{module}/{op}")
        return node

    def linear(x, module, scale=0.25):
        weights = ops.constant(np.float32(rng.normal(size=(8, 8)) * scale))
        return named(ops.matmul(x, weights, False, True), module, "ov_ext::linear/MatMul")

    given = x = ops.parameter([1, 4, 8], np.float32, name="x")
    mask = ops.constant(np.float32(np.triu(np.full((4, 4), -np.inf), 1)))
    for number in range(prologue):
        x = ops.tanh(x, name=f"__module.model/aten::tanh/Tanh_{number}")
    for number in range(blocks):
        block = f"layers.{number}"
        attention = f"{block}.self_attn"
        q, k, v = (linear(x, f"{attention}.{name}_proj") for name in "qkv")
        scores = named(ops.matmul(q, k, False, True), attention, "aten::matmul/MatMul")
        masked = named(ops.add(scores, mask), attention, "aten::add/Add")
        shares = named(ops.softmax(masked, -1), attention, "aten::softmax/Softmax")
        mixed = named(ops.matmul(shares, v, False, False), attention, "aten::matmul/MatMul_1")
        size = named(ops.shape_of(x), attention, "aten::size/ShapeOf")
        joined = named(ops.reshape(mixed, size, False), attention, "aten::view/Reshape")
        x = named(ops.add(x, joined), block, "aten::add/Add")
        wide = linear(x, f"{block}.mlp.up_proj", 1e6 if number == overflowing else 0.25)
        active = named(ops.tanh(wide), f"{block}.mlp.act_fn", "aten::tanh/Tanh")
        x = named(ops.add(x, linear(active, f"{block}.mlp.down_proj")), block, "aten::add/Add_1")
    ov.save_model(ov.Model([x], [given]), path, compress_to_fp16=False)
    return path

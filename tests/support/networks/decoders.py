"""The smallest stateful decoder."""

import numpy as np
import openvino as ov
from openvino import opset16 as ops


def cached_attention(folder, *, causal=False):
    """Saves an attention of `x` [?,2,?,32] over a KV cache that `b` reorders."""
    shape = ov.PartialShape([-1, 2, -1, 32])
    x, beams = ops.parameter(shape, np.float32, name="x"), ops.parameter([-1], np.int32, name="b")
    empty = ops.constant(np.zeros((1, 2, 0, 32), np.float32))
    pasts = {name: ops.read_value(empty, name, np.float32, shape) for name in "kv"}
    caches = {
        name: ops.concat([ops.gather(past, beams, 0), new], 2)
        for (name, past), new in zip(pasts.items(), (ops.tanh(x), ops.sin(x)))
    }
    result = ops.result(ops.scaled_dot_product_attention(x, *caches.values(), causal=causal))
    sinks = [ops.assign(cache, name) for name, cache in caches.items()]
    ov.save_model(ov.Model([result], sinks, [x, beams]), path := folder / "model.xml")
    return path

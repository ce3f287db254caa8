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


def masked_decoder(folder, *, takes_positions=True):
    """Saves a stateful decoder with the inputs of an optimum-intel export."""
    rng = np.random.default_rng(0)
    ids, mask, positions = (
        ops.parameter([-1, -1], np.int64, name=name)
        for name in ("input_ids", "attention_mask", "position_ids")
    )
    beams = ops.parameter([-1], np.int32, name="beam_idx")

    def size(tensor, axis):
        return ops.gather(ops.shape_of(tensor), axis, 0)

    def table(*shape):
        return ops.constant(rng.normal(size=shape).astype(np.float32) / 2)

    shape = ov.PartialShape([-1, 1, -1, 16])
    empty = ops.broadcast(np.float32(0), ops.concat([size(ids, [0]), np.int64([1, 0, 16])], 0))
    pasts = {name: ops.read_value(empty, name, np.float32, shape) for name in "kv"}
    seen = size(pasts["k"], 2)
    total = ops.add(seen, size(ids, 1))
    counted = ops.range(seen, total, np.int64(1), "i64")
    placed = ops.gather(table(2048, 16), positions if takes_positions else counted, 0)
    x = ops.unsqueeze(ops.add(ops.gather(table(50, 16), ids, 0), placed), 1)
    caches = {
        name: ops.concat(
            [ops.gather(past, beams, 0), ops.matmul(x, table(16, 16), False, False)], 2
        )
        for name, past in pasts.items()
    }
    keys = ops.range(np.int64(0), total, np.int64(1), "i64")
    is_past = ops.less_equal(keys, ops.unsqueeze(counted, 1))
    is_seen = ops.logical_and(is_past, ops.unsqueeze(ops.convert(mask, "boolean"), [1, 2]))
    bias = ops.select(is_seen, np.float32(0), np.float32(-1e4))
    mixed = ops.squeeze(ops.scaled_dot_product_attention(x, *caches.values(), bias), 1)
    logits = ops.matmul(mixed, table(16, 50), False, False)
    logits.output(0).set_names({"logits"})
    sinks = [ops.assign(cache, name) for name, cache in caches.items()]
    inputs = [ids, mask, *([positions] if takes_positions else []), beams]
    model = ov.Model([ops.result(logits)], sinks, inputs)
    ov.save_model(model, path := folder / "model.xml", compress_to_fp16=False)
    return path

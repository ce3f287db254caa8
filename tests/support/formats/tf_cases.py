"""Computations on a channels-last image `x` of shape [batch,6,6,4], written in TensorFlow."""

import numpy as np


def w(*shape):
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(np.float32)


def lowered_cases(tf):
    """Their ops are all lowered, so the simulator can run them too."""
    nn, raw, image = tf.nn, tf.raw_ops, tf.compat.v1.image

    def grown(x, size, channels):
        return tf.stack([tf.shape(x)[0], size, size, channels])

    def normalized(x, is_training):
        statistics = {} if is_training else {"mean": w(4), "variance": w(4) + 2}
        return tf.compat.v1.nn.fused_batch_norm(
            x, w(4), w(4), **statistics, is_training=is_training
        )

    return {
        "convolutions": lambda x: [
            nn.bias_add(nn.conv2d(x, w(3, 3, 4, 5), 2, "SAME"), w(5)),
            nn.conv2d(x, w(2, 3, 4, 5), 1, "VALID", dilations=2),
            nn.conv2d(x, w(3, 3, 4, 5), 1, [[0, 0], [1, 2], [0, 1], [0, 0]]),
            nn.conv2d(x, w(3, 3, 2, 6), 1, "SAME"),
            nn.depthwise_conv2d(x, w(3, 3, 4, 2), [1, 2, 2, 1], "SAME"),
            nn.atrous_conv2d(x, w(3, 3, 4, 2), 2, "SAME"),
            nn.conv3d(x[..., None], w(2, 2, 2, 1, 3), [1] * 5, "SAME"),
            nn.conv2d_transpose(x, w(3, 3, 2, 4), grown(x, 12, 2), 2, "SAME"),
            nn.conv2d_transpose(x, w(3, 3, 2, 4), grown(x, 14, 2), 2, "VALID"),
        ],
        "windows": lambda x: [
            nn.max_pool2d(x, 3, 2, "SAME"),
            nn.avg_pool2d(x, 3, 2, "SAME"),
            *nn.max_pool_with_argmax(x, 2, 2, "SAME"),
            nn.lrn(x, 1, 2.0, 0.3, 0.75),
            normalized(x, False)[0],
            normalized(x, True)[0],
            nn.space_to_depth(x, 2),
            nn.depth_to_space(x, 2),
        ],
        "resizing": lambda x: [
            resize(x, [11, 4], **mode)
            for resize in (image.resize_bilinear, image.resize_nearest_neighbor)
            for mode in ({}, {"align_corners": True}, {"half_pixel_centers": True})
        ],
        "arithmetic": lambda x: [
            *(f(x) for f in (nn.relu6, nn.elu, nn.selu, nn.leaky_relu, nn.softplus, nn.gelu)),
            *(f(x) for f in (nn.softmax, nn.log_softmax, tf.square, tf.round, tf.math.erfc)),
            tf.math.rsqrt(x + 2),
            tf.math.log1p(x * x),
            nn.silu(x),
            x // 0.3,
            tf.cast(x * 9, tf.int32) // 2 % 3,
            tf.where(x > 0, x, tf.add_n([x, x, x])),
            raw.ClipByValue(t=x, clip_value_min=-0.1, clip_value_max=0.4),
            tf.reduce_mean(x, [1, 2]),
            tf.cumsum(x, 1, exclusive=True),
            tf.argmax(x, 3),
            *nn.top_k(x, 2),
            tf.tensordot(x, w(4, 3), 1),
            tf.matmul(x, x, transpose_b=True),
            tf.einsum("nhwc,cd->nhd", x, w(4, 2)),
        ],
        "movement": lambda x: [
            tf.concat(tf.split(x, [1, 3], 3)[::-1], -1),
            tf.stack(tf.unstack(x, axis=3), 1),
            x[:, 1:, None, ::-2, 0],
            tf.slice(x, [0, 1, 2, 0], [-1, 2, -1, 3]),
            tf.gather(x, [3, 0], axis=2),
            tf.tile(tf.transpose(x, [0, 3, 1, 2]), [1, 2, 1, 1]),
            tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], "REFLECT"),
            tf.reverse(x, [-1]),
            tf.squeeze(tf.expand_dims(x, 1), 1),
            tf.reshape(x, [tf.shape(x)[0], -1]),
            tf.one_hot(tf.argmin(x, 3), 4) + tf.ones_like(x),
            tf.scatter_nd([[1], [1]], x[0, :2], [3, 6, 4]),
        ],
    }


def opaque_cases(tf):
    """Only TensorFlow can run these."""

    def loop(x):
        return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.tanh(y) + x), (0, x))[1]

    def branch(x):
        return tf.cond(tf.reduce_max(x) > 0, lambda: loop(x) * 2, lambda: -x)

    return {
        "loop": lambda x: [tf.nn.relu(loop(x))],
        "branch": lambda x: [tf.nn.relu(branch(x))],
        "map": lambda x: [tf.map_fn(tf.reduce_sum, x)],
        "spectrum": lambda x: [tf.abs(tf.signal.rfft(x)), tf.sort(x)],
    }

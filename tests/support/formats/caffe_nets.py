"""Small Caffe networks. It also runs under the old Python that Caffe needs."""

IMAGE = (2, 4, 5, 6)


def layer(kind, parameters="", bottoms="x", tops="y", name=None):
    ends = [f'bottom: "{each}"' for each in bottoms.split()]
    ends += [f'top: "{each}"' for each in tops.split()]
    name = name or tops.split()[0]
    lines = [f'name: "{name}"', f'type: "{kind}"', *ends, *[parameters] * bool(parameters)]
    return "layer {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def net(*layers, **inputs):
    def declared(name, dims):
        shape = " ".join(f"dim: {dim}" for dim in dims)
        return layer("Input", f"input_param {{ shape {{ {shape} }} }}", "", name)

    return "".join([*(declared(*each) for each in (inputs or {"x": IMAGE}).items()), *layers])


def one(kind, fields="", block=None, tops="y", **inputs):
    """A network of one layer, which takes every input."""
    parameters = f"{block or kind.lower()}_param {{ {fields} }}" if fields else ""
    return net(layer(kind, parameters, " ".join(inputs) or "x", tops), **inputs)


def convolution(fields, kind="Convolution", **inputs):
    return one(kind, "num_output: 4 " + fields, "convolution", **inputs)


def positive(kind, fields):
    return net(layer("AbsVal", tops="p"), layer(kind, f"{kind.lower()}_param {{ {fields} }}", "p"))


def normalized(fields, scale=""):
    return net(
        layer("BatchNorm", f"batch_norm_param {{ {fields} }}", name="norm"),
        layer("Scale", f"scale_param {{ bias_term: true {scale} }}", "y", name="scale"),
        layer("ReLU", "", "y", name="relu"),
    )


OLD_SYNTAX = """\
input: "x"
input_dim: 2
input_dim: 4
input_dim: 5
input_dim: 6
layers {
  name: "conv" type: CONVOLUTION bottom: "x" top: "conv" blobs_lr: 1 blobs_lr: 2
  convolution_param { num_output: 3 kernel_size: 2 }
}
layers { name: "relu" type: RELU bottom: "conv" top: "conv" }
layers {
  name: "pool" type: POOLING bottom: "conv" top: "pool"
  pooling_param { pool: 1 kernel_size: 2 stride: 2 }
}
layers {
  name: "dense" type: INNER_PRODUCT bottom: "pool" top: "dense"
  inner_product_param { num_output: 3 }
}
layers { name: "drop" type: DROPOUT bottom: "dense" top: "dense" }
layers { name: "y" type: SOFTMAX bottom: "dense" top: "y" }
"""

RUN_BY_CAFFE = {
    "old-syntax": OLD_SYNTAX,
    "convolution": convolution("kernel_size: 3 pad: 1 stride: 2"),
    "convolution-hw": convolution("kernel_h: 3 kernel_w: 1 pad_h: 1 stride_h: 1 stride_w: 2"),
    "convolution-lists": convolution("kernel_size: [2, 3] pad: [0, 2] dilation: [1, 2]"),
    "convolution-groups": convolution("kernel_size: 2 group: 2 bias_term: false"),
    "convolution-1d": convolution("kernel_size: 3", x=(2, 3, 7)),
    "convolution-3d": convolution("kernel_size: 2 stride: 2", x=(1, 2, 4, 5, 4)),
    "convolution-twice": convolution("kernel_size: 3", tops="y z", x=IMAGE, w=IMAGE),
    "deconvolution": convolution("kernel_size: 3 stride: 2 pad: 1", "Deconvolution"),
    "deconvolution-groups": convolution("kernel_size: 2 group: 2 dilation: 2", "Deconvolution"),
    "deconvolution-bilinear": net(
        layer("PReLU", tops="p"),
        layer(
            "Deconvolution",
            "convolution_param { num_output: 4 kernel_size: 4 stride: 2 pad: 1 group: 4 "
            'weight_filler { type: "bilinear" } }',
            "p",
            name="filled",
        ),
    ),
    **{
        f"pooling-{method}-{name}": one("Pooling", f"pool: {method} {fields}")
        for method in ("MAX", "AVE")
        for name, fields in {
            "overhang": "kernel_size: 3 stride: 2",
            "padded": "kernel_size: 3 stride: 2 pad: 1",
            "clipped": "kernel_size: 2 stride: 2 pad: 1",
            "one-pad": "kernel_h: 3 kernel_w: 3 stride: 2 pad_h: 1 pad_w: 0",
            "too-large": "kernel_size: 6 stride: 2",
            "global": "global_pooling: true",
        }.items()
    },
    "dense": one("InnerProduct", "num_output: 3", "inner_product"),
    "dense-axis": one("InnerProduct", "num_output: 3 axis: 2 transpose: true", "inner_product"),
    "dense-last": one("InnerProduct", "num_output: 3 axis: -1 bias_term: false", "inner_product"),
    "batch-norm": normalized("eps: 0.01"),
    "batch-norm-live": normalized("use_global_stats: false"),
    "scale-axes": one("Scale", "axis: 2 num_axes: -1 bias_term: true"),
    "scale-scalar": one("Scale", "num_axes: 0"),
    "scale-bottom": one("Scale", "axis: 0 bias_term: true", x=IMAGE, w=(2, 4)),
    "bias": one("Bias", "num_axes: 2"),
    "bias-bottom": one("Bias", x=IMAGE, w=(4,)),
    "lrn": one("LRN", "local_size: 3 alpha: 0.5 beta: 0.6 k: 2"),
    "lrn-within": one("LRN", "local_size: 3 alpha: 0.5 k: 2 norm_region: WITHIN_CHANNEL"),
    "mvn": one("MVN"),
    "mvn-across": one("MVN", "across_channels: true normalize_variance: false"),
    "mvn-rows": one("MVN", "across_channels: true", x=(3, 5)),
    "relu": one("ReLU", "negative_slope: 0.1f"),
    "prelu": one("PReLU"),
    "prelu-shared": one("PReLU", "channel_shared: true"),
    "prelu-rows": one("PReLU", x=(3, 5)),
    "elu": one("ELU", "alpha: 0.5"),
    **{kind.lower(): one(kind) for kind in ("Sigmoid", "TanH", "AbsVal", "BNLL", "Exp", "Softmax")},
    "elu-default": one("ELU"),
    "softmax-axis": one("Softmax", "axis: -2"),
    "power": one("Power", "power: 2 scale: 0.5 shift: 1"),
    "exp-base": one("Exp", "base: 2 scale: 0.5 shift: 1"),
    "log": positive("Log", "base: 10 scale: 2 shift: 1"),
    "threshold": one("Threshold", "threshold: 0.3"),
    "eltwise-sum": one("Eltwise", "coeff: 1 coeff: -2 coeff: 0.5", x=(2, 3), w=(2, 3), v=(2, 3)),
    "eltwise-product": one("Eltwise", "operation: PROD", x=(2, 3), w=(2, 3)),
    "eltwise-max": one("Eltwise", "operation: MAX", x=(2, 3), w=(2, 3)),
    **{
        f"reduction-{name}": one("Reduction", f"operation: {name} axis: 2 coeff: 2")
        for name in ("SUM", "ASUM", "SUMSQ", "MEAN")
    },
    "reduction-all": net(layer("Reduction")),
    "argmax": one("ArgMax", "top_k: 2"),
    "argmax-values": one("ArgMax", "top_k: 2 out_max_val: true", x=(3, 5)),
    "argmax-axis": one("ArgMax", "axis: 1"),
    "argmax-axis-values": one("ArgMax", "axis: -1 top_k: 2 out_max_val: true"),
    "concat": one("Concat", "axis: -1", x=(2, 3), w=(2, 1)),
    "slice": one("Slice", "slice_point: 1 slice_point: 3", tops="y z w"),
    "slice-evenly": one("Slice", "slice_dim: 3", tops="y z"),
    "split": one("Split", tops="y z"),
    "silence": net(layer("Slice", tops="y z"), layer("Silence", "", "z", "", "quiet")),
    "flatten": one("Flatten", "axis: 1 end_axis: 2"),
    "reshape": one("Reshape", "shape { dim: 0 dim: -1 dim: 3 }"),
    "reshape-part": one("Reshape", "shape { dim: 0 dim: 1 dim: -1 } axis: 1 num_axes: 2"),
    "tile": one("Tile", "axis: 2 tiles: 2"),
    "crop": one("Crop", "offset: 1 offset: 2", x=IMAGE, w=(1, 1, 3, 2)),
    "batch-reindex": net(
        layer("Threshold", "", "w", "rows"), layer("BatchReindex", "", "x rows"), x=(2, 3), w=(4,)
    ),
    "embed": net(
        layer("Threshold", tops="ids"),
        layer("Embed", "embed_param { num_output: 3 input_dim: 2 }", "ids"),
        x=(2, 4),
    ),
}

_PRIORS = "min_size: 4 max_size: 9 aspect_ratio: 2 variance: [0.1, 0.1, 0.2, 0.2]"
_PICTURES = {"x": (1, 2, 2, 3), "image": (1, 1, 16, 24)}
_BOXES = layer("PriorBox", f"prior_box_param {{ {_PRIORS} }}", "x image", "boxes")

RUN_BY_OPENCV = {
    "permute": one("Permute", "order: 0 order: 2 order: 3 order: 1"),
    "relu6": net(layer("Power", "power_param { scale: 9 }", tops="p"), layer("ReLU6", "", "p")),
    "shuffle": one("ShuffleChannel", "group: 2", "shuffle_channel", x=(1, 6, 2, 2)),
    "interp": one("Interp", "height: 7 width: 9"),
    "priors": one("PriorBox", _PRIORS + " clip: true", "prior_box", **_PICTURES),
    "priors-steps": one("PriorBox", _PRIORS + " step: 7 flip: false", "prior_box", **_PICTURES),
    "detections": net(
        _BOXES,
        layer("Sigmoid", "", "logits", "scores"),
        layer(
            "DetectionOutput",
            "detection_output_param { num_classes: 2 share_location: true background_label_id: 0 "
            "nms_param { nms_threshold: 0.45 top_k: 20 } code_type: CENTER_SIZE keep_top_k: 5 "
            "confidence_threshold: 0.1 }",
            "shifts scores boxes",
        ),
        shifts=(1, 96),
        logits=(1, 48),
        **_PICTURES,
    ),
}
"""Layers of Caffe's forks."""

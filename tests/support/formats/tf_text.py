"""Small TensorFlow graphs in text form, written without TensorFlow."""

import numpy as np

from irlens.model import load

FLOAT = "type: DT_FLOAT"
INT = "type: DT_INT32"


def node(name, op, *inputs, **attributes):
    lines = [f'name: "{name}"', f'op: "{op}"', *(f'input: "{each}"' for each in inputs)]
    lines += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items()]
    return "node {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def dims(shape):
    return " ".join(f"dim {{ size: {size} }}" for size in shape)


def stored(shape):
    return {"_output_shapes": f"list {{ shape {{ {dims(shape)} }} }}"}


def placeholder(name, shape):
    return node(name, "Placeholder", dtype=FLOAT, shape=f"shape {{ {dims(shape)} }}")


def constant(name, values):
    array = np.asarray(values)
    kind, field = ("DT_INT32", "int_val") if array.dtype.kind == "i" else ("DT_FLOAT", "float_val")
    listed = " ".join(f"{field}: {value}" for value in array.flat)
    tensor = f"tensor {{ dtype: {kind} tensor_shape {{ {dims(array.shape)} }} {listed} }}"
    return node(name, "Const", dtype=f"type: {kind}", value=tensor)


def weights(name, *shape):
    return constant(name, np.random.default_rng(0).uniform(-1, 1, shape).round(2))


def convolution(name, data, filters, **more):
    strides = "list { i: 1 i: 1 i: 1 i: 1 }"
    return node(
        name, "Conv2D", data, filters, T=FLOAT, strides=strides, padding='s: "SAME"', **more
    )


def reshape(name, data, target, **more):
    shape = f"{name}/shape"
    return constant(shape, target) + node(name, "Reshape", data, shape, T=FLOAT, **more)


def classifier(batch=1):
    """A convolution, a flatten with the batch written in, and a dense layer."""
    return "".join(
        [
            "# A classifier.\n",
            placeholder("image", [batch, 2, 2, 3]),
            weights("filters", 1, 1, 3, 4),
            convolution("conv", "image", "filters", **stored([batch, 2, 2, 4])),
            node("relu", "Relu", "conv", T=FLOAT, **stored([batch, 2, 2, 4])),
            reshape("flat", "relu", [batch, 16], **stored([batch, 16])),
            weights("matrix", 16, 5),
            node("dense", "MatMul", "flat", "matrix", T=FLOAT, **stored([batch, 5])),
            "versions { producer: 27 }\n",
        ]
    )


def load_text(folder, text, name="graph.pbtxt"):
    (folder / name).write_bytes(text.encode())
    return load(folder / name)


def layer_named(model, name):
    return next(layer for layer in model.layers() if layer.name == name)

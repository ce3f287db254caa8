import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from irlens.model import load
from irlens.model.modules import block_pattern, module_path


def paths(folder, names, weight="w", scopes=None):
    """Of a chain of Add nodes with these names, which share one constant."""
    nodes = [
        helper.make_node("Add", [f"t{at}", weight], [f"t{at + 1}"], name)
        for at, name in enumerate(names)
    ]
    if scopes:
        nodes[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=repr(scopes))
    ends = [
        [helper.make_tensor_value_info(f"t{at}", TensorProto.FLOAT, [1])] for at in (0, len(names))
    ]
    constant = numpy_helper.from_array(np.ones(1, np.float32), weight)
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "g", *ends, [constant])), folder / "m.onnx"
    )
    model = load(folder / "m.onnx")
    return {layer.name: module_path(layer, model) for layer in model.layers()}


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("__module.layers.3.mlp.up_proj/ov_ext::linear/MatMul", ("layers.3", "mlp", "up_proj")),
        ("__module.act/aten::relu/Relu/fq_output_0", ("act",)),
        ("/encoder/layer.0/attention/self/Mul_1", ("encoder", "layer.0", "attention", "self")),
        ("/stem/stem.0/Conv/WithoutBiases", ("stem.0",)),
        ("MobilenetV1/Conv2d_0/Relu6", ("MobilenetV1", "Conv2d_0")),
        ("Multiply_10280/fq_weights_1", ()),
        ("aten::add/Add", ()),
    ],
)
def test_names_give_the_module(name, path, tmp_path):
    assert paths(tmp_path, [name])[name] == path


def test_metadata_gives_the_module(tmp_path):
    found = paths(tmp_path, ["node_add"], scopes=["", "h.2", "h.2.ln_1", "add"])
    assert found["node_add"] == ("h.2", "ln_1")


def test_a_weight_gives_the_module(tmp_path):
    assert paths(tmp_path, ["node_add"], "h.2.ln_1.bias")["node_add"] == ("h.2", "ln_1")


def test_other_layers_go_where_they_are_used(tmp_path):
    found = paths(tmp_path, ["/b.0/dense/Add", "MVN_10687", "/b.0/norm/Add"])
    assert (found["MVN_10687"], found["w"], found["t0"]) == (("b.0", "norm"), ("b.0",), ())


def test_repeated_blocks_share_a_pattern():
    assert block_pattern(("layer.3", "dense")) == block_pattern(("layer.11", "dense"))
    assert block_pattern(("layer.3", "dense")) != block_pattern(("layer.3", "norm"))

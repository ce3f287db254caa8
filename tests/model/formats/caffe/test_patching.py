import numpy as np
import pytest

from irlens.model import load
from irlens.model.core.dims import UNKNOWN
from irlens.model.edit.edits import (
    Apply,
    Bypass,
    Existing,
    Feed,
    RemoveAttribute,
    Replace,
    SetAttribute,
    SetBlob,
    SetInputShape,
    SetReshapeTarget,
    SetType,
)
from irlens.model.names import find_layer
from irlens.model.problems import IrlensError
from support.command import irlens_json
from support.formats.caffe_files import write_case, write_net
from support.formats.caffe_nets import OLD_SYNTAX, layer, net

RESHAPE = layer("Reshape", "reshape_param { shape { dim: 2 dim: 120 } }", "soft", "rows")
NET = net(
    layer("Softmax", tops="soft"),
    layer("ReLU", "relu_param { negative_slope: 0.1 }  # leaky", "soft", "soft", "relu"),
    RESHAPE,
    layer("LRN", "", "soft", "norm"),
    layer("TanH", "", "rows"),
)


def patched(folder, text, edits):
    model = load(write_net(folder, text))
    patch = model.document.patch(edits(lambda name: find_layer(model, name)), model.weights)
    return model.document.patched(patch).text.content


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "edits", "changes"),
    [
        (NET, lambda at: [SetType(at("y"), "Sigmoid")], {"TanH": "Sigmoid"}),
        (OLD_SYNTAX, lambda at: [SetType(at("y"), "TanH")], {"SOFTMAX": "TANH"}),
        (NET, lambda at: [SetAttribute(at("relu"), "negative_slope", "0.2")], {"0.1": "0.2"}),
        (
            NET,
            lambda at: [RemoveAttribute(at("relu"), "negative_slope")],
            {" negative_slope: 0.1": ""},
        ),
        (
            NET,
            lambda at: [SetAttribute(at("norm"), "k", "2"), SetAttribute(at("norm"), "beta", "1")],
            {'top: "norm"\n': 'top: "norm"\n  lrn_param {\n    k: 2\n    beta: 1\n  }\n'},
        ),
        (NET, lambda at: [SetInputShape(at("x"), (2, 4, 30))], {"dim: 5 dim: 6": "dim: 30"}),
        (OLD_SYNTAX, lambda at: [SetInputShape(at("x"), (8, 4, 5, 6))], {"dim: 2": "dim: 8"}),
        (OLD_SYNTAX, lambda at: [SetAttribute(at("x"), "shape", "2,4,5,9")], {"dim: 6": "dim: 9"}),
        (
            NET,
            lambda at: [SetReshapeTarget(at("rows"), (0, 120), (2, 120))],
            {"dim: 2 dim: 120": "dim: 0 dim: 120"},
        ),
        (NET, lambda at: [Bypass(at("rows"))], {RESHAPE: "", 'bottom: "rows"': 'bottom: "soft"'}),
        (NET, lambda at: [Feed(at("y"), 0, Existing(at("x")))], {'bottom: "rows"': 'bottom: "x"'}),
    ],
)
def test_an_edit_changes_nothing_else(text, edits, changes, newline, tmp_path):
    expected = text
    for old, new in changes.items():
        assert expected.count(old) == 1
        expected = expected.replace(old, new)
    assert patched(tmp_path, text.replace("\n", newline), edits) == expected.replace("\n", newline)


@pytest.mark.parametrize(
    ("text", "edits", "words"),
    [
        (NET, lambda at: [SetInputShape(at("x"), (UNKNOWN, 4, 5, 6))], "no open dims"),
        (OLD_SYNTAX, lambda at: [SetInputShape(at("x"), (2, 4))], "number of dims"),
        (
            layer("Input", "input_param { shape { dim: 2 } }", "", "x w"),
            lambda at: [SetInputShape(at("x"), (3,))],
            "share its shape",
        ),
        (NET, lambda at: [Bypass(at("x"))], "nothing feeds it"),
        (NET, lambda at: [Bypass(at("norm"))], "lose an output"),
        (NET, lambda at: [Feed(at("y"), 0, Existing(at("soft")))], "names another tensor"),
        (NET, lambda at: [Feed(at("relu"), 0, Existing(at("x")))], "works in place"),
        (NET, lambda at: [Replace(at("y"), Apply("Relu", [Existing(at("x"))]))], "by hand"),
        (NET, lambda at: [SetBlob(at("y"), "weights", np.zeros(1))], "by hand"),
    ],
)
def test_what_caffe_cannot_say_is_refused(text, edits, words, tmp_path):
    with pytest.raises(IrlensError, match=words):
        patched(tmp_path, text, edits)


def test_a_pinned_batch_is_fixed_and_verified(tmp_path):
    reshape = (
        'layer { name: "rows" type: "Reshape" bottom: "x" top: "rows"\n'
        "        reshape_param { shape { dim: 2 dim: 120 } } }\n"
    )
    dense = 'layer {\n  name: "y"\n  type: "InnerProduct"\n  bottom: "x"'
    path = write_case(tmp_path, "dense", (dense, reshape + dense.replace('"x"', '"rows"')))
    out = tmp_path / "fixed.prototxt"
    report = irlens_json("fix", path, "-o", out)
    assert report["fixes"] == [{"rule": "batch-pinned-reshape", "layer": "rows", "verified": True}]
    spellings = (f"dim: {batch} dim: 120" for batch in (0, -1))
    assert out.read_text() in [path.read_text().replace("dim: 2 dim: 120", s) for s in spellings]
    weights = [file.with_suffix(".caffemodel").read_bytes() for file in (path, out)]
    assert weights[0] == weights[1]

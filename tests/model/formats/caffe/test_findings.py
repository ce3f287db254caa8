import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irlens.analyzers import check
from irlens.model import load
from irlens.model.core.model import Model
from irlens.model.core.weights import Weights
from irlens.model.formats.caffe.document import CaffeDocument
from irlens.model.problems import IrlensError
from irlens.model.text import Text, TextEdit
from irlens.runtime import simulate
from support.formats.caffe_files import NETS, write_case, write_net
from support.formats.caffe_nets import layer, net
from support.networks.examples import EXAMPLES, blamed

BODY = (
    layer("Convolution", "convolution_param { num_output: 2 kernel_size: 3 }", tops="conv")
    + layer("ReLU", "", "conv", "conv", "relu")
    + layer("Pooling", "pooling_param { pool: MAX kernel_size: 2 }", "conv", "pool")
    + layer("InnerProduct", "inner_product_param { num_output: 3 }", "pool")
)
DEPLOY = net(BODY)


def faults(path):
    return [finding for finding in check(load(path)) if finding.rule != "weights-missing"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "culprit", "marked", "words"),
    [
        ('"ReLU"', '"Relu"', "relu", 'type: "Relu"', "did you mean 'ReLU'"),
        ('"ReLU"', "RELU", "relu", "type: RELU", "a quoted type"),
        ('bottom: "pool"', 'bottom: "pol"', "y", 'bottom: "pol"', "Did you mean 'pool'"),
        ('bottom: "pool"', 'botom: "pool"', "y", 'botom: "pool"', "Did you mean `bottom`"),
        ("pooling_param", "pooling_parm", "pool", "pooling_parm", "Did you mean `pooling_param`"),
        ("kernel_size: 3", "kernel_sise: 3", "conv", "kernel_sise: 3", "mean 'kernel_size'"),
        ("kernel_size: 3", "kernel_size: 9", "conv", "kernel_size: 9", "9"),
        ("kernel_size: 3", "kernel_size: 3 group: 3", "conv", "group: 3", "divides the 4"),
        ("MAX", "AVG", "pool", "pool: AVG", "one of MAX, AVE"),
        ("num_output: 3", "", "y", "inner_product_param", "'num_output' is missing"),
        ('top: "y"', 'top: "conv"', "y", 'top: "conv"', "already the top of 'relu'"),
        ("num_output: 2", "num_output:", None, "num_output:", "expected a value"),
        ('"Pooling"', '"Pooling', None, '"Pooling', "no closing quote"),
    ],
)
def test_a_typo_gets_one_finding_in_its_place(old, new, culprit, marked, words, newline, tmp_path):
    text = DEPLOY.replace(old, new).replace("\n", newline)
    (finding,) = faults(write_net(tmp_path, text))
    assert (finding.severity, text[slice(*finding.span)]) == ("error", marked)
    assert culprit in (None, finding.layer) and words in finding.message


def data(rule):
    return layer("Data", f'{rule} data_param {{ source: "db" batch_size: 8 }}', "", "x label")


LOSSES = layer("SoftmaxWithLoss", "loss_weight: 1", "y label", "", "loss") + layer(
    "Accuracy", "include { phase: TEST }", "y label", "accuracy"
)
TRAIN, TEST = data("include { phase: TRAIN }"), data("include: { phase: TEST }")


@pytest.mark.parametrize(
    "head",
    [
        TRAIN + TEST,
        TEST + TRAIN,
        TRAIN,
        data("exclude { phase: TEST }") + data("exclude { phase: TRAIN }"),
        TRAIN + "".join(data(f'include {{ phase: TEST stage: "{s}" }}') for s in "ab"),
        TRAIN + layer("Dropout", "include { phase: TRAIN }", "x", "x", "noise"),
        TRAIN + layer("Power", "", "x", "x", "shift"),
        layer("Python", 'python_param { module: "feed" layer: "Feed" }', "", "x label"),
        'layers { layer { name: "in" type: "data" } top: "x" top: "label" }\n',
    ],
)
def test_training_files_have_no_fault(head, tmp_path):
    assert faults(write_net(tmp_path, head + BODY + LOSSES)) == []


def test_a_run_of_a_training_file_points_to_the_deploy_file(tmp_path):
    with pytest.raises(IrlensError, match=r"cannot run Data .* deploy\.prototxt"):
        simulate(load(write_net(tmp_path, TRAIN + TEST + BODY + LOSSES)))


def test_layers_for_training_do_not_run(tmp_path):
    noise = layer("Python", "include { phase: TRAIN }", "x", "x", "noise")
    run = simulate(load(write_net(tmp_path, net(noise, layer("ReLU")))))
    assert [each.name for each in run.layers] == ["x", "y"]


PIECES = st.sampled_from([*'{}":#\n-09 ', "", "layer {", 'top: "conv"', "include { phase: TRAIN }"])


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, len(DEPLOY)), st.integers(0, 6), PIECES), max_size=4))
def test_typing_gives_the_findings_of_a_fresh_read(edits):
    model = Model(None, CaffeDocument(Text(DEPLOY), None), Weights())
    for start, length, piece in edits:
        size = len(model.document.text.content)
        document = model.document.edited(
            TextEdit(min(start, size), min(start + length, size), piece)
        )
        model = Model(None, document, Weights(), model)
        assert check(model) == check(Model(None, CaffeDocument(document.text, None), Weights()))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-40], "cut short"),
        (lambda data: data[:90], "cut short"),
        (lambda data: b"", "an empty file"),
        (lambda data: b"<!DOCTYPE html><title>Not found</title>", "found other data"),
        (lambda data: b"PK\x03\x04" + data, "found other data"),
        (lambda data: b"\x08\x08\x12\x07pytorch\x3a\x00", "found other data"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_damaged_caffemodel_gets_one_finding(damage, words, tmp_path):
    path, weights = write_case(tmp_path, "dense"), tmp_path / "net.caffemodel"
    weights.write_bytes(damage(weights.read_bytes()))
    (finding,) = check(load(path))
    assert (finding.severity, finding.layer) == ("error", None) and words in finding.message
    with pytest.raises(IrlensError, match=words):
        simulate(load(path))


def test_weights_that_do_not_fit_are_blamed_on_the_first_layer(tmp_path):
    path = write_case(tmp_path, "old-syntax", ("num_output: 3 kernel", "num_output: 5 kernel"))
    (finding,) = check(load(path))
    assert (finding.layer, [note.layer for note in finding.related]) == ("conv", ["dense"])
    assert "[5,4,2,2] in net.caffemodel, found [3,4,2,2]" in finding.message


def test_a_renamed_layer_is_an_error_only_beside_its_own_weights(tmp_path):
    path = write_case(tmp_path, "old-syntax", ('name: "dense"', 'name: "dense2"'))
    assert "Was it called 'dense'?" in check(load(path))[0].message
    assert blamed(path) == [("caffemodel-mismatch", "error", "dense2")]
    path = path.rename(tmp_path / "deploy.prototxt")
    assert blamed(path) == [("caffemodel-mismatch", "warning", "dense2")]


def test_the_weights_of_another_prototxt_do_not_hide_ours(tmp_path):
    write_case(tmp_path, "prelu", name="other")
    write_case(tmp_path, "dense", name="snapshot").unlink()
    model = load(write_net(tmp_path, NETS["dense"], "deploy"))
    assert (model.weights.path.name, check(model)) == ("snapshot.caffemodel", [])


def test_checking_an_ir_does_not_load_caffes_layers():
    code = (
        "import sys; from irlens.analyzers import check; from irlens.model import load; "
        "check(load(sys.argv[1])); print([m for m in sys.modules if 'caffe.lowering' in m])"
    )
    command = [sys.executable, "-c", code, EXAMPLES / "healthy.xml"]
    assert subprocess.check_output(command, text=True).strip() == "[]"

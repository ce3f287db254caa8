"""Everything that needs TensorFlow itself, which is slow to import, and is the oracle here."""

import numpy as np
import pytest
from google.protobuf import text_format

from irlens.analyzers import check
from irlens.analyzers.config.loading import Config
from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import fix_all
from irlens.analyzers.fixes.driver import FixDriver
from irlens.model import load
from irlens.model.core.dims import UNKNOWN
from irlens.model.core.tensor import shapes_conflict
from irlens.model.edit import edits
from irlens.model.edit.edits import Apply, Existing
from irlens.model.files.saving import save_copy
from irlens.model.problems import IrlensError
from irlens.runtime import simulate
from irlens.runtime.backends.tensorflow import runner as tensorflow_runner
from irlens.runtime.options import RunOptions
from support import fixing
from support.command import irlens_json
from support.formats import tf_text
from support.formats.tf_cases import lowered_cases, opaque_cases, w
from support.formats.tf_text import classifier, layer_named, load_text
from support.shared import SHARED, needs_shared

X = w(2, 6, 6, 4)


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


def assert_close(found, expected):
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5)


def assert_sound(model, run):
    """No error is reported, and every inferred shape admits the computed one."""
    assert [finding.message for finding in check(model) if finding.severity == "error"] == []
    layers = {layer.key: layer for layer in model.layers()}
    for result in run.layers:
        for info, output in zip(layers[result.key].lowered.outputs, result.outputs):
            assert not shapes_conflict(info.shape, tuple(output.shape)), result.name


def write(folder, graph_def, name="graph.pb"):
    is_text = name.endswith("txt")
    (folder / name).write_bytes(
        str(graph_def).encode() if is_text else graph_def.SerializeToString()
    )
    return load(folder / name)


def traced(tf, folder, compute, batch=None, name="graph.pb"):
    function = tf.function(compute, autograph=False)
    concrete = function.get_concrete_function(tf.TensorSpec([batch, 6, 6, 4], name="x"))
    return write(folder, concrete.graph.as_graph_def(add_shapes=batch is not None), name)


def run_plainly(tf, model, feeds, fetches):
    """Gives the model's file to TensorFlow as it is."""
    from google.protobuf import text_format

    graph_def, document = tf.compat.v1.GraphDef(), model.document
    if document.contents is None:
        text_format.Parse(document.text.content, graph_def)
    else:
        graph_def.ParseFromString(document.contents)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return session.run(fetches, {f"{name}:0": array for name, array in feeds.items()})


def edited(model, *changes):
    return model.edited(changes)


@pytest.mark.parametrize("case", ["convolutions", "windows", "resizing", "arithmetic", "movement"])
def test_lowered_ops(tf, tmp_path, case):
    compute = lowered_cases(tf)[case]
    model, expected = traced(tf, tmp_path, compute), compute(tf.constant(X))
    for backend in ("tensorflow", "simulator"):
        run = simulate(model, {"x": X}, backend=backend)
        assert_close(run.outputs, expected)
        assert_sound(model, run)
    for (at, port), tensor in zip(model.graph.outputs, expected):
        assert model.graph.lowered[at].outputs[port].shape[1:] == tuple(tensor.shape[1:])


@pytest.mark.parametrize("case", ["loop", "branch", "map", "spectrum"])
@pytest.mark.parametrize("is_tf1", [False, True])
def test_control_flow_and_opaque_ops(tf, tmp_path, monkeypatch, case, is_tf1):
    compute = opaque_cases(tf)[case]
    monkeypatch.setattr(tensorflow_runner, "CHUNK_ELEMENTS", 500)
    if is_tf1:
        from tensorflow.python.ops import control_flow_util

        monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)
        with tf.Graph().as_default() as graph:
            for result in compute(tf.compat.v1.placeholder(tf.float32, [None, 6, 6, 4], "x")):
                tf.identity(result)
        model = write(tmp_path, graph.as_graph_def())
    else:
        model = traced(tf, tmp_path, compute)
    run = simulate(model, {"x": X})
    assert_close(run.outputs, compute(tf.constant(X)))
    assert_sound(model, run)
    assert check(model, select=["unconvertible-op"]) == []
    if case == "loop":
        converted = pytest.importorskip("openvino").Core().read_model(model.path)
        assert any("Identity:0" in output.names for output in converted.outputs)


def test_channels_first_runs_on_a_cpu(tf, tmp_path):
    def compute(x, layout):
        options = {"padding": "SAME", "data_format": layout}
        y = tf.nn.conv2d(x, w(3, 2, 6, 5), (2, 1), **options)
        y = tf.nn.avg_pool2d(tf.nn.bias_add(y, w(5), layout), (1, 2), (1, 2), **options)
        sizes = [2, 3, 6, 4] if layout == "NCHW" else [2, 6, 4, 3]
        return tf.nn.conv2d_transpose(y, w(2, 2, 3, 5), sizes, 2, **options)

    model = traced(tf, tmp_path, lambda x: compute(x, "NCHW"))
    expected = compute(X.transpose(0, 2, 3, 1), "NHWC").numpy().transpose(0, 3, 1, 2)
    for backend in ("tensorflow", "simulator"):
        assert_close(simulate(model, {"x": X}, backend=backend).outputs, [expected])


@pytest.fixture
def trained(tf, tmp_path):
    """A checkpoint after one step of training, and what its two heads then compute."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x, labels = v1.placeholder(tf.float32, [None, 6, 6, 4], "x"), v1.placeholder(tf.int32, [2])
        features = tf.nn.conv2d(x, v1.Variable(w(6, 6, 4, 3), use_resource=False), 1, "VALID")
        logits = tf.reshape(features, [-1, 3]) * v1.Variable(w(3), use_resource=True)
        heads = [tf.nn.softmax(logits, name="scores"), tf.tanh(logits, name="embedding")]
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        step = v1.train.AdamOptimizer(0.1).minimize(tf.reduce_mean(loss))
        session.run(v1.global_variables_initializer())
        session.run(step, {x: X, labels: [0, 2]})
        v1.train.Saver().save(session, str(tmp_path / "net"))
        return tmp_path / "net.meta", session.run(heads, {x: X})


def test_a_training_checkpoint(trained):
    path, expected = trained
    model, files = load(path), sorted(path.parent.iterdir())
    assert check(model) == []
    assert [layer.name for layer in model.inputs] == ["x"]
    assert_close(simulate(model, {"x": X}).outputs, expected)
    assert_close(simulate(model, {"x": X}, backend="simulator").outputs, expected)
    np.save(path.with_name("x.npy"), X)
    result = irlens_json("run", path, "--output", "embedding", "--input", path.with_name("x.npy"))
    types = [layer["type"] for layer in result["layers"]]
    assert types == ["Placeholder", "Conv2D", "Reshape", "Mul", "Tanh"]
    assert result["layers"][-1]["outputs"][0]["max"] == pytest.approx(expected[1].max())
    assert sorted(path.parent.iterdir()) == sorted([*files, path.with_name("x.npy")])


def test_a_checkpoint_that_links_out_of_the_folder(trained, tmp_path_factory):
    path = trained[0]
    (data,) = path.parent.glob("*.data-*")
    data.symlink_to(data.rename(tmp_path_factory.mktemp("elsewhere") / data.name))
    (finding,) = check(load(path))
    assert "outside the model's folder" in finding.message
    for backend in ("tensorflow", "openvino"):
        with pytest.raises(IrlensError, match="outside"):
            simulate(load(path), backend=backend)


def test_a_checkpoint_that_is_cut_short_or_missing(trained):
    path, _ = trained
    (data,) = path.parent.glob("*.data-*")
    data.write_bytes(data.read_bytes()[:10])
    assert [(f.rule, f.severity) for f in check(load(path))] == [("checkpoint-missing", "error")]
    path.with_suffix(".index").unlink()
    assert [(f.rule, f.severity) for f in check(load(path))] == [("checkpoint-missing", "warning")]
    with pytest.raises(IrlensError, match=r"net\.index"):
        simulate(load(path))


def test_a_keras_saved_model(tf, tmp_path):
    layers = tf.keras.layers
    network = tf.keras.Sequential(
        [
            layers.Input((6, 6, 4), name="x"),
            layers.Conv2D(4, 3, activation="swish"),
            layers.BatchNormalization(),
            layers.Reshape((16, 4)),
            layers.LSTM(3),
            layers.Dropout(0.5),
            layers.Dense(2),
        ]
    )
    network.export(tmp_path, verbose=False)
    model = load(tmp_path)
    run = simulate(model, {"x": X})
    assert_close(run.outputs, [network(X)])
    assert_sound(model, run)
    assert {"Conv2D", "MatMul"} <= {layer.type for layer in run.layers}


def test_a_fixed_saved_model_serves_another_batch(tf, tmp_path):
    module = tf.Module()
    module.matrix = tf.Variable(w(144, 3))

    @tf.function(input_signature=[tf.TensorSpec([1, 6, 6, 4], name="x")], autograph=False)
    def serve(x):
        return {"y": tf.reshape(rectify(x), [1, 144]) @ module.matrix}

    rectify = tf.function(tf.nn.relu, autograph=False)
    tf.saved_model.save(module, tmp_path / "old", serve)
    model = fix_all(load(tmp_path / "old"), Settings(select=["batch"]), unsafe=False).after
    model = edited(model, edits.SetInputShape(model.inputs[0], (UNKNOWN, 6, 6, 4)))
    unsaved = simulate(model, {"x": X}, precision="f32", backend="openvino")
    assert_close(unsaved.outputs, [X.clip(0).reshape(2, -1) @ w(144, 3)])
    (tmp_path / "new").mkdir()
    save_copy(model, tmp_path / "new/saved_model.pb")
    served = tf.saved_model.load(tmp_path / "new").signatures["serving_default"]
    assert_close([served(x=X)["y"]], [X.clip(0).reshape(2, -1) @ w(144, 3)])


@pytest.mark.parametrize("is_in_loop", [False, True])
@pytest.mark.parametrize("action", ["write", "python"])
def test_a_graph_may_not_act(tf, tmp_path, action, is_in_loop):
    target = tmp_path / "written"

    def act(x):
        if action == "python":
            return tf.ensure_shape(
                tf.numpy_function(lambda a: target.touch() or a, [x], x.dtype), x.shape
            )
        with tf.control_dependencies([tf.io.write_file(str(target), "text")]):
            return x + 1

    def loop(x):
        return tf.while_loop(lambda i, y: i < 1, lambda i, y: (i + 1, act(y)), (0, x))[1]

    model = traced(tf, tmp_path, loop if is_in_loop else act)
    if action == "write" and not is_in_loop:
        assert_close(simulate(model, {"x": X}).outputs, [X + 1])
    else:
        with pytest.raises(IrlensError, match="allows no model"):
            simulate(model, {"x": X})
    assert not target.exists()


def test_random_ops_keep_their_seed_or_get_one(tf, tmp_path):
    def compute(x):
        return [tf.raw_ops.RandomUniform(shape=[4], dtype=x.dtype, seed=n) + x for n in (7, 0)]

    model = traced(tf, tmp_path, compute)
    first, second = (simulate(model, {"x": X}).outputs for _ in range(2))
    assert_close(first, second)
    assert_close(first[:1], run_plainly(tf, model, {"x": X}, ["Identity:0"]))


def test_a_failure_names_its_layer(tf, tmp_path):
    model = traced(tf, tmp_path, lambda x: tf.nn.relu(tf.reshape(x, [1, 144], name="flat")))
    with pytest.raises(IrlensError, match=r"Reshape 'flat': TensorFlow says: .*288"):
        simulate(model, {"x": X})


def first_dim(data):
    return Apply("Gather", [Apply("ShapeOf", [data]), np.array([0]), np.array(0)])


def joined(*parts):
    return Apply("Concat", [np.array(p) if isinstance(p, list) else p for p in parts], {"axis": 0})


def pinned(tf, x):
    data = tf.nn.leaky_relu(x, 0.5, name="data")
    row = tf.reshape(tf.abs(data, name="abs"), [1, 144], name="row")
    return tf.reduce_sum(tf.concat([row, w(1, 2)], 1, name="join"), [0, 1], name="sum")


FREED = np.abs(np.where(X > 0, X, X / 2)).reshape(2, -1).sum(1) + w(1, 2).sum()


@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt"])
@pytest.mark.parametrize("spread", ["Broadcast", "Tile"])
@pytest.mark.parametrize("is_in_function", [False, True])
def test_batch_edits_leave_no_stale_shape(tf, tmp_path, name, spread, is_in_function):
    inner = tf.function(lambda x: pinned(tf, x), autograph=False)
    compute = inner if is_in_function else inner.python_function
    model = traced(tf, tmp_path, lambda x: compute(x), 1, name)
    at = {layer.name.rpartition("Call/")[2]: layer for layer in model.layers()}
    target = joined(first_dim(Existing(at["row"])), [2 if spread == "Broadcast" else 1])
    model = edited(
        model,
        edits.SetInputShape(at["x"], (UNKNOWN, 6, 6, 4)),
        edits.SetReshapeTarget(at["row"], (0, -1), (UNKNOWN, 144)),
        edits.Feed(at["join"], 1, Apply(spread, [Existing(at["join"].producers[1]), target])),
        edits.SetAxes(at["sum"], (1,)),
    )
    assert check(model) == []
    assert_close(run_plainly(tf, model, {"x": X}, ["Identity:0"]), [FREED])


def test_a_loop_takes_the_batch_that_its_input_is_given(tf, tmp_path):
    compute = opaque_cases(tf)["branch"]
    model = traced(tf, tmp_path, compute, 1)
    model = edited(model, edits.SetInputShape(model.inputs[0], (2, 6, 6, 4)))
    assert_close(run_plainly(tf, model, {"x": X}, ["Identity:0"]), compute(tf.constant(X)))


POOL = {"kernel": (1, 1), "strides": (1, 1), "pads_begin": (0, 0), "pads_end": (0, 0)}
CHANGES = {
    "attribute": (lambda y, x: edits.SetAttribute(y, "alpha", "0.25"), np.maximum(X, X / 4)),
    "default": (lambda y, x: edits.RemoveAttribute(y, "alpha"), np.maximum(X, X / 5)),
    "bypass": (lambda y, x: edits.Bypass(y), X),
    "multiply": (lambda y, x: edits.Replace(y, Apply("Multiply", [x, w(4)])), X * w(4)),
    "pool": (lambda y, x: edits.Replace(y, Apply("MaxPool", [x], POOL)), X),
    "transpose": (
        lambda y, x: edits.Replace(y, Apply("Transpose", [x, np.array([0, 3, 1, 2])])),
        X.transpose(0, 3, 1, 2),
    ),
    "unsqueeze": (
        lambda y, x: edits.Replace(y, Apply("Unsqueeze", [x, np.array([1, -1])])),
        X[:, None, ..., None],
    ),
    "reshape": (
        lambda y, x: edits.Replace(
            y, Apply("Reshape", [x, np.array([0, -1])], {"special_zero": True})
        ),
        X.reshape(2, -1),
    ),
}


@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt"])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("is_in_function", [False, True])
def test_an_edit(tf, tmp_path, name, change, is_in_function):
    inner = tf.function(lambda x: -tf.nn.leaky_relu(x, 0.5), autograph=False)
    compute = inner if is_in_function else inner.python_function
    model = traced(tf, tmp_path, lambda x: compute(x), 2, name)
    layer = next(layer for layer in model.layers() if layer.source.type == "LeakyRelu")
    make, expected = CHANGES[change]
    model = edited(model, make(layer, Existing(model.inputs[0])))
    assert check(model, ignore=["batch"]) == []
    assert_close(run_plainly(tf, model, {"x": X}, ["Identity:0"]), [-expected])


def test_a_binary_fix_changes_nothing_else(tf, tmp_path):
    model = traced(tf, tmp_path, lambda x: pinned(tf, x), 1)
    after = edited(model, edits.SetAttribute(layer_named(model, "data"), "alpha", "0.25"))
    expected = tf.compat.v1.GraphDef.FromString(model.document.contents)
    next(node for node in expected.node if node.name == "data").attr["alpha"].f = 0.25
    assert tf.compat.v1.GraphDef.FromString(after.document.contents) == expected


def test_openvino_inserts_the_layers_that_are_foretold(tmp_path):
    openvino = pytest.importorskip("openvino")
    path = load_text(tmp_path, classifier()).path
    ops = openvino.Core().read_model(path).get_ordered_ops()
    (flat,) = (op for op in ops if op.get_type_name() == "Reshape")
    assert flat.input_value(0).get_node().get_type_name() == "Transpose"


@needs_shared
@pytest.mark.parametrize(
    "file",
    [
        "conv-pool-drift/model.cpkt.meta",
        "tanh-lrn/tf_model.meta",
        "facenet-tail/model.pbtxt",
        "tensordot-fc/model.pb",
        "yolo-three-heads/model.pb",
    ],
)
def test_recordings_of_tensorflow_1(file):
    path = SHARED / "legacy/stories" / file
    model, recorded = load(path), np.load(path.with_name("source_expected.npz"))
    run = simulate(model, np.load(path.with_name("source_input.npz")), outputs=list(recorded))
    assert_close(run.outputs, list(recorded.values()))
    assert_sound(model, run)


def test_a_nan_from_a_root_gets_a_clamp(tf, tmp_path):
    path = tmp_path / "root.pbtxt"
    path.write_text(
        tf_text.placeholder("x", [1, 3]) + tf_text.node("y", "Sqrt", "x", T=tf_text.FLOAT)
    )
    x = np.float32([[4, -1e-9, 9]])
    np.save(tmp_path / "input.npy", x)
    config = Config(options=RunOptions([str(tmp_path / "input.npy")]))
    driver = FixDriver(load(path), config, fixing.call, unsafe=True)
    driver.apply_numeric_fixes()
    assert driver.fixes_json() == [{"rule": "nan-origin", "layer": "y", "verified": True}]
    graph = text_format.Parse(driver.model.document.text.content, tf.compat.v1.GraphDef())
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        (y,) = tf.import_graph_def(graph, {"x": tf.constant(x)}, ["y:0"])
        np.testing.assert_allclose(session.run(y), [[2, 0, 3]], atol=1e-3)

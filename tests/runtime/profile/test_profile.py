"""The nodes of real engines, and the findings. Tests of findings set the times themselves."""

from dataclasses import replace

import numpy as np
import pytest
from lsprotocol import types
from openvino import opset16 as ops

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.engine.check import run_rules
from irlens.analyzers.engine.context import Context
from irlens.analyzers.engine.evidence import Evidence
from irlens.cli.output.profile_report import print_profile
from irlens.model import load
from irlens.runtime.backends.registry import find_backend
from irlens.runtime.options import RunOptions
from irlens.runtime.profile import job
from irlens.runtime.profile.messages import ProfileRequest, SpeedChange, Timing
from irlens.runtime.worker.protocol import ModelSource
from support.command import irlens_json
from support.editor import with_code
from support.formats.onnx_models import loaded
from support.oracles.openvino import CORE, EXACT, random, save_ir

IMAGE = random(1, 16, 32, 32)
BLOCK = """g (float[1,16,32,32] x) => (float[1,4,16] y) {
    [first] a = Conv<pads = [1,1,1,1]>(x, w1)  [active] b = Relu(a)
    c = Conv<pads = [1,1,1,1]>(b, w2)  [sum] d = Add(c, b)  [last] e = Relu(d)
    [same] f = Identity(e)  [rows] r = Reshape(f, shape)
    [dense] m = MatMul(r, w3)  [bias] n = Add(m, b3)  [scores] y = Softmax(n) }"""
ATTENTION = """g (float[1,2,64,8] q, float[1,2,8,64] k, float[1,2,64,8] v) => (float[1,2,64,8] y) {
    s = MatMul(q, k)  [weights] p = Softmax(s)  y = MatMul(p, v) }"""


def profiled(model, backend="openvino"):
    request = ProfileRequest(ModelSource.of(model), RunOptions(precision="f32"), backend)
    return job.profile(request, lambda *progress: None)


def with_times(profile, is_slow, slow=Timing(5, 5, 5), latency=None):  # noqa: B008
    """Every other node shares 5 ms."""
    quick = 5 / max(sum(not is_slow(node) for node in profile.nodes), 1)
    times = (slow if is_slow(node) else Timing(quick, quick, quick) for node in profile.nodes)
    nodes = [replace(node, time=time) for node, time in zip(profile.nodes, times)]
    nodes.sort(key=lambda node: -node.ms)
    total = latency or sum(node.ms for node in nodes)
    return replace(profile, nodes=nodes, latency=Timing(total, total, total))


def findings(model, profile, rule):
    context = Context(model, Settings([rule]), timings=Evidence(model, profile))
    return run_rules(context, using="timings")


def convolution(x, name, weights=None):
    weights = random(16, 16, 3, 3) if weights is None else weights
    return ops.convolution(x, weights, [1, 1], [1, 1], [1, 1], [1, 1], name=name)


def quantized(x, levels, bound=3):
    low, high = np.float32(-bound), np.float32(bound)
    return ops.fake_quantize(x, low, high, low, high, levels)


def test_the_nodes_are_those_of_openvinos_own_counters(tmp_path):
    def build(x):
        # Names may repeat, and may hold the comma by which OpenVINO lists them.
        first = ops.relu(convolution(x, "conv, the first"), name="twice")
        return ops.softmax(ops.relu(convolution(first, "second"), name="twice"), 1, name="scores")

    path = save_ir(build, IMAGE, folder=tmp_path)
    request = CORE.compile_model(path, "CPU", EXACT | {"PERF_COUNT": "YES"}).create_infer_request()
    request.infer([IMAGE])
    counted = [each for each in request.profiling_info if each.node_type != "Reorder"]
    theirs = {(e.node_name, e.exec_type) for e in counted if e.status.name == "EXECUTED"}
    nodes = [node for node in profiled(load(path)).nodes if not node.is_added]
    assert {(node.name, node.kernel) for node in nodes} == theirs
    assert sorted((node.layers[0], len(node.layers)) for node in nodes) == [
        ("conv, the first", 2),
        ("scores", 1),
        ("second", 2),
    ]


def test_a_sample_holds_the_time_of_its_own_runs(tmp_path):
    """OpenVINO's counters are running means, which those of the samples must add up to."""
    model = load(save_ir(lambda x: convolution(x, "conv"), IMAGE, folder=tmp_path))
    timer = find_backend("openvino").create_timer(model, {0: IMAGE}, "f32", has_counters=True)
    for count in (1, 3, 2):
        timer.sample(count)
    (node,) = (each for each in timer.nodes() if each.name == "conv")
    (info,) = (each for each in timer._request.profiling_info if each.node_type == "Convolution")
    mean = np.average(node.seconds, weights=(1, 3, 2))
    assert mean == pytest.approx(info.real_time.total_seconds())


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_every_onnx_layer_is_in_the_node_that_computes_it(tmp_path, backend):
    shapes = {"w1": (16, 16, 3, 3), "w2": (16, 16, 3, 3), "w3": (4096, 16), "b3": (16,)}
    weights = {name: random(*shape, seed=len(name)) for name, shape in shapes.items()}
    profile = profiled(loaded(tmp_path, BLOCK, shape=np.array([1, 4, 4096]), **weights), backend)
    by_first = {node.layers[0]: node for node in profile.nodes if node.layers}
    assert list(by_first["first"].layers) == ["first", "active"]
    assert "Conv" in by_first["c"].type
    assert list(by_first["dense"].layers) == ["dense", "bias"]
    assert by_first["dense"].precision == "f32"
    placed = [name for node in profile.nodes for name in node.layers]
    assert sorted([*placed, *(name for _, name in profile.removed)]) == sorted(
        ["first", "active", "c", "sum", "last", "same", "rows", "dense", "bias", "scores"]
    )
    assert {"sum", "last"} <= set(placed)


def test_a_reference_kernel_is_reported_only_where_it_surely_costs(tmp_path):
    def build(x):
        return ops.cum_sum(convolution(x, "conv"), np.int64(3), name="running")

    model = load(save_ir(build, IMAGE, folder=tmp_path))
    profile = profiled(model)

    def found(*time, **more):
        timed = with_times(profile, lambda node: "running" in node.layers, Timing(*time), **more)
        return findings(model, timed, "reference-kernel")

    (finding,) = found(5, 5, 5)
    assert (finding.layer, finding.category) == ("running", "performance")
    assert "5.00 ms, 50% of the time" in finding.message
    assert found(0.1, 0.1, 0.1) == []
    # Other programs have interrupted it in half of the runs; or in all, and the other nodes too.
    assert found(5, 0.1, 9) == []
    assert found(5, 2, 9, latency=60) == []


@pytest.mark.parametrize(("levels", "expected"), [(256, []), (1024, ["conv"])])
def test_a_quantized_layer_in_float_is_reported(tmp_path, levels, expected):
    def build(x):
        weights = quantized(ops.constant(random(16, 16, 3, 3)), levels - 1)
        return convolution(quantized(x, levels), "conv", weights)

    model = load(save_ir(build, IMAGE, folder=tmp_path))
    profile = with_times(profiled(model), lambda node: "conv" in node.layers)
    assert [each.layer for each in findings(model, profile, "quantized-in-float")] == expected


def test_moves_are_reported_and_the_reshape_rules_quote_their_cost(tmp_path):
    def build(x):
        same = ops.reshape(x, list(IMAGE.shape), False, name="same")
        # OpenVINO moves the Transpose behind the Exp, and gives it that one's name.
        return ops.exp(ops.transpose(ops.abs(same), [0, 3, 2, 1], name="turn"))

    model = load(save_ir(build, IMAGE, folder=tmp_path))
    profile = profiled(model)
    assert "same" in [name for _, name in profile.removed]
    slow = with_times(profile, lambda node: node.layers[:1] == ["turn"])
    assert [each.layer for each in findings(model, slow, "costly-data-movement")] == ["turn"]
    (finding,) = findings(model, slow, "redundant-reshape")
    assert finding.message.endswith(
        "Measured on OpenVINO (CPU): no time, since it is optimised away."
    )


def test_the_reorders_of_inputs_and_outputs_are_not_reported(tmp_path):
    model = load(save_ir(lambda x: convolution(x, "conv"), IMAGE, folder=tmp_path))
    profile = with_times(profiled(model), lambda node: node.is_added)
    assert any(node.is_added for node in profile.nodes)
    assert findings(model, profile, "costly-data-movement") == []


def test_attention_in_separate_nodes_is_reported(tmp_path):
    model = loaded(tmp_path, ATTENTION)
    profile = with_times(profiled(model, "onnxruntime"), lambda node: False)
    (finding,) = findings(model, profile, "unfused-attention")
    assert finding.layer == "weights" and "3 separate nodes" in finding.message
    fused = replace(profile.nodes[0], type="Softmax", keys=["p", "s", "y"])
    assert findings(model, replace(profile, nodes=[fused]), "unfused-attention") == []


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_open_dims_are_reported_only_for_a_real_gain(tmp_path, backend):
    model = loaded(tmp_path, "g (float[N,8] x) => (float[N,8] y) { y = Relu(x) }")
    profile = profiled(model, backend)
    assert profile.fixed_dims is not None

    def found(is_real):
        change = SpeedChange(Timing(4, 4, 4), Timing(3, 3, 3), is_real)
        return findings(model, replace(profile, fixed_dims=change), "open-dims-cost")

    assert found(False) == []
    assert "25% of the time" in found(True)[0].message


def test_the_command_prints_json_and_writes_a_page(tmp_path):
    path = save_ir(lambda x: convolution(ops.exp(x), "<b>conv"), IMAGE, folder=tmp_path)
    answer = irlens_json("profile", path, "--baseline", path, "--report", tmp_path / "p.html")
    (node,) = (each for each in answer["nodes"] if each["layers"] == ["<b>conv"])
    assert node["ms"] > 0 and answer["latency_ms"] > 0 and answer["baseline"]["before_ms"] > 0
    assert sum(each["share"] for each in answer["by_type"]) == pytest.approx(1)
    page = (tmp_path / "p.html").read_text()
    assert "&lt;b&gt;conv" in page and node["kernel"] in page


def test_the_table_shows_the_slowest_nodes_and_what_was_fused(tmp_path, capsys):
    def build(x):
        for at in range(22):
            x = ops.relu(convolution(x, f"conv{at}", random(16, 16, 3, 3, seed=at)))
        return x

    model = load(save_ir(build, IMAGE[..., :8, :8], folder=tmp_path))
    profile = with_times(profiled(model), lambda node: "conv7" in node.layers)
    for shows_all in (False, True):
        print_profile(model, profile, [], shows_all=shows_all)
        table = capsys.readouterr().out
        assert table.splitlines()[1].endswith("conv7 + ReLU")
        assert (table.count("+ ReLU") == 22, "--all" in table) == (shows_all, not shows_all)


async def test_the_editor_shows_the_times_and_times_a_fix(editor, tmp_path):
    def build(x):
        active = ops.relu(convolution(x, "conv"), name="active")
        return ops.softmax(ops.reshape(active, list(IMAGE.shape), False, name="same"), 1)

    await editor.open(save_ir(build, IMAGE, folder=tmp_path))
    document, everything = (
        types.TextDocumentIdentifier(editor.uri),
        editor.range(0, len(editor.text)),
    )
    offered = await editor.client.text_document_code_action_async(
        types.CodeActionParams(document, everything, types.CodeActionContext([], only=["source"]))
    )
    commands = {each.command.command: each.command for each in offered if each.command}
    assert {"irlens.check", "irlens.profile", "irlens.reduce"} <= commands.keys()
    await editor.execute("irlens.profile", *commands["irlens.profile"].arguments)

    async def timed_hints():
        params = types.InlayHintParams(document, editor.range(0, len(editor.text)))
        hints = await editor.client.text_document_inlay_hint_async(params)
        return [each for each in hints if " ms (" in each.label]

    assert "`active` fused in" in await editor.hover("conv")
    assert "Fused into `conv`" in await editor.hover("active")
    assert "Optimised away" in await editor.hover("same")
    assert len(await timed_hints()) == 2
    graph = await editor.execute("irlens.graph", editor.uri, {})
    times = {node["name"]: node["metrics"]["time on the engine"] for node in graph["nodes"]}
    assert times["conv"] > 0 and times["active"] is None
    (diagnostic,) = with_code(await editor.diagnostics(), "redundant-reshape")
    assert "Measured on OpenVINO" in diagnostic.message
    await editor.fix(diagnostic)
    assert "ms before and" in editor.client.messages[-1].message
    await editor.type('name="conv"', "Convolution", "GroupConvolution")
    assert "Outdated" in await editor.hover("conv") and await timed_hints() == []

"""Each kind of failure is reduced on the real engine, and the folder's script shows it."""

import json
import shlex
import signal
import subprocess
import sys
from platform import machine

import numpy as np
import onnx
import openvino as ov
import pytest
from lsprotocol import types
from openvino import opset16 as ops
from pygls.exceptions import JsonRpcException

from irlens.model import IrlensError, load
from irlens.runtime.options import RunOptions
from irlens.runtime.reduce.faults import ReduceSetup
from irlens.runtime.reduce.reduction import reduce_model
from irlens.runtime.worker.client import Worker
from support.command import IRLENS, assert_refused, irlens
from support.editor import with_code
from support.formats.onnx_models import parse, random, run_plainly, saved
from support.networks.examples import example
from support.oracles.openvino import CORE, run_openvino, save_ir

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="the commands are for sh")
IDS = np.array([[3, 70_000, 123_456]])


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


def reduced(path, worker, *, options=None, **settings):
    setup = ReduceSetup(options or RunOptions(), **settings)
    return reduce_model(load(path), setup, path.parent / "a bug", worker.call)


def names(result):
    return [name for name, _ in result.layers]


def script_status(folder):
    return subprocess.run([sys.executable, folder / "reproduce.py"], capture_output=True).returncode


def chain(folder, odd="Relu(m7)"):
    """Twelve dense layers with open dims. `odd` follows the eighth."""
    steps = (
        f"m{at} = MatMul(t{at}, w{at})  t{at + 1} = {odd if at == 7 else f'Tanh(m{at})'}"
        for at in range(12)
    )
    text = f"g (float[N,16] t0) => (float[N,16] t12) {{ {' '.join(steps)} }}"
    weights = {f"w{at}": random(16, 16, seed=at) / 4 for at in range(12)}
    return saved(parse(text, **weights), folder)


def hashing(ids):
    spread = ops.multiply(ops.abs(ids + np.int64(1)), np.int64(1_000_003), name="spread")
    rows = ops.gather(ops.constant(random(9973, 8)), ops.floor_mod(spread, np.int64(9973)), 0)
    return ops.relu(ops.matmul(rows, random(8, 8), False, False))


def test_a_wrong_result_leaves_its_layer_and_a_script_that_tells_when_it_is_fixed(worker, tmp_path):
    np.save(tmp_path / "ids.npy", IDS)
    options = RunOptions(files=[str(tmp_path / "ids.npy")], precision="f32")
    result = reduced(save_ir(hashing, IDS, folder=tmp_path), worker, options=options)
    assert (names(result), result.verdict, result.is_reproduced) == (["spread"], "differs", True)
    folder = result.model.parent
    assert sum(file.stat().st_size for file in folder.iterdir()) < 10_000
    assert "irlens" not in (folder / "reproduce.py").read_text()
    assert ov.get_version() in (folder / "README.txt").read_text()
    (given,), ((name, expected),) = (
        np.load(folder / "inputs.npz").values(),
        np.load(folder / "expected.npz").items(),
    )
    np.testing.assert_array_equal(expected, (IDS + 1) * 1_000_003)
    (actual,) = run_openvino(result.model, [given])
    assert (actual != expected).any()
    np.savez(folder / "expected.npz", **{name: actual})
    assert script_status(folder) == 0


def test_a_fault_of_the_conversion_is_cut_out_with_the_tensors_of_the_reference(worker, tmp_path):
    source = chain(tmp_path)
    ov.save_model(CORE.read_model(source), path := tmp_path / "model.xml", False)
    path.write_text(path.read_text().replace('type="ReLU"', 'type="Abs"'))
    result = reduced(path, worker, reference=str(source), options=RunOptions(precision="f32"))
    assert [kind for _, kind in result.layers] == ["Abs"]
    (given,), (expected,) = (
        np.load(result.model.with_name(name)).values() for name in ("inputs.npz", "expected.npz")
    )
    np.testing.assert_allclose(expected, np.maximum(given, 0), atol=1e-6)


def test_a_refusal_keeps_its_words(worker, tmp_path):
    path = chain(tmp_path, 'Trilu<upper = "no">(m7, m7)')
    result = reduced(path, worker)
    assert (names(result), result.verdict, result.is_reproduced) == (["t8"], "refused", True)
    assert "Trilu" in result.fault and not onnx.load(result.model).graph.initializer


@pytest.mark.skipif((sys.platform, machine()) != ("linux", "x86_64"), reason="only x86 traps")
def test_a_crash_in_folded_constants_loses_the_layers_that_use_them(worker, tmp_path):
    text = """g (int32[1] x) => (int32[1] y) {
        a = Constant<value = int32[1] {-2147483648}>()  b = Constant<value = int32[1] {-1}>()
        q = Div(a, b)  s = Add(x, q)  y = Neg(s) }"""
    result = reduced(saved(parse(text), tmp_path), worker)
    assert (names(result), result.verdict, result.is_reproduced) == (["q"], "crashed", True)


def test_a_fault_of_the_header_needs_no_layer(worker, tmp_path):
    model = onnx.load(chain(tmp_path))
    model.ir_version = 90
    result = reduced(saved(model, tmp_path), worker)
    assert (names(result), result.is_reproduced) == ([], True)


@posix_only
def test_a_command_finds_one_layer_in_few_trials_and_its_cut_gets_real_values(worker, tmp_path):
    np.save(tmp_path / "x.npy", x := random(2, 16))
    path, calls = chain(tmp_path, "Asinh(m7)"), tmp_path / "calls"
    test = f"echo >> {shlex.quote(str(calls))}; test -f {{inputs}} && ! grep -q Asinh {{}}"
    result = reduced(path, worker, test=test, options=RunOptions(files=[str(tmp_path / "x.npy")]))
    assert names(result) == ["t8"]
    # The whole, a bisection of 24 layers, and the layer alone.
    assert result.trials == len(calls.read_text()) <= 1 + 5 + 1
    whole = onnx.load(path)
    whole.graph.output.append(onnx.ValueInfoProto(name="t8"))
    (actual,) = run_plainly(result.model, dict(np.load(result.model.with_name("inputs.npz"))))
    np.testing.assert_allclose(actual, run_plainly(whole.SerializeToString(), {"t0": x})[1], 1e-4)
    assert script_status(result.model.parent) == 1


@posix_only
def test_layers_between_two_that_fail_together_are_dropped(worker, tmp_path):
    result = reduced(chain(tmp_path), worker, test="! (grep -q Relu {} && grep -q w2 {})")
    assert names(result) == ["m2", "t8"]


@posix_only
def test_large_weights_stay_only_if_the_fault_needs_them(worker, tmp_path):
    text = "g (int64[3] ids) => (float[3,8] y) { rows = Gather(table, ids)  y = Relu(rows) }"
    table = random(40_000, 8)
    table.view(np.uint8)[5, :8] = list(b"the mark")
    for name, needs_weights in (("Gather", False), ("'the mark'", True)):
        (folder := tmp_path / str(needs_weights)).mkdir()
        path = saved(parse(text, table=table), folder)
        result = reduced(path, worker, test=f"! grep -q {name} {{}}")
        size = sum(file.stat().st_size for file in result.model.parent.iterdir())
        assert (names(result), size > 20_000) == (["rows"], needs_weights)
        run_plainly(result.model, dict(np.load(result.model.with_name("inputs.npz"))))


@posix_only
def test_a_hang_is_a_failure_of_its_own(worker, tmp_path):
    path = saved(parse("g (float[1] x) => (float[1] y) { a = Abs(x)  y = Asinh(a) }"), tmp_path)
    test = "if grep -q Asinh {}; then sleep 600; else exit 3; fi"
    result = reduced(path, worker, test=test, timeout=0.5)
    assert (names(result), result.verdict) == (["y"], "hung")


@posix_only
@pytest.mark.parametrize(
    ("test", "words"),
    [
        (None, "nothing to reduce"),
        ("test -f {}", "exits with 0"),
        ("test ! -f {}", "without any layer"),
        ("no-such-program {}", "cannot start"),
        ("false", "expected {}"),
    ],
)
def test_what_shows_no_fault_is_refused_and_leaves_nothing(worker, tmp_path, test, words):
    with pytest.raises(IrlensError, match=words):
        reduced(chain(tmp_path), worker, test=test)
    assert [file.name for file in tmp_path.iterdir()] == ["model.onnx"]


def test_a_folder_with_files_is_left_alone(tmp_path):
    path = chain(tmp_path)
    assert_refused(irlens("reduce", path, "-o", tmp_path), "not an empty folder")
    assert list(tmp_path.iterdir()) == [path]


@posix_only
def test_ctrl_c_keeps_the_smallest_so_far(tmp_path):
    # Once a part has failed, the next trial interrupts irlens, which started its shell.
    test = (
        "test -f seen && kill -INT $PPID && sleep 600; "
        "grep -q Relu {} || exit 0; grep -q t12 {} || touch seen; exit 1"
    )
    process = subprocess.run(
        [*IRLENS, "reduce", chain(tmp_path), "-o", "out", "--test", test, "--format", "json"],
        cwd=tmp_path,
        capture_output=True,
        timeout=300,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    answer = json.loads(process.stdout)
    assert (process.returncode, answer["interrupted"]) == (130, True)
    kinds = [node.op_type for node in onnx.load(tmp_path / answer["model"]).graph.node]
    assert "Relu" in kinds and 1 < len(kinds) < 24
    assert not [file for file in (tmp_path / "out").iterdir() if file.is_dir()]


async def test_the_editor_offers_it_on_a_refusal(editor, tmp_path):
    (tmp_path / "irlens.toml").write_text('select = ["engine-refusal"]')
    await editor.open(example("healthy", tmp_path))
    await editor.type('"conv1" type', 'version="opset1"', 'version="opset99"')
    await editor.execute("irlens.check", editor.uri)
    (diagnostic,) = with_code(await editor.diagnostics(), "engine-refusal")
    context = types.CodeActionContext([diagnostic], only=["quickfix.irlens.reduce"])
    document = types.TextDocumentIdentifier(editor.uri)
    (action,) = await editor.client.text_document_code_action_async(
        types.CodeActionParams(document, diagnostic.range, context)
    )
    answer = await editor.execute(action.command.command, *action.command.arguments)
    assert (answer["layers"], answer["reproduced"]) == (["conv1"], True)
    assert "opset99" in (tmp_path / "healthy-reproducer" / "model.xml").read_text()
    assert "holds weights" in editor.client.messages[-1].message
    with pytest.raises(JsonRpcException, match="only the command line"):
        await editor.execute("irlens.reduce", editor.uri, {"test": "false {}"})

"""The command and the server on Windows Python under Wine: `make test-windows`."""

import asyncio
import json
import os
import subprocess
from contextlib import contextmanager
from urllib.parse import quote

import numpy as np
import openvino
import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, LanguageClient

from support.editor import errors
from support.formats.onnx_models import parse, random, run_plainly, saved
from support.networks.endless import ENDLESS
from support.networks.examples import contents, example
from support.shared import PROJECT

pytestmark = pytest.mark.skipif(
    not os.environ.get("IRLENS_TEST_WINDOWS"), reason="`make test-windows` runs these"
)

PYTHON = [str(PROJECT / ".ci" / "wine"), "python"]
NAME = "卷积 é"
RENAMED = ('name="conv1"', f'name="{NAME}"')


def on_drive(path):
    return "Z:" + str(path).replace("/", "\\")


def uri_of(path):
    """As VS Code spells it."""
    return "file:///" + quote(f"z:{path}")


def python(*arguments):
    """Every stream is a pipe, without which Python does not start under Wine."""
    arguments = [on_drive(each) if isinstance(each, os.PathLike) else each for each in arguments]
    result = subprocess.run([*PYTHON, *arguments], input=b"", capture_output=True, timeout=300)
    assert b"Traceback" not in result.stderr, result.stderr
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def irlens(*arguments):
    return python("-m", "irlens.cli", *arguments)


@contextmanager
def holding(path):
    """A Windows program that has the file open."""
    program = "import sys; file = open(sys.argv[1]); print(flush=True); sys.stdin.read()"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*PYTHON, "-c", program, on_drive(path)], **pipes) as process:
        assert process.stdout.readline(), process.stderr.read()
        yield


@pytest.fixture(scope="module", autouse=True)
def wine():
    """Wine's services would else start anew for each program, and keep its pipes open."""
    with holding(PROJECT / "LICENSE"):
        yield


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "Mes modèles 模型").mkdir()
    return made


@pytest_lsp.fixture(config=ClientServerConfig([*PYTHON, "-m", "irlens.cli", "serve"]))
async def client(lsp_client: LanguageClient):
    yield
    await lsp_client.shutdown_session()


def test_check_writes_utf8_to_a_pipe(folder):
    path = example("wrong-stride", folder, RENAMED)
    status, output, complaint = irlens("check", folder, folder / "无.xml", "--backend", "openvino")
    assert f"{on_drive(path)}:26:3: error[shape-mismatch]: Convolution '{NAME}'" in output
    assert "OpenVINO (CPU) refused 1 model" in output
    assert status == 2 and "无.xml" in complaint


def test_fix_replaces_a_file_unless_a_program_has_it_open(folder):
    path = example("pinned-batch", folder, RENAMED)
    before = contents(folder)
    with holding(path):
        status, _, complaint = irlens("fix", path, "--in-place")
    assert status == 2 and "close any program that has it open" in complaint
    assert contents(folder) == before
    status, output, complaint = irlens("fix", path, "--in-place")
    assert status == 0 and "and on OpenVINO" in output, complaint
    assert contents(folder).keys() == before.keys()
    network = openvino.Core().read_model(path)
    network.reshape([2, *list(network.input().shape)[1:]])
    assert list(network.output().shape) == [2, 5]


def test_run_reads_external_data_and_saves_its_tensors(folder):
    text = "g (float[2,4] x) => (float[2,3] y) { p = MatMul(x, w)  y = Tanh(p) }"
    model, given = parse(text, w=random(4, 3)), random(2, 4, seed=1)
    path = saved(model, folder, save_as_external_data=True, size_threshold=0, location="données")
    np.save(folder / "x.npy", given)
    out = folder / "new folder" / "out.npz"
    status, output, complaint = irlens(
        "run", path, "--input", folder / "x.npy", "--save", out, "--format", "json"
    )
    assert status == 0 and json.loads(output)["layers"], complaint
    np.testing.assert_allclose(np.load(out)["y"], run_plainly(path, {"x": given})[0], atol=1e-6)


def test_memory_is_limited_and_a_child_ends_with_its_parent():
    """The child has the parent's stdout, so this returns only once it has been killed."""
    program = (
        "import os, subprocess, sys; from irlens.runtime import limits, windows;"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)']);"
        "windows.end_with_this_process(child.pid); print(limits.max_memory(), flush=True);"
        "os._exit(0)"
    )
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert float(python("-c", program)[1]) == pytest.approx(0.75 * physical, rel=0.01)


async def test_the_server_finds_files_by_their_uris_and_outlives_a_cancel(editor, folder):
    path = example("healthy", folder, RENAMED)
    assert await editor.open(path, uri=uri_of(path)) == []
    (error,) = errors(await editor.type(NAME, 'strides="2', 'strides="1'))
    assert editor.layer_of(error) == NAME
    await editor.type(NAME, 'strides="1', 'strides="2')

    endless = uri_of(saved(parse(ENDLESS), folder))
    await editor.open(folder / "model.onnx", "", endless)
    params = types.ExecuteCommandParams("irlens.check", [endless, {"backend": "openvino"}])
    client = editor.client
    loading = asyncio.ensure_future(
        client.protocol.send_request_async(types.WORKSPACE_EXECUTE_COMMAND, params, "loading")
    )
    while not loading.done() and "is loading" not in str(client.progress_reports):
        await asyncio.sleep(0.05)
    client.cancel_request(types.CancelParams("loading"))
    with pytest.raises(JsonRpcException) as cancelled:
        await loading
    assert cancelled.value.code == types.LSPErrorCodes.RequestCancelled

    answer = await editor.execute("irlens.run", uri_of(path))
    assert NAME in [layer["name"] for layer in answer["layers"]]

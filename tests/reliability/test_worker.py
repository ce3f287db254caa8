"""Whatever befalls a run or a fix, the server goes on, says what happened, and harms no file."""

import asyncio
import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from lsprotocol import types
from openvino import opset16 as ops
from pygls.exceptions import JsonRpcException

from support.command import IRLENS, assert_refused, irlens
from support.networks.examples import contents, example
from support.oracles.openvino import random, save_ir

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="processes are read from /proc")


def server_of(editor):
    return editor.client._server.pid


def worker_of(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    (worker,) = (int(child) for task in tasks for child in task.read_text().split())
    return worker


def status(pid, field):
    return Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]


def assert_ends(pid):
    for _ in range(1000):
        try:
            # A process shows as a zombie while its other threads are still ending.
            if status(pid, "State") == "Z" and status(pid, "Threads") == "1":
                return
        except OSError:
            return
        time.sleep(0.01)
    os.kill(pid, signal.SIGKILL)
    pytest.fail("the worker lives on")


async def start_endless_run(editor):
    def reports():
        return sum(map(len, editor.client.progress_reports.values()))

    earlier, running = reports(), asyncio.ensure_future(editor.run(steps=10**9))
    while reports() < earlier + 2:
        assert not running.done(), running.exception()
        await asyncio.sleep(0.02)
    return running


@pytest.mark.parametrize(
    ("number", "words"), [(signal.SIGKILL, "was killed"), (signal.SIGSEGV, r"crashed \(SIGSEGV\)")]
)
async def test_a_dead_worker_is_reported_and_replaced(editor, tmp_path, number, words):
    await editor.open(example("healthy", tmp_path))
    running = await start_endless_run(editor)
    resource.prlimit(worker := worker_of(server_of(editor)), resource.RLIMIT_CORE, (0, 0))
    os.kill(worker, number)
    with pytest.raises(JsonRpcException, match=words):
        await running
    assert (await editor.run())["layers"]


async def test_a_cancelled_or_idle_worker_goes_without_a_trace(editor, tmp_path):
    await editor.open(example("healthy", tmp_path))
    running, worker = await start_endless_run(editor), worker_of(server_of(editor))
    (token,) = editor.client.progress_reports
    editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    with pytest.raises(JsonRpcException):
        await running
    assert_ends(worker)
    assert (await editor.run())["layers"]
    os.kill(worker := worker_of(server_of(editor)), signal.SIGKILL)
    assert_ends(worker)
    assert (await editor.run())["layers"]


async def test_a_worker_out_of_memory_names_the_layer(editor, tmp_path):
    def build(x):
        return ops.tile(x, np.array([1, 10**4]), name="wide")

    await editor.open(save_ir(build, random(1, 1), folder=tmp_path, shapes=[[-1, 1]]))
    await editor.run()
    resource.prlimit(worker_of(server_of(editor)), resource.RLIMIT_DATA, (2**28, 2**28))
    with pytest.raises(JsonRpcException, match="Tile 'wide': it needs more memory"):
        await editor.run(shape={"x0": [10**4, 1]})
    assert (await editor.run())["layers"]


async def test_weights_that_change_during_a_run_stop_it(editor, tmp_path):
    await editor.open(path := example("healthy", tmp_path))
    weights, copy = path.with_suffix(".bin"), tmp_path / "copy"
    data, workers = weights.read_bytes(), set()
    copy.write_bytes(data)
    for change in (
        lambda: os.truncate(weights, 10),
        lambda: copy.replace(weights),
        lambda: weights.write_bytes(bytes(len(data))),
        weights.unlink,
    ):
        running = await start_endless_run(editor)
        workers.add(worker_of(server_of(editor)))
        change()
        with pytest.raises(JsonRpcException, match=r"healthy\.bin changed during the run"):
            await running
        weights.write_bytes(data)
    assert len(workers) == 1
    assert (await editor.run())["layers"]


async def test_a_full_disk_stops_a_fix_in_the_editor(editor, tmp_path):
    (diagnostic,) = await editor.open(path := example("pinned-batch", tmp_path))
    before, text = contents(tmp_path), editor.text
    # There is room for a part of the new constant.
    room, unlimited = path.with_suffix(".bin").stat().st_size + 5, resource.RLIM_INFINITY
    resource.prlimit(server_of(editor), resource.RLIMIT_FSIZE, (room, unlimited))
    with pytest.raises(JsonRpcException, match=r"cannot write .*pinned-batch\.bin"):
        await editor.fix(diagnostic)
    assert (contents(tmp_path), editor.text) == (before, text)
    resource.prlimit(server_of(editor), resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert await editor.fix(diagnostic) == []


@pytest.mark.parametrize(
    ("flag", "fails"), [("--in-place", ".xml"), ("--in-place", ".bin"), ("--out", ".bin")]
)
def test_a_full_disk_stops_a_fix_on_the_command_line(tmp_path, flag, fails):
    path = example("pinned-batch", tmp_path)
    os.truncate(path.with_suffix(".bin"), size := 2**20)
    before, room = contents(tmp_path), size + 5 if fails == ".bin" else 100
    result = irlens(
        "fix",
        path,
        *(["-o", tmp_path / "out.xml"] if flag == "--out" else [flag]),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        # A cache of bytecode would be cut short too.
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert_refused(result, "cannot write", fails)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("ending", ["hang up", "kill"])
def test_no_worker_outlives_its_server(tmp_path, ending):
    """A stopped process is as deaf as one in a kernel that never lets go of the interpreter."""
    path, pipe = example("healthy", tmp_path), subprocess.PIPE
    document = {"uri": path.as_uri(), "languageId": "xml", "version": 0, "text": path.read_text()}
    command = {"command": "irlens.run", "arguments": [path.as_uri(), {"steps": 10**9}]}
    with subprocess.Popen([*IRLENS, "serve"], 0, stdin=pipe, stdout=pipe) as server:

        def send(method, params, **more):
            body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more})
            server.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())

        send("initialize", {"capabilities": {}}, id=1)
        send("textDocument/didOpen", {"textDocument": document})
        send("workspace/executeCommand", command | {"workDoneToken": "run"}, id=2)
        next(line for line in server.stdout if b'"report"' in line)
        os.kill(worker := worker_of(server.pid), signal.SIGSTOP)
        server.stdin.close() if ending == "hang up" else server.kill()
        assert_ends(worker)


async def test_a_hundred_runs_leave_memory_flat(editor, tmp_path):
    def build(x):
        return ops.abs(ops.matmul(ops.relu(x), random(512, 512), False, False), name="end")

    await editor.open(path := save_ir(build, random(256, 512), folder=tmp_path))
    os.utime(path.with_suffix(".bin"), (0, 0))

    async def megabytes_after(numbers):
        for number in numbers:
            await editor.type("<layers>", 'name="end', f'name="end{number}')
            await editor.run(seed=number // 2)
        pids = server_of(editor), worker_of(server_of(editor))
        return np.array([int(status(pid, "VmRSS")) for pid in pids]) / 1024

    warm = await megabytes_after(range(20))
    # Each run makes two megabytes of tensors.
    assert max(await megabytes_after(range(20, 120)) - warm) < 5

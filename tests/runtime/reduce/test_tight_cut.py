"""A cut keeps only the layers between its ends, in IR and ONNX, and takes the whole's recording."""

import numpy as np
import onnx
import openvino as ov
import pytest

from irlens.model import load
from irlens.model.files.saving import drafting_export, write_export
from irlens.runtime.options import RunOptions
from irlens.runtime.reduce.cut import cut
from irlens.runtime.run.job import run
from irlens.runtime.worker.protocol import ModelSource, RunRequest
from support.command import assert_refused, irlens
from support.formats.onnx_models import parse, random, run_plainly, saved
from support.oracles.openvino import CORE, run_openvino

# The block from "query" to "block" also takes a mask, and a size, from far upstream.
TEXT = """g (int64[N,L] ids, float[N,L] mask) => (float[N,L,8] y) {
    [embed] e = Gather(table, ids)  [tanh] h = Tanh(e)
    [last] last = Constant<value = int64[1] {-1}>()
    [lift] m = Unsqueeze(mask, last)  [soften] soft = Sigmoid(m)
    [size] size = Shape(ids)  [target] target = Concat<axis = 0>(size, last)
    [query] q = MatMul(h, wq)  [key] k = MatMul(h, wk)  [mix] mixed = Mul(q, k)
    [masked] masked = Mul(mixed, soft)  [view] viewed = Reshape(masked, target)
    [block] b = Add(viewed, h)  [halves] left, right = Split<axis = 2>(b)
    [swap] y = Concat<axis = 2>(right, left) }"""
WEIGHTS = {"table": random(5000, 8), "wq": random(8, 8, seed=1), "wk": random(8, 8, seed=2)}
INPUTS = {"ids": np.array([[3, 1, 4]]), "mask": np.array([[1, 1, 0]], np.float32)}


def whole_tensors(*names):
    model = parse(TEXT, **WEIGHTS)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return dict(zip(names, run_plainly(model.SerializeToString(), INPUTS)[1:])) | INPUTS


def record(path, given, saved_to):
    request = RunRequest(ModelSource.of(load(path)), RunOptions(files=[str(given)]), str(saved_to))
    assert run(request, lambda *progress: None).failure is None


def written(path, start, end):
    model, out = load(path), path.with_stem("part")
    with drafting_export(model, out) as draft:
        write_export(model, cut(model, start, end, draft), draft)
    return out


@pytest.mark.parametrize("is_external", [False, True])
def test_an_onnx_block_has_only_its_own_layers_and_weights(tmp_path, is_external):
    external = {"save_as_external_data": is_external, "size_threshold": 100, "location": "data"}
    out = written(saved(parse(TEXT, **WEIGHTS), tmp_path, **external), ["query"], ["block"])
    (tmp_path / "data").unlink(missing_ok=True)
    onnx.checker.check_model(out, full_check=True)
    graph, whole = onnx.load(out).graph, whole_tensors("h", "soft", "b")
    assert [each.name for each in graph.input] == ["h", "soft", "ids"]
    assert {"embed", "tanh", "lift", "soften"}.isdisjoint(node.name for node in graph.node)
    assert sum(file.stat().st_size for file in tmp_path.glob("part.*")) < 2000
    (actual,) = run_plainly(out, {each.name: whole[each.name] for each in graph.input})
    np.testing.assert_allclose(actual, whole["b"], rtol=1e-5)


def test_a_node_can_stay_although_one_of_its_outputs_becomes_an_input(tmp_path):
    out = written(saved(parse(TEXT, **WEIGHTS), tmp_path), ["block", "left"], ["swap"])
    whole = whole_tensors("viewed", "h", "left")
    fed = {name: whole[name] for name in ("viewed", "h")} | {"left": whole["left"] * 0}
    (actual,) = run_plainly(out, fed)
    np.testing.assert_allclose(actual[..., :4], (whole["viewed"] + whole["h"])[..., 4:])
    assert not actual[..., 4:].any()


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_a_part_runs_on_the_recording_of_the_whole(tmp_path, suffix):
    path = saved(parse(TEXT, **WEIGHTS), tmp_path)
    if suffix == ".xml":
        ov.save_model(CORE.read_model(path), path := path.with_suffix(suffix), False)
    np.savez(tmp_path / "input.npz", **INPUTS)
    record(path, tmp_path / "input.npz", tmp_path / "all.npz")
    assert "Sigmoid 'soften'" in cut(load(path), ["query"], ["block"], path).notes[0]
    record(written(path, ["query"], ["block"]), tmp_path / "all.npz", tmp_path / "part.npz")
    np.testing.assert_allclose(np.load(tmp_path / "part.npz")["b"], whole_tensors("b")["b"], 1e-4)


def test_sizes_that_are_known_become_constants(tmp_path):
    text = TEXT.replace("N,L", "1,3")
    out = written(saved(parse(text, **WEIGHTS), tmp_path), ["view"], ["view"])
    assert [node.op_type for node in onnx.load(out).graph.node] == ["Reshape"]
    whole = whole_tensors("masked", "viewed")
    np.testing.assert_array_equal(run_openvino(out, [whole["masked"]])[0], whole["viewed"])


def test_a_cut_keeps_the_format(tmp_path):
    path = saved(parse(TEXT, **WEIGHTS), tmp_path)
    assert_refused(irlens("cut", path, "--to", "block", "-o", tmp_path / "part.xml"), ".onnx")

"""`record` on a stand-in that has the hooks of a PyTorch module, and comparisons with its file."""

import sys
from types import SimpleNamespace

import numpy as np
import onnx
import openvino as ov
import pytest

from irlens.analyzers import compare
from irlens.model import IrlensError, load
from irlens.runtime import record, simulate
from irlens.runtime.inputs.prepare import prepare_inputs
from irlens.runtime.options import RunOptions
from support.formats.onnx_models import parse
from support.networks.conversions import compared
from support.oracles.openvino import CORE

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1, 6, 16)).astype(np.float32)
WEIGHTS = {f"w{n}": RANDOM.normal(0, 0.3, (16, 16)).astype(np.float32) for n in range(3)}
WEIGHTS |= {f"g{n}": RANDOM.uniform(0.5, 1.5, 16).astype(np.float32) for n in range(3)}


class Module:
    def __init__(self, forward, **children):
        self.forward, self.children, self.hooks, self.training = forward, children, [], True

    def named_modules(self, prefix=""):
        yield prefix, self
        for name, child in self.children.items():
            yield from child.named_modules(f"{prefix}.{name}".lstrip("."))

    def register_forward_hook(self, hook):
        self.hooks.append(hook)
        return SimpleNamespace(remove=lambda: self.hooks.remove(hook))

    def __call__(self, *arguments, **keywords):
        result = self.forward(*arguments, **keywords)
        for hook in self.hooks:
            assert hook(self, arguments, result) is None
        return result


def block(number):
    """Its activation is called twice, and works in place. It returns a tuple."""
    dense = Module(lambda x: x @ WEIGHTS[f"w{number}"])
    act = Module(lambda x: np.tanh(x, out=x))
    drop = Module(lambda x: x * 0 if drop.training else x)
    gain = WEIGHTS[f"g{number}"]
    norm = Module(lambda x: (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True) * gain)

    def forward(x):
        return act(norm(x + drop(act(dense(x))))), None, "text"

    return Module(forward, dense=dense, act=act, drop=drop, norm=norm)


def network():
    blocks = Module(None, **{str(number): block(number) for number in range(3)})

    def forward(x, scale=1):
        for each in blocks.children.values():
            x = each(x)[0]
        return {"hidden": x * scale, "pooled": x.mean(1)}

    return Module(forward, blocks=blocks)


def export(folder, kind, epsilon=1e-12):
    """`epsilon` is that of the middle block."""
    nodes = "".join(
        f"d{n} = MatMul(x{n}, w{n}) a{n} = Tanh(d{n}) s{n} = Add(x{n}, a{n}) n{n} = "
        f"LayerNormalization<epsilon={epsilon if n == 1 else 1e-12:.12f}>(s{n}, g{n}) "
        f"x{n + 1} = Tanh(n{n}) "
        for n in range(3)
    ).replace("x0", "x")
    model = parse(f"g (float[1,6,16] x) => (float[1,6,16] x3) {{ {nodes} }}", **WEIGHTS)
    for index, node in enumerate(model.graph.node):
        number, module = index // 5, ("dense", "act", "", "norm", "act_1")[index % 5]
        node.name = f"node_{index}"
        if kind == "scopes":
            node.name = f"/net/blocks.{number}/{module}/{node.op_type}".replace("//", "/")
        elif kind == "metadata":
            path = f"net.blocks.{number}.{module.removesuffix('_1')}".rstrip(".")
            scopes = repr(["", "net", path, node.name])
            onnx.helper.set_metadata_props(node, {"pkg.torch.onnx.name_scopes": scopes})
    if kind == "unnamed":
        ov.save_model(CORE.read_model(model.SerializeToString()), path := folder / "model.xml")
    else:
        onnx.save(model, path := folder / "model.onnx")
    return path


@pytest.fixture
def recording(tmp_path):
    record(network(), {"x": X}, path := tmp_path / "torch.npz")
    return path


def test_every_call_is_saved_as_it_was_and_the_module_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)  # Importing it would now fail.
    module = network()
    record(module, {"x": X, "scale": 2}, tmp_path / "torch.npz")
    arrays = np.load(tmp_path / "torch.npz", allow_pickle=False)
    np.testing.assert_array_equal(arrays["x"], X)
    np.testing.assert_array_equal(arrays["blocks.0.dense"], X @ WEIGHTS["w0"])
    np.testing.assert_array_equal(arrays["blocks.0.drop"], np.tanh(X @ WEIGHTS["w0"]))
    np.testing.assert_array_equal(arrays["blocks.0.act#2"], np.tanh(arrays["blocks.0.norm"]))
    np.testing.assert_array_equal(arrays["hidden"], 2 * arrays["blocks.2[0]"])
    assert all(each.training and not each.hooks for _, each in module.named_modules())


def test_inputs_go_by_position_if_forward_has_other_names(tmp_path):
    record(Module(lambda a, b: (a - b, a + b)), {"y": X, "x": 3 * X}, tmp_path / "r.npz")
    np.testing.assert_allclose(np.load(tmp_path / "r.npz")["output.0"], -2 * X, rtol=1e-6)


def test_a_module_that_fails_leaves_no_file_and_no_hook(tmp_path):
    module = network()
    with pytest.raises(ValueError, match="matmul"):
        record(module, {"x": X[..., :3]}, tmp_path / "torch.npz")
    with pytest.raises(IrlensError, match=r"ends in \.npz"):
        record(module, {"x": X}, tmp_path / "torch.pt")
    assert not list(tmp_path.iterdir())
    assert not any(each.hooks for _, each in module.named_modules())


@pytest.mark.parametrize("kind", ["scopes", "metadata", "unnamed"])
def test_a_healthy_export_agrees_and_a_spoiled_module_is_named(kind, recording, tmp_path):
    healthy = compared(recording, export(tmp_path, kind))
    assert healthy.verdict == "agree" and "'pooled'" in " ".join(healthy.notes)
    evidence = {pair.reference.name: pair.evidence for pair in healthy.pairs}
    assert evidence["blocks.1.act#2"] == ("closest values" if kind == "unnamed" else "module")
    spoiled = compared(recording, export(tmp_path, kind, epsilon=0.5))
    assert [each.module for each in spoiled.divergences] == ["blocks.1.norm"]


def test_the_exported_compare(recording, tmp_path):
    result = compare(recording, export(tmp_path, "scopes", epsilon=0.5))
    layer = "/net/blocks.1/norm/LayerNormalization"
    assert (result.verdict, result.first_divergence.layer) == ("differ", layer)
    (finding,) = result.findings
    assert finding.layer == layer and "Module 'blocks.1.norm'" in finding.message
    assert result.to_json()["first_divergence"]["module"] == "blocks.1.norm"
    with pytest.raises(IrlensError, match='no setting called "tolerence"'):
        compare(recording, tmp_path / "model.onnx", tolerence=0.1)


def test_a_recording_is_the_reference_on_either_side(recording, tmp_path):
    result = compared(export(tmp_path, "scopes", epsilon=0.5), recording)
    assert [(each.module, each.cause) for each in result.divergences] == [("blocks.1.norm", None)]


def test_a_recording_gives_a_run_its_inputs(recording, tmp_path):
    model = load(export(tmp_path, "scopes"))
    (array,) = prepare_inputs(model, RunOptions(files=[str(recording)])).values()
    (hidden,) = simulate(model, {"x": array}).outputs
    np.testing.assert_allclose(hidden, np.load(recording)["hidden"], atol=1e-5)


def test_a_damaged_list_of_modules_is_refused(recording, tmp_path):
    np.savez(recording, **dict(np.load(recording)) | {"__irlens__": np.array('{"modules": 3}')})
    with pytest.raises(IrlensError, match="record it again"):
        compared(recording, export(tmp_path, "scopes"))

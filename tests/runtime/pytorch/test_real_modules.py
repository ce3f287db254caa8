"""`record` with PyTorch itself, on request: these skip where `torch` is not installed."""

import warnings

import numpy as np
import onnx
import openvino as ov
import pytest

from irlens.analyzers import compare
from irlens.runtime import record

torch = pytest.importorskip("torch")
nn = torch.nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(32, 4, batch_first=True)
        self.norm, self.drop, self.act = nn.LayerNorm(32), nn.Dropout(0.5), nn.ReLU(inplace=True)
        self.mlp = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))
        nn.init.uniform_(self.norm.weight, 0.5, 1.5)

    def forward(self, x):
        x = self.norm(self.drop(x + self.act(self.attention(x, x, x)[0])))
        return x + self.act(self.mlp(x))


def export(module, x, kind, folder):
    with warnings.catch_warnings(action="ignore"):
        if kind == "ir":
            traced = torch.jit.trace(module, x, check_trace=False)
            ov.save_model(ov.convert_model(traced, example_input=x), path := folder / "m.xml")
        else:
            torch.onnx.export(module, (x,), path := folder / "m.onnx", dynamo=kind == "dynamo")
            onnx.checker.check_model(path)
    return path


@pytest.mark.parametrize("kind", ["ir", "script", "dynamo"])
def test_an_export_agrees_until_a_module_is_spoiled(kind, tmp_path):
    torch.manual_seed(0)
    module, x = nn.Sequential(*(Block() for _ in range(3))), torch.randn(1, 9, 32)
    record(module, {"x": x.numpy()}, recording := tmp_path / "torch.npz")
    assert module.training
    healthy = compare(recording, export(module.eval(), x, kind, tmp_path))
    assert healthy.verdict == "agree", healthy.summary
    module[1].norm.eps = 0.3
    spoiled = compare(recording, export(module, x, kind, tmp_path))
    assert (spoiled.verdict, spoiled.first_divergence.module) == ("differ", "1.norm")


def test_bfloat16_and_torchscript(tmp_path):
    module, x = nn.Sequential(nn.Linear(4, 4), nn.ReLU()), torch.randn(2, 4)
    record(torch.jit.trace(module, x), {"x": x}, path := tmp_path / "r.npz")
    np.testing.assert_array_equal(np.load(path)["output"], module(x).detach())
    record(module.bfloat16(), {"x": x.bfloat16()}, path)
    np.testing.assert_array_equal(np.load(path)["0"], module[0](x.bfloat16()).detach().float())

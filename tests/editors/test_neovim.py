"""Real headless Neovim with the shipped settings."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from support.formats.onnx_models import parse, saved
from support.networks.examples import example
from support.shared import PROJECT


def test_neovim_shows_diagnostics_hover_fixes_and_binary_models(tmp_path):
    if not (nvim := shutil.which("nvim")):
        stop = pytest.fail if "IRLENS_REQUIRE_EDITORS" in os.environ else pytest.skip
        stop("needs Neovim 0.11 or later: put `nvim` on PATH")
    example("misspelt-type", tmp_path, ('name="conv1/relu"', 'name="é😀"'))
    binary = saved(parse("g (float[1,3] x) => (float[1,3] y) { y = Relu(x) }"), tmp_path)
    contents = binary.read_bytes()
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CACHE", "STATE", "DATA")}
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    settings = f"lua vim.opt.runtimepath:append([[{PROJECT / 'clients' / 'neovim'}]])"
    session = f"lua vim.schedule(loadfile([[{Path(__file__).with_name('session.lua')}]]))"
    subprocess.run(
        [nvim, "--clean", "--headless", "--cmd", settings, "-c", session],
        cwd=tmp_path,
        env=os.environ | homes | {"PATH": path},
        stdin=subprocess.DEVNULL,
        timeout=400,
        check=True,
    )

    seen = json.loads((tmp_path / "seen.json").read_text(encoding="utf-8"))
    assert "failure" not in seen, seen["failure"]
    assert seen["codes"] == ["unknown-type"]
    assert seen["underlined"] == 'type="RelLU"'
    assert 'type="ReLU"' in seen["fixed_line"]
    assert "f32 [1,4,8,8]" in seen["hover"]
    assert {"→ f32 [1,4,8,8]", "é😀"} <= set(seen["hints"])
    assert seen["view"][0].startswith("# ONNX")
    assert "f32 [1,3]" in seen["view_hover"]
    assert seen["servers"] == 1
    assert binary.read_bytes() == contents

"""The package works outside the checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.networks.examples import EXAMPLES
from support.shared import PROJECT, SHARED, shared_model

UV = shutil.which("uv", path=f"{PROJECT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")

pytestmark = pytest.mark.skipif(UV is None, reason="uv is not installed; `make test` installs it")


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    listed = call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=PROJECT)
    for name in listed.splitlines():
        if (PROJECT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(PROJECT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        call("git", *command, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_check_and_run_work_when_installed(repository, tmp_path, source):
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        call(UV, "build", "--wheel", "--python", sys.executable, "-o", tmp_path, repository)
        (requirement,) = tmp_path.glob("*.whl")
    call(UV, "venv", "--python", sys.executable, tmp_path / "venv")
    call(UV, "pip", "install", "--python", tmp_path / "venv", requirement)
    command = tmp_path / "venv/bin/irlens"
    model = shared_model("v10/squeezenet1.1") if SHARED.is_dir() else EXAMPLES / "healthy.xml"

    assert "no findings" in call(command, "check", model, cwd=tmp_path)
    scores = json.loads(call(command, "run", model, "--format", "json", cwd=tmp_path))["layers"][-1]
    (output,) = scores["outputs"]
    assert output["mean"] * output["shape"][1] == pytest.approx(1, abs=1e-2)

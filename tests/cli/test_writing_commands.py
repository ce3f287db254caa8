"""The commands that write, as a user runs them."""

import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

from support.command import IRLENS, assert_refused, irlens
from support.networks.examples import example, tree
from support.oracles.openvino import CORE, random

CUT = ("cut", "healthy.xml", "--to", "conv1")


@pytest.fixture
def folder(tmp_path):
    for name in ("healthy", "pinned-batch", "legacy-flatten"):
        example(name, tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"precious")
    (tmp_path / "samples").mkdir()
    for name in ("x.npz", "samples/0.npz"):
        np.savez(tmp_path / name, image=random(1, 3, 16, 16))
    (tmp_path / "irlens.toml").write_text('[models."pinned-batch.xml"]\ninput = ["x.npz"]\n')
    return tmp_path


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("upgrade legacy-flatten.xml -o pytorch_model.xml", "does not belong"),
        ("cut healthy.xml --to conv1 -o pytorch_model.part", "ends in .xml"),
        ("cut healthy.xml --to nothing -o new/deeper/part.xml", "nothing"),
        ("fix pinned-batch.xml --source healthy.xml --unsafe -o healthy.xml", "the input"),
        ("run healthy.xml --input x.npz --save x.npz", "the input"),
        ("run healthy.xml --input samples --save samples/0.npz", "the input"),
        ("run pinned-batch.xml --save x.npz", "the input"),
        ("run healthy.xml --save pytorch_model.bin", "ends in .npz"),
    ],
)
def test_a_refusal_leaves_everything_as_it_was(folder, command, words):
    before = tree(folder)
    assert_refused(irlens(*command.split(), cwd=folder), words)
    assert tree(folder) == before


def test_a_cut_makes_its_folder_stays_private_and_can_be_repeated(folder):
    for suffix in (".xml", ".bin"):
        (folder / "healthy").with_suffix(suffix).chmod(0o600)
    for _ in range(2):
        assert "Wrote new/part.xml." in irlens(*CUT, "-o", "new/part.xml", cwd=folder).stdout
    modes = {file.name: file.stat().st_mode & 0o777 for file in (folder / "new").iterdir()}
    assert modes == {"part.xml": 0o600, "part.bin": 0o600}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_file_of_the_worker(folder, number):
    (folder / "tmp").mkdir()
    before = tree(folder)
    command = [*IRLENS, "run", "healthy.xml", "--steps", str(10**9), "--save", "new/out.npz"]
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder / "tmp")},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while not any(files for _, _, files in os.walk(folder / "new")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
    assert process.returncode in (-number, 128 + number)
    assert tree(folder) == before


def declaring(encoding, text):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n' + text.partition("\n")[2]


SPELLINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "one line with a BOM": lambda text: text.replace("\n", "").encode("utf-8-sig"),
    "Latin-1": lambda text: declaring("ISO-8859-1", text).encode("latin-1"),
    "stray bytes": lambda text: text.encode("cp1252"),
}


def misspelt(folder, name, spell=str.encode):
    """A model whose fix changes the line of a layer with this name, and the bytes once fixed."""
    path = example("healthy", folder).rename(folder / "my model.xml")
    text = path.read_text().replace('name="conv1/relu"', f'name="{name}"')
    (folder / "healthy.bin").rename(path.with_suffix(".bin"))
    path.write_bytes(spell(text.replace('type="ReLU"', 'type="ReLUU"', 1)))
    return path, spell(text)


def diff_of(path, **options):
    command = [*IRLENS, "fix", path.name, "--unsafe", "--diff"]
    return subprocess.run(command, cwd=path.parent, **{"stdout": subprocess.PIPE} | options).stdout


@pytest.mark.skipif(not (shutil.which("patch") and shutil.which("git")), reason="needs both tools")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_diff_applies_to_the_files_own_bytes(tmp_path, spelling):
    path, expected = misspelt(tmp_path, "entrée\xa0", SPELLINGS[spelling])
    broken, diff = path.read_bytes(), diff_of(path)
    for tool in (["patch", "-p0"], ["git", "apply"]):
        path.write_bytes(broken)
        subprocess.run(tool, input=diff, cwd=tmp_path, check=True)
        assert path.read_bytes() == expected


def test_control_characters_of_a_diff_reach_only_a_file(tmp_path):
    path, _ = misspelt(tmp_path, "a\x1b[2J\x9b\rb")
    assert rb"a\x1b[2J\x9b\rb" in diff_of(path)
    with (tmp_path / "fix.diff").open("wb") as file:
        diff_of(path, stdout=file)
    assert "a\x1b[2J\x9b\rb".encode() in (tmp_path / "fix.diff").read_bytes()


@pytest.mark.parametrize(
    "spell", [SPELLINGS["Latin-1"], lambda text: f"\ufeff{text}".encode("utf-16-be")]
)
def test_accents_and_the_encoding_are_kept(tmp_path, spell):
    path, expected = misspelt(tmp_path, "entrée", spell)
    assert irlens("fix", path, "--unsafe", "--in-place").returncode == 0
    assert path.read_bytes() == expected
    assert irlens("cut", path, "--to", "entrée", "-o", part := tmp_path / "p.xml").returncode == 0
    assert "entrée" in {node.friendly_name for node in CORE.read_model(part).get_ops()}

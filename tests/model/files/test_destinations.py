"""What a write may replace, and what it leaves behind."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime import InferenceSession

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import fix_all
from irlens.model import IrlensError, load
from irlens.model.files.destinations import free_name
from irlens.model.files.saving import save_copy, save_in_place
from support.formats.caffe_files import NETS, write_case
from support.networks.examples import example, tree
from support.oracles.openvino import random, run_openvino

X = random(2, 4)


def fixed(model):
    return fix_all(model, Settings(), unsafe=False).after


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def assert_refused(folder, words, write, *arguments):
    before = tree(folder)
    with pytest.raises(IrlensError, match=words):
        write(*arguments)
    assert tree(folder) == before


def assert_takes_a_batch(path):
    assert len(run_openvino(path, [random(3, 3, 16, 16)], 3)[0]) == 3


@pytest.fixture
def model(tmp_path):
    """One whose fix appends a constant."""
    return load(example("pinned-batch", tmp_path))


@pytest.mark.parametrize(
    ("out", "stranger"),
    [("pytorch_model.xml", "pytorch_model.bin"), ("m.v2.xml", "m.v2.bin"), ("m.XML", "m.bin")],
)
@pytest.mark.parametrize("occupant", ["nothing", "other XML", "a model with other weights"])
def test_a_strangers_bin_is_never_replaced(tmp_path, model, out, stranger, occupant):
    (tmp_path / stranger).write_bytes(b"precious" * 10_000)
    if occupant != "nothing":
        text = "<project/>" if occupant == "other XML" else model.path.read_text()
        (tmp_path / out).write_text(text)
    assert_refused(tmp_path, "does not belong", save_copy, model, tmp_path / out)


def test_a_write_can_be_repeated_after_the_input_changed(tmp_path, model):
    out = tmp_path / "new/deeper/m.v2.xml"
    for source in (model, load(example("legacy-flatten", tmp_path)), fixed(model), fixed(model)):
        save_copy(source, out)
    assert sorted(tree(out.parent)) == ["m.v2.bin", "m.v2.xml"]
    assert_takes_a_batch(out)


def test_a_model_without_weights_is_not_paired_with_any(tmp_path, model):
    save_copy(model, earlier := tmp_path / "earlier.xml")
    (tmp_path / "other.bin").write_bytes(b"precious")
    model.weights.path.unlink()
    bare = load(model.path)
    assert_refused(tmp_path, "does not belong", save_copy, bare, tmp_path / "other.xml")
    assert_refused(tmp_path, "would be paired", save_copy, bare, earlier)
    save_copy(bare, tmp_path / "free.xml")
    assert not (tmp_path / "free.bin").exists()


def test_weights_that_another_model_uses_are_kept(tmp_path, model):
    save_copy(model, tmp_path / "m.xml")
    if (tmp_path / "m.XML").exists():
        pytest.skip("this file system ignores case")
    shutil.copy(tmp_path / "m.xml", tmp_path / "m.XML")
    assert_refused(tmp_path, "uses too", save_copy, model, tmp_path / "m.XML")


def test_a_caffemodel_is_replaced_only_with_its_network(tmp_path):
    paths = (write_case(tmp_path, case) for case in NETS)
    model = next(each for each in map(load, paths) if each.weights.state == "present")
    save_copy(model, out := tmp_path / "out.prototxt")
    out.with_suffix(".caffemodel").write_bytes(model.weights.path.read_bytes() * 2)
    save_copy(model, out)
    assert out.with_suffix(".caffemodel").read_bytes() == model.weights.path.read_bytes()
    out.unlink()
    assert_refused(tmp_path, "does not belong", save_copy, model, out)


@pytest.mark.parametrize("name", ["out.onnx", "out.part", "out.bin", "out"])
def test_the_suffix_must_be_that_of_the_format(tmp_path, model, name):
    assert_refused(tmp_path, "ends in .xml", save_copy, model, tmp_path / "new" / name)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_under_any_name(tmp_path, model, link):
    link(model.weights.path, tmp_path / "out.bin")
    assert_refused(tmp_path, "replace the input", save_copy, model, tmp_path / "out.xml")


def test_a_missing_folder_does_not_hide_the_input(tmp_path, model):
    out = tmp_path / "absent" / ".." / model.path.name
    assert_refused(tmp_path, "does not exist", save_copy, fixed(model), out)


@pytest.mark.parametrize("suffix", [".xml", ".bin"])
def test_read_only_files_and_links_are_refused(tmp_path, model, suffix):
    save_copy(model, out := tmp_path / "out.xml")
    for obstacle in ("read-only", "symbolic link"):
        for file in (out.with_suffix(suffix), model.path.with_suffix(suffix)):
            file.chmod(0o444 if obstacle == "read-only" else 0o644)
            if obstacle == "symbolic link":
                file.symlink_to(file.rename(file.with_suffix(".blob")))
        model = load(model.path)
        assert_refused(tmp_path, obstacle, save_copy, model, out)
        assert_refused(tmp_path, obstacle, save_in_place, model, fixed(model))


def test_the_other_names_of_hard_links_keep_the_old_files(tmp_path, model):
    (backup := tmp_path / "backup").mkdir()
    for file in (model.path, model.weights.path):
        os.link(file, backup / file.name)
    before, model = tree(backup), load(model.path)
    save_in_place(model, fixed(model))
    assert tree(backup) == before
    assert_takes_a_batch(model.path)


@pytest.mark.parametrize("suffix", [".xml", ".bin"])
def test_an_edit_that_was_saved_meanwhile_is_kept(tmp_path, model, suffix):
    changed = fixed(model)
    with model.path.with_suffix(suffix).open("ab") as file:
        file.write(b"\n")
    assert_refused(tmp_path, "changed after it was read", save_in_place, model, changed)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_modes_and_owners_are_kept(tmp_path, model):
    save_copy(model, public := tmp_path / "public.xml")
    owner = (1234, 4321) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for file, bits in ((model.path, 0o640), (model.weights.path, 0o600)):
        os.chown(file, *owner)
        file.chmod(bits)
    model = load(model.path)
    save_copy(model, copy := tmp_path / "copy.xml")
    save_copy(model, public)
    save_in_place(model, fixed(model))
    assert (model.path.stat().st_uid, model.path.stat().st_gid) == owner
    assert (mode(model.path), mode(copy), copy.stat().st_gid) == (0o640, 0o640, owner[1])
    assert mode(public) & 0o007 == 0
    assert {mode(each.with_suffix(".bin")) for each in (model.path, copy, public)} == {0o600}


@pytest.mark.parametrize("is_repeated", [False, True])
def test_a_failure_between_the_two_files_changes_neither(tmp_path, model, monkeypatch, is_repeated):
    out, replace = tmp_path / "new/out.xml", Path.replace
    if is_repeated:
        save_copy(model, out)

    def fail_on_the_model(source, target):
        if target == out:
            raise OSError(5, "Input/output error")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", fail_on_the_model)
    assert_refused(tmp_path, "cannot write .*out.xml", save_copy, fixed(model), out)


def test_a_free_name_takes_no_files_stem(tmp_path):
    (tmp_path / "m-fixed.bin").touch()
    (tmp_path / "m-fixed-2.xml").symlink_to("nowhere")
    assert free_name(tmp_path / "m.xml", "fixed") == tmp_path / "m-fixed-3.xml"
    assert free_name(tmp_path / "saved_model.pb", "fixed").name == "saved_model.pb"


def with_external_data(folder, factor=1):
    """Multiplies by `factor`."""
    head = '<ir_version: 8, opset_import: ["" : 17]>'
    proto = onnx.parser.parse_model(f"{head} g (float[2,4] x) => (float[2,4] y) {{y=MatMul(x,w)}}")
    weights = np.eye(4, dtype=np.float32) * factor
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx_data").unlink(missing_ok=True)
    options = {"location": "model.onnx_data", "size_threshold": 0}
    onnx.save(proto, path := folder / "model.onnx", save_as_external_data=True, **options)
    return path


def assert_multiplies(path, factor):
    np.testing.assert_allclose(InferenceSession(path).run(None, {"x": X})[0], X * factor)
    np.testing.assert_allclose(run_openvino(path, [X])[0], X * factor, rtol=1e-6)


def test_external_data_is_replaced_only_if_the_output_alone_uses_it(tmp_path):
    out = tmp_path / "new/out.onnx"
    for factor in (2, 3):
        save_copy(load(with_external_data(tmp_path / "old", factor)), out)
        assert_multiplies(out, factor)
    model = load(with_external_data(tmp_path / "old", 4))
    assert_refused(tmp_path, "does not belong", save_copy, model, out.with_stem("second"))
    shutil.copy(out, out.with_stem("second"))
    assert_refused(tmp_path, "second.onnx uses too", save_copy, model, out)
    (tmp_path / "old/model.onnx_data").unlink()
    assert_refused(tmp_path, "would be paired", save_copy, load(model.path), out)


def test_a_download_cache_keeps_its_blobs_and_gets_a_model_that_loads(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    path = with_external_data(snapshot, 2)
    blobs.mkdir()
    for number, file in enumerate(sorted(snapshot.iterdir())):
        file.rename(blobs / str(number))
        file.symlink_to(f"../../blobs/{number}")
    model, before = load(path), tree(blobs)
    assert_refused(tmp_path, "symbolic link", save_in_place, model, model)
    for out in (snapshot / "fixed.onnx", snapshot / "fixed.onnx", tmp_path / "elsewhere/m.onnx"):
        save_copy(model, out)
        assert_multiplies(out, 2)
    assert tree(blobs) == before

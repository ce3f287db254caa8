import numpy as np
import pytest
from PIL import Image

from support.command import assert_refused, irlens, irlens_json
from support.networks.examples import EXAMPLES, contents, example
from support.oracles.openvino import CORE, random, run_openvino

HEALTHY = EXAMPLES / "healthy.xml"


def test_check_prints_the_place_the_rule_and_the_source_line():
    path = EXAMPLES / "wrong-stride.xml"
    result = irlens("check", path)
    lines = path.read_text().splitlines()
    number = next(n for n, line in enumerate(lines, 1) if 'name="conv1"' in line)
    head, source, *_ = result.stdout.splitlines()
    assert head.startswith(f"{path}:{number}:3: error[shape-mismatch]: Convolution 'conv1'")
    assert source == f"  {number} | {lines[number - 1].strip()}"
    assert result.returncode == 1


def test_check_gives_json():
    (finding,) = irlens_json("check", EXAMPLES / "pinned-batch.xml")["findings"]
    keys = ["path", "rule", "category", "severity", "layer", "line", "column", "message", "fix"]
    assert list(finding) == [*keys, "related"]
    assert [finding[key] for key in keys[1:5]] == [
        "batch-pinned-reshape",
        "batch",
        "warning",
        "flatten",
    ]
    assert [note["layer"] for note in finding["related"]] == ["flatten/shape"]


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ([], 0),
        (["--strict"], 1),
        (["--batch", "3"], 1),
        (["--batch", "1"], 0),
        (["--strict", "--ignore", "batch"], 0),
        (["--strict", "--select", "cycle,stale-dims"], 0),
    ],
)
def test_warnings_fail_only_when_asked(flags, status):
    assert irlens("check", EXAMPLES / "pinned-batch.xml", *flags).returncode == status


def test_a_folder_is_searched_and_other_xml_passed_over(tmp_path):
    (tmp_path / "pom.xml").write_text("<project/>")
    assert_refused(irlens("check", tmp_path), "found no model")
    (tmp_path / "a b é").mkdir()
    example("misspelt-type", tmp_path / "a b é")
    assert [f["rule"] for f in irlens_json("check", tmp_path, status=1)["findings"]] == [
        "unknown-type"
    ]


@pytest.mark.parametrize(
    ("command", "data", "words"),
    [
        (["check"], b"", "an empty file"),
        (["run"], bytes(range(256)), "binary data"),
        (["fix", "--in-place"], b"<!DOCTYPE html><html></html>", "<!DOCTYPE html>"),
        (["check"], None, "No such file"),
    ],
)
def test_what_is_no_model_gets_one_line(tmp_path, command, data, words):
    if data is not None:
        (tmp_path / "m.xml").write_bytes(data)
    before = contents(tmp_path)
    assert_refused(irlens(*command, tmp_path / "m.xml"), "m.xml", words)
    assert contents(tmp_path) == before


def test_a_name_cannot_steer_the_terminal(tmp_path):
    path = example("pinned-batch", tmp_path, ('name="flatten"', 'name="\x1b[2J"'))
    for command in ("check", "run"):
        printed = irlens(command, path).stdout
        assert "\\x1b[2J" in printed
        assert "\x1b" not in printed


def test_run_gives_openvinos_numbers_and_saves_every_layer(tmp_path):
    image = random(1, 3, 16, 16)
    np.savez(tmp_path / "in.npz", image=image)
    report = irlens_json(
        "run", HEALTHY, "--input", tmp_path / "in.npz", "--save", tmp_path / "out.npz"
    )
    reference = CORE.read_model(HEALTHY)
    nodes = {node.friendly_name: node for node in reference.get_ops()}
    names = ["conv1", "conv1/relu", "conv2", "conv2/relu", "flatten", "dense"]
    reference.add_outputs([nodes[name].output(0) for name in names])
    expected = dict(zip(["scores", *names], run_openvino(reference, [image]))) | {"image": image}

    saved = np.load(tmp_path / "out.npz")
    assert sorted(saved) == sorted(layer["name"] for layer in report["layers"]) == sorted(expected)
    for layer in report["layers"]:
        (output,), wanted = layer["outputs"], expected[layer["name"]]
        np.testing.assert_allclose(saved[layer["name"]], wanted, atol=1e-5)
        for name in ("min", "max", "mean", "std"):
            assert output[name] == pytest.approx(getattr(wanted, name)(), abs=1e-5)
        assert (output["shape"], output["zeros"]) == (list(wanted.shape), (wanted == 0).sum())
    conv1 = report["layers"][1]
    assert (conv1["parameters"], conv1["flops"]) == (4 * 27, 2 * 27 * 4 * 8 * 8)


def test_nan_and_inf_are_counted_in_strict_json(tmp_path):
    image = np.full((1, 3, 16, 16), np.nan, np.float32)
    image.flat[:5] = np.inf
    np.save(tmp_path / "in.npy", image)
    flags = ("--input", tmp_path / "in.npy", "--output", "image")
    report = irlens_json("run", HEALTHY, *flags, status=1)
    (output,) = report["layers"][0]["outputs"]
    assert (output["nan"], output["inf"], output["mean"]) == (763, 5, None)


def test_an_image_is_resized_to_the_input(tmp_path):
    Image.new("RGB", (40, 30), (10, 20, 250)).save(tmp_path / "in.png")
    irlens(
        "run", HEALTHY, "--input", f"image={tmp_path / 'in.png'}", "--save", tmp_path / "out.npz"
    )
    image = np.load(tmp_path / "out.npz")["image"]
    assert image.shape == (1, 3, 16, 16)
    assert image.mean(axis=(0, 2, 3)).tolist() == [10, 20, 250]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--input", "small.npy"], ["'image'", "[1,3,16,16]", "[1,3]"]),
        (["--input", "other=small.npy"], ["no input called 'other'", "'image'"]),
        (["--input", "text.npy"], ["cannot read text.npy"]),
        (["--input", "absent.png"], ["No such file"]),
        (["--output", "nowhere"], ["no layer", "'nowhere'"]),
        (["--shape", "image=a"], ["--shape"]),
    ],
)
def test_run_refuses_bad_inputs(tmp_path, flags, words):
    np.save(tmp_path / "small.npy", random(1, 3))
    (tmp_path / "text.npy").write_text("1 2 3")
    assert_refused(irlens("run", HEALTHY, *flags, cwd=tmp_path), *words)


def test_run_needs_the_weights(tmp_path):
    path = example("healthy", tmp_path)
    path.with_suffix(".bin").unlink()
    assert_refused(irlens("run", path), "healthy.bin", "missing")


def test_upgrade_and_cut_write_models_that_openvino_runs(tmp_path):
    upgraded, part = tmp_path / "new.xml", tmp_path / "part.xml"
    assert irlens_json("upgrade", EXAMPLES / "legacy-flatten.xml", "-o", upgraded)["verified"]
    assert irlens("cut", upgraded, "--from", "relu", "--to", "flatten", "-o", part).returncode == 0
    features = random(1, 4, 4, 4)
    assert np.array_equal(run_openvino(part, [features])[0], features.clip(0).reshape(1, 64))
    assert_refused(irlens("upgrade", upgraded, "-o", tmp_path / "again.xml"), "v11 already")


def test_rules_are_listed_and_explained():
    rules = irlens_json("rule")["rules"]
    assert all(rule["summary"].endswith(".") and "\n\n" in rule["documentation"] for rule in rules)
    assert "out of date" in irlens("rule", "stale-dims").stdout
    assert_refused(irlens("rule", "stale-dim"), "did you mean 'stale-dims'")

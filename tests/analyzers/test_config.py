"""Settings files: where they are found, what they may say, and suppressions written into them."""

import tomllib

import pytest

from irlens.analyzers.config.loading import Config, SettingsError, find_config
from irlens.analyzers.config.schema import KEYS
from irlens.analyzers.config.suppression import with_suppression
from irlens.analyzers.engine.check import run_rules
from irlens.analyzers.engine.context import Context
from irlens.model import load
from irlens.model.edit.text_changes import spanning_edit
from support.networks.examples import example
from support.shared import PROJECT

RULE = "batch-pinned-reshape"


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


def reported(path):
    return [f.rule for f in run_rules(Context(load(path), find_config(path).settings))]


def test_the_nearest_file_with_settings_is_the_only_one_read(tmp_path):
    write(tmp_path / "irlens.toml", 'device = "gpu"\nbatch = 2')
    write(tmp_path / "pyproject.toml", "[tool.irlens]\nbatch = 3")
    write(tmp_path / "a/pyproject.toml", "[tool.irlens]\nbatch = 4")
    write(tmp_path / "b/pyproject.toml", '[project]\nname = "other"')
    write(tmp_path / "b/c/pyproject.toml", "[broken")

    inner, outer = (find_config(tmp_path / name) for name in ("a/m.xml", "a/../b/c/m.xml"))
    assert (inner.settings.batch, inner.settings.device) == (4, "cpu")
    assert outer.settings.batch == 2
    assert find_config(None) == Config()


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("m.xml", {"m.xml"}),
        ("./a/", {"a/m.xml", "a/b/m.onnx"}),
        ("*.onnx", {"a/b/m.onnx"}),
        ("**/m.xml", {"m.xml", "a/m.xml"}),
        ("m[1].xml", {"m[1].xml"}),
        ("m?.xml", {"m1.xml"}),
    ],
)
def test_patterns_choose_models(tmp_path, pattern, matched):
    write(tmp_path / "irlens.toml", f'[models."{pattern}"]\nbatch = 2')
    names = ("m.xml", "m1.xml", "m[1].xml", "a/m.xml", "a/b/m.onnx", "ab/n.xml")
    assert {name for name in names if find_config(tmp_path / name).settings.batch} == matched


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_tables_and_then_flags_are_laid_over_each_other(tmp_path, encoding, newline):
    lines = [
        *('ignore = ["cycle"]', "release = 2021.4", 'input = "cat.png"', "scale = 255"),
        *('[models."ir/*"]', 'ignore = ["batch"]', 'source = "m.onnx"', 'precision = "F16"'),
        *('input = { x = "dog.png" }', "mean = { x = [1, 2.5, 3] }", 'color-order = "bgr"'),
    ]
    write(tmp_path / "irlens.toml", newline.join(lines), encoding)
    config = find_config(tmp_path / "ir/m.xml")
    inputs = config.options

    assert (config.settings.ignore, config.settings.release) == (("cycle", "batch"), "2021.4")
    assert (inputs.source, inputs.precision) == (str(tmp_path / "m.onnx"), "f16")
    assert (inputs.files, inputs.folder) == (["x=dog.png"], str(tmp_path))
    assert (inputs.mean, inputs.scale) == ({"x": [1, 2.5, 3]}, {"": [255]})
    assert config.overridden({"select": [], "device": None, "shape": {}}) == config
    assert config.overridden({"select": ["batch"]}).settings.ignore == ()
    flagged = config.overridden({"input": ["bird.png"]}).options
    assert (flagged.files, flagged.folder, flagged.color_order) == (["bird.png"], "", "bgr")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('devise = "gpu"', 'did you mean "device"?'),
        ('[models.a]\ncolour_order = "bgr"', 'in [models."a"]; did you mean "color-order"?'),
        ('[model."a.xml"]', 'did you mean "models"?'),
        ("[models.a.xml]", 'needs quotes, as in [models."a.xml"]'),
        ("[tool.irlens]", "at the top of irlens.toml"),
        ("models = 3", "expected a table for each path"),
        ('device = "myraid"', 'did you mean "myriad"?'),
        ('precision = "fp16"', 'did you mean "f16"?'),
        ('[models.other]\nignore = ["cycel"]', "did you mean 'cycle'?"),
        ('select = ["bach"]', "did you mean 'batch'?"),
        ('select = ["a\\nb"]', "no rule or category"),
        ('per-layer-ignores = { a = ["cycel"] }', "did you mean 'cycle'?"),
        ("per-layer-ignores = { fc.1 = [] }", "a list of rules for each layer"),
        ('ignore = "batch"', "expected a list of rules"),
        ("batch = true", "expected a whole number from 1, found true"),
        ("batch = 0", "found 0"),
        ("seed = 1.5", "found 1.5"),
        ('release = "2021.9"', "no OpenVINO release"),
        ('mean = ["1"]', "expected a number"),
        ("mean = nan", "expected a number"),
        ("scale = [1, 0, 1]", "cannot be 0"),
        ("shape = { x = [-1] }", "dims by input name"),
        ("source = 2024-01-01", "the path of a model"),
        ("\ndevice = gpu", "line 2"),
    ],
)
def test_a_fault_is_one_clear_line(tmp_path, text, words):
    write(tmp_path / "irlens.toml", text)
    with pytest.raises(SettingsError) as caught:
        find_config(tmp_path / "m.xml")
    (line,) = str(caught.value).splitlines()
    assert line.startswith(f"{tmp_path / 'irlens.toml'}: ") and words in line


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (f'flatten = ["{RULE}"]', []),
        ('"fla*" = ["batch"]', []),
        ('flat = ["batch"]', [RULE]),
        ('flatten = ["shape"]', [RULE]),
    ],
)
def test_a_rule_is_suppressed_on_the_named_layers_only(tmp_path, entry, expected):
    write(tmp_path / "irlens.toml", f"[per-layer-ignores]\n{entry}")
    assert reported(example("pinned-batch", tmp_path)) == expected


@pytest.mark.parametrize("layer", [None, 'a."b"[0]\\é'])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("irlens.toml", None),
        ("irlens.toml", "seed = 7 # mine"),
        ("irlens.toml", "# mine\r\nseed = 7\r\n"),
        ("irlens.toml", '[models."pinned-batch.xml"]\nseed = 7\n[models.b]\nignore = []\n'),
        ("irlens.toml", '[models."pinned-batch.xml"]\nignore = [\n  "cycle", # ]\n]\nseed = 7'),
        ("irlens.toml", '[models."pinned-batch.xml"]\nper-layer-ignores = {}\nignore = []'),
        ("irlens.toml", 'models."pinned-batch.xml".batch = 2\nseed = 7\n'),
        ("irlens.toml", '\ufeff[models."pinned-batch.xml"]\r\nignore = [\r\n  "cycle",\r\n]\r\n'),
        ("irlens.toml", 'models.a.batch = 2\nseed = 7\nmodels."pinned-batch.xml".batch = 2\n'),
        ("pyproject.toml", 'tool.irlens.models."pinned-batch.xml".seed = 7\nx = 1\n[tool.z]\n'),
        ("irlens.toml", "models = { b = { batch = 2 } }\n"),
        ("pyproject.toml", "[tool.irlens]\nseed = 7\n\n[tool.other]\nignore = []\n"),
        ("pyproject.toml", "[tool]\nirlens.seed = 7\nother = 1\n"),
    ],
)
def test_a_suppression_is_one_insertion_that_silences_the_finding(tmp_path, name, text, layer):
    model = example("pinned-batch", tmp_path, ('"flatten"', '"a.&quot;b&quot;[0]\\&#233;"'))
    if text is not None:
        write(tmp_path / name, text)
    before = find_config(model)
    assert reported(model) == [RULE]

    path, new = with_suppression(model, RULE, layer)
    path.write_bytes(new.to_bytes())
    edit = spanning_edit(text or "", path.read_bytes().decode())
    # tomlkit drops the space before the brace that closes an inline table.
    assert (path, (text or "")[edit.start : edit.end].strip(" ")) == (tmp_path / name, "")

    assert reported(model) == []
    assert find_config(model).options == before.options
    assert (RULE in find_config(model).settings.ignore) == (layer is None)
    assert RULE not in str(find_config(tmp_path / "other.xml").settings)
    assert new.content.count("\r\n") == (new.content.count("\n") if "\r" in (text or "") else 0)
    assert with_suppression(model, RULE, layer)[1].content == new.content


def test_a_suppression_leaves_a_comment_above_its_table(tmp_path):
    text = "[tool.irlens]\nseed = 7\n\n# On the other tool.\n[tool.other]\n"
    write(tmp_path / "pyproject.toml", text)
    added = f'\n[tool.irlens.models."m.xml"]\nignore = ["{RULE}"]\n'
    assert with_suppression(tmp_path / "m.xml", RULE)[1].content == text + added


def test_the_manual_lists_every_key_and_its_example_is_valid(tmp_path):
    manual = (PROJECT / "docs/settings.md").read_text(encoding="utf-8")
    assert [key for key in KEYS if f"`{key}`" not in manual] == []
    sample = manual.split("```toml\n")[1].split("```")[0]
    write(tmp_path / "irlens.toml", sample)
    config = find_config(tmp_path / "detector/small.xml")
    assert config.settings.device == tomllib.loads(sample)["device"]
    assert config.options.source and config.settings.per_layer_ignores

"""`irlens check` in CI: settings files, SARIF, GitHub annotations and the pre-commit hook."""

import json
import re
import subprocess
import sys
from functools import partial

import pytest
from typer.testing import CliRunner

from irlens.cli.app import create_app
from support.command import assert_refused, irlens
from support.formats.onnx_models import parse, random, saved
from support.networks.examples import example
from support.shared import PROJECT

NAME = "100% {0} [a](b)&#10;::error::x"


def invoke(*arguments):
    return CliRunner().invoke(create_app(), list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def odd(tmp_path, monkeypatch):
    """Checks, from a subfolder of the checkout, a model with awkward names."""
    folder = tmp_path / "a b,c:d"
    folder.mkdir()
    path = example("pinned-batch", folder, ('"flatten"', f'"{NAME}"'))
    lines = path.read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if NAME in text)

    monkeypatch.chdir(folder)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    return partial(invoke, "check", path.name), line, lines[line - 1]


def test_sarif_places_the_finding_and_describes_its_rule(odd):
    check, line, text = odd
    output = check("missing.xml", "--format", "sarif")
    log = json.loads(output.stdout)
    (run,) = log["runs"]
    (result,) = run["results"]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    place = result["locations"][0]["physicalLocation"]

    assert (output.exit_code, log["version"], result["level"]) == (2, "2.1.0", "warning")
    assert rule["id"] == result["ruleId"] == "batch-pinned-reshape"
    assert "batch" in rule["help"]["text"]
    assert place["artifactLocation"] == {"uri": "a%20b%2Cc%3Ad/pinned-batch.xml"}
    region = {"startLine": line, "startColumn": 3, "endLine": line, "endColumn": len(text) + 1}
    assert place["region"] == region
    assert "{{0}} [a] (b)" in result["message"]["text"]
    assert result["relatedLocations"][0]["logicalLocations"] == [{"name": "flatten/shape"}]
    assert run["invocations"][0]["executionSuccessful"] is False


def test_sarif_gives_each_finding_in_a_binary_model_a_line_and_an_identity(tmp_path):
    text = "g(float[2,3] x) => (float[2,3] y, float[2,3] z) { y = Add(x, w) z = Mul(x, w) }"
    path = saved(parse(text, w=random(5)), tmp_path)
    results = json.loads(invoke("check", path, "--format", "sarif").stdout)["runs"][0]["results"]
    places = [place for each in results for place in each["locations"] + each["relatedLocations"]]

    assert {place["physicalLocation"]["region"]["startLine"] for place in places} == {1}
    assert len({each["partialFingerprints"]["primaryLocationLineHash"] for each in results}) == 2


def test_a_github_annotation_is_one_escaped_line(odd):
    check, line, _ = odd
    output = check("--format", "github", "--batch", 2)
    (command,) = output.stdout.splitlines()
    listed, message = re.fullmatch(r"::error (.*?)::(.*)", command).groups()
    properties = dict(each.split("=") for each in listed.split(","))

    assert output.exit_code == 1
    assert (properties["file"], properties["line"]) == ("a b%2Cc%3Ad/pinned-batch.xml", str(line))
    assert message.startswith("Reshape '100%25 {0}") and "%0Afix (safe)" in message


def test_the_hook_passes_over_other_files_but_not_over_a_fault(tmp_path):
    entry = re.search(r"entry: irlens (.*)", (PROJECT / ".pre-commit-hooks.yaml").read_text())[1]
    others = {"pom.xml": "<project><a></project>", "empty.xml": "", "solver.prototxt": "base_lr: 1"}
    others["icon.png.meta"] = "fileFormatVersion: 2"
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    model = example("wrong-stride", tmp_path)

    command = [*entry.split(), *(tmp_path / name for name in others)]
    assert (invoke(*command).exit_code, invoke(*command, model).exit_code) == (0, 1)


def test_each_model_gets_its_own_settings_and_flags_override_them(tmp_path):
    for name in ("strict", "quiet"):
        (tmp_path / name).mkdir()
        example("pinned-batch", tmp_path / name)
    settings = tmp_path / "irlens.toml"
    settings.write_text('[models.strict]\nbatch = 4\n[models.quiet]\nignore = ["batch"]')

    def severities(*flags):
        output = invoke("check", tmp_path, *flags, "--format", "json").stdout
        return [finding["severity"] for finding in json.loads(output)["findings"]]

    assert severities() == ["error"]
    assert severities("--select", "batch") == ["warning", "error"]
    settings.write_text("bach = 4")
    assert_refused(irlens("check", tmp_path), "irlens.toml", 'did you mean "batch"?')


def test_cattrs_is_not_loaded_without_a_settings_file(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "irlens.cli", "check"]
    result = subprocess.run(
        [*command, example("healthy", tmp_path)], capture_output=True, text=True
    )
    assert "irlens.analyzers.config.loading" in result.stderr and "cattrs" not in result.stderr

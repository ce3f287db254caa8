"""Imports go one way, and heavy libraries are loaded only when they are used."""

import ast
import subprocess
import sys

import onnx
import onnx.parser
import pytest

from support.networks.examples import EXAMPLES
from support.shared import PROJECT

PACKAGES = ["model", "runtime", "analyzers", "server", "cli"]


def imported_packages(path):
    depth = len(path.relative_to(PROJECT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level in (0, depth):
            yield (node.module or node.names[0].name).partition(".")[0]


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_go_one_way(package):
    forbidden = {"irlens", *PACKAGES[PACKAGES.index(package) + 1 :]}
    if package != "server":
        forbidden |= {"pygls", "lsprotocol"}
    for path in (PROJECT / package).rglob("*.py"):
        assert not forbidden.intersection(imported_packages(path)), path


def modules_after_checking(path):
    program = (
        "import sys, irlens.cli; from irlens.model import load; from irlens.analyzers import check;"
        "check(load(sys.argv[1])); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, path]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_checking_ir_loads_no_framework():
    loaded = modules_after_checking(EXAMPLES / "healthy.xml")
    assert not {"onnx", "onnxruntime", "tensorflow", "openvino", "pygls", "PIL"} & loaded


def test_checking_onnx_loads_no_xml_reader_and_no_runtime(tmp_path):
    header = '<ir_version: 9, opset_import: ["": 17]>'
    model = onnx.parser.parse_model(header + "small (float[N] x) => (float[N] y) { y = Relu(x) }")
    onnx.save(model, tmp_path / "small.onnx")
    loaded = modules_after_checking(tmp_path / "small.onnx")
    assert "onnx" in loaded
    assert not {"lxml", "onnxruntime"} & loaded

"""What docs/architecture.md says that each part never does."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import onnx
import onnx.parser
import pytest

from irlens.runtime.backends.registry import BACKENDS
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


def modules(*folders):
    paths = (path for folder in folders or PACKAGES for path in (PROJECT / folder).rglob("*.py"))
    return {path.relative_to(PROJECT): ast.parse(path.read_text("utf-8")) for path in paths}


def imports(path, tree):
    """Each name that a module takes from the project, with the path of the module that has it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                places = (
                    f"{base}/{alias.name}.py",
                    f"{base}/{alias.name}/__init__.py",
                    f"{base}.py",
                    f"{base}/__init__.py",
                )
                yield alias.name, next(Path(p) for p in places if (PROJECT / p).is_file())


def comparisons(tree):
    """Where a module tests what something is."""
    for node in ast.walk(tree):
        callee = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        if isinstance(node, ast.Compare | ast.MatchValue) or callee.endswith(_TESTING):
            yield node


_TESTING = ("isinstance", "startswith")
_FORMAT_FOLDERS = [
    p.name for p in (PROJECT / "model/formats").iterdir() if (p / "__init__.py").exists()
]
# An upgrade writes IR, whatever it is given.
_WRITE_IR = {"runtime/verify/export.py"}


def test_only_the_formats_know_which_one_a_model_has():
    """Rules, device profiles and backends may name formats, to declare those that they are for."""
    for path, tree in modules().items():
        if path.is_relative_to("model/formats") or path.as_posix() in _WRITE_IR:
            continue
        declared = [
            k.value for k in ast.walk(tree) if isinstance(k, ast.keyword) and k.arg == "formats"
        ]
        is_for_some = (
            declared
            if path.is_relative_to("analyzers/rules")
            else path.match("runtime/backends/*/*")
        )
        may_declare = is_for_some or path.is_relative_to("analyzers/devices")
        names = set()
        for name, source in imports(path, tree):
            if source.parts[:2] == ("model", "formats") and source.parts[2] in _FORMAT_FOLDERS:
                assert may_declare if source.name == "format.py" else is_for_some, (path, source)
                names |= {name} if source.name == "format.py" else set()
        for node in comparisons(tree):
            used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            assert not used & names, (path, ast.unparse(node))


def test_only_the_backends_know_which_one_runs():
    names = {backend.name for backend in BACKENDS}
    for path, tree in modules().items():
        if path.is_relative_to("runtime/backends") or path.is_relative_to("model"):
            continue
        runners = {
            name
            for name, source in imports(path, tree)
            if source.parts[0] == "runtime" and source.parent.name in names
        }
        for node in comparisons(tree):
            used = {getattr(each, "id", None) for each in ast.walk(node)}
            texts = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
            assert not (texts & names or used & runners), (path, ast.unparse(node))


def test_the_analyzers_have_no_import_cycle():
    trees = modules("analyzers")
    graph = {path: {source for _, source in imports(path, tree)} for path, tree in trees.items()}
    assert len(list(TopologicalSorter(graph).static_order())) >= len(trees)


def test_no_package_is_a_pile_of_files():
    folders = Counter(
        path.parent for path in modules(*PACKAGES, "tests") if path.stem != "__init__"
    )
    assert [folder for folder, count in folders.items() if count > 12] == []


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

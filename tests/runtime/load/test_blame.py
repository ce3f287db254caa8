"""What the real engines refuse, crash on and hang on, and the layer that gets the blame."""

import sys
from platform import machine

import pytest

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.engine.check import run_rules
from irlens.analyzers.engine.context import Context
from irlens.analyzers.engine.evidence import Evidence
from irlens.model import load
from irlens.model.problems import IrlensError
from irlens.runtime.backends.registry import find_backend
from irlens.runtime.load import blame
from irlens.runtime.load.messages import LoadRequest
from irlens.runtime.worker.client import Worker, WorkerTimeout
from irlens.runtime.worker.protocol import ModelSource
from support.formats.onnx_models import loaded, parse, random, saved
from support.networks.endless import ENDLESS
from support.networks.examples import EXAMPLES, example
from support.shared import SHARED, needs_shared

MARKED_TWICE = "<rt_info>" + 2 * '<attribute name="precise" version="0"/>' + "</rt_info></layer>"
# Each engine folds the constants as it loads the model, and one of them traps on the division.
DIVISION = """g (int32[1] x) => (int32[1] y) {{
    r = Abs(x)  a = Constant<value = int32[1] {{{}}}>()  b = Constant<value = int32[1] {{{}}}>()
    q = {}(a, b)  s = Add(r, q)  y = Neg(s) }}"""


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


def refusals(model, backend, call, select=("engine-refusal",)):
    result = blame.load_and_blame(model, find_backend(backend), call)
    return run_rules(Context(model, Settings(select), load=Evidence(model, result)))


def test_a_fault_that_openvino_does_not_place_is_found_on_any_layer(worker, tmp_path):
    healthy = load(EXAMPLES / "healthy.xml")
    assert refusals(healthy, "openvino", worker.call) == []
    for layer in healthy.layers():
        path = example("healthy", tmp_path, (f'name="{layer.name}" type', "</layer>", MARKED_TWICE))
        (finding,) = refusals(load(path), "openvino", worker.call)
        assert finding.layer == layer.name
        assert "multiple rt_info attributes" in finding.message


@pytest.mark.parametrize("place", range(4))
def test_a_node_without_a_name_is_found_among_others_of_its_type(worker, tmp_path, place):
    text = "g (float[1,4] t0) => (float[1,4] t4) { %s }"
    model = parse(text % " ".join(f"t{at + 1} = Elu(t{at})" for at in range(4)))
    model.graph.node[place].attribute.add(name="beta", f=1, type=1)
    (finding,) = refusals(load(saved(model, tmp_path)), "onnxruntime", worker.call)
    assert finding.layer == f"t{place + 1}"


def test_of_two_faults_the_blamed_one_is_the_quoted_one(worker, tmp_path):
    """The CPU plugin would refuse the open rank, but reading fails first."""
    changes = [
        ('type="Parameter"', 'shape="', 'shape="..." was="'),
        ('"conv1" type', "</layer>", MARKED_TWICE),
    ]
    (finding,) = refusals(load(example("healthy", tmp_path, *changes)), "openvino", worker.call)
    assert finding.layer == "conv1"
    assert "rt_info" in finding.message


def test_a_fault_of_the_header_is_on_no_layer(worker, tmp_path):
    model = parse("g (float[1] x) => (float[1] y) { y = Relu(x) }")
    model.ir_version = 90
    (finding,) = refusals(load(saved(model, tmp_path)), "onnxruntime", worker.call)
    assert finding.layer is None
    assert "IR version: 90" in finding.message and "without any of the layers" in finding.message


def test_external_data_of_a_wrong_length_is_blamed_on_its_tensor(worker, tmp_path):
    model = parse("g (float[4] x) => (float[4] y) { y = Add(x, bias) }", bias=random(4))
    saved(model, tmp_path, save_as_external_data=True, size_threshold=0, location="data")
    assert refusals(load(saved(model, tmp_path)), "onnxruntime", worker.call) == []
    next(e for e in model.graph.initializer[0].external_data if e.key == "length").value = "8"
    (finding,) = refusals(load(saved(model, tmp_path)), "onnxruntime", worker.call)
    assert finding.layer == "bias"


def test_a_tensorflow_node_is_found(worker, tmp_path):
    real = 'attr { key: "T" value { type: DT_FLOAT } }'
    (path := tmp_path / "graph.pbtxt").write_text(f"""
        node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
                attr {{ key: "shape" value {{ shape {{ dim {{ size: 4 }} }} }} }} }}
        node {{ name: "a" op: "Relu" input: "x" {real} }}
        node {{ name: "b" op: "Digamma" input: "a" {real} }}
        node {{ name: "c" op: "Relu" input: "b" {real} }}""")
    assert [each.layer for each in refusals(load(path), "openvino", worker.call)] == ["b"]


def test_legacy_ir_is_given_as_it_is(worker):
    (finding,) = refusals(load(EXAMPLES / "legacy-flatten.xml"), "openvino", worker.call)
    assert finding.layer is None and "irlens upgrade" in finding.message


@pytest.mark.skipif((sys.platform, machine()) != ("linux", "x86_64"), reason="only x86 traps")
@pytest.mark.parametrize(
    ("backend", "operation"),
    [("onnxruntime", (-(2**31), -1, "Div")), ("openvino", (7, 0, "Mod<fmod = 1>"))],
)
def test_a_crash_lands_on_its_layer(worker, tmp_path, backend, operation):
    (finding,) = refusals(loaded(tmp_path, DIVISION.format(*operation)), backend, worker.call)
    assert finding.layer == "q"
    assert "crashes (SIGFPE)" in finding.message


def test_an_engine_that_hangs_is_stopped(worker, tmp_path):
    request = LoadRequest(ModelSource.of(loaded(tmp_path, ENDLESS)), "openvino", timeout=0.5)
    with pytest.raises(WorkerTimeout):
        worker.call(request)
    assert refusals(load(EXAMPLES / "healthy.xml"), "openvino", worker.call) == []


def test_a_hang_lands_on_its_layer_unless_every_part_is_slow(worker, tmp_path):
    """The parts with the loop are not waited for here."""
    model = loaded(tmp_path, ENDLESS)

    def hanging_on(word):
        def call(request):
            if word in request.model.content:
                raise WorkerTimeout
            return worker.call(request)

        return call

    (finding,) = refusals(model, "openvino", hanging_on(b"Loop"))
    assert finding.layer == "endless" and "was stopped" in finding.message
    with pytest.raises(IrlensError, match="no one layer is the cause"):
        refusals(model, "openvino", hanging_on(b""))


@pytest.mark.parametrize("name", ["wrong-stride", "misspelt-type"])
def test_what_a_static_rule_has_said_is_not_said_again(worker, name):
    model = load(EXAMPLES / f"{name}.xml")
    assert len(refusals(model, "openvino", worker.call)) == 1
    assert refusals(model, "openvino", worker.call, ()) == run_rules(Context(model, Settings()))


@needs_shared
@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
def test_every_collected_refusal_is_placed(worker, backend):
    paths = [p for p in (SHARED / "refused" / backend).iterdir() if p.suffix in (".xml", ".onnx")]
    assert paths
    for path in paths:
        (finding,) = refusals(load(path), backend, worker.call)
        assert (finding.layer is None) == path.name.startswith("ir-"), path

"""ONNX's own operator tests, read as they are: all are valid, so any error is a false one."""

import onnx
import pytest

from irlens.analyzers import check
from irlens.model import load
from irlens.model.core.tensor import shapes_conflict
from irlens.model.problems import IrlensError
from irlens.runtime import simulate
from support.formats.onnx_cases import collect_cases, mismatch
from support.formats.onnx_models import run_plainly, saved

pytestmark = pytest.mark.slow

FAULTS = ["structure", "weights", "shape", "type", "head"]


@pytest.fixture(scope="module")
def cases():
    """An expanded case spells another one out in dozens of the operators tested anyway."""
    return [case for case in collect_cases() if "expanded" not in case.name]


def variant(case, first_input):
    """All inputs but the first become constants, so that shapes can be inferred from them."""
    model = onnx.load_from_string(case.model)
    graph = model.graph
    for value in graph.input[1:]:
        graph.initializer.append(onnx.numpy_helper.from_array(case.inputs[value.name], value.name))
    del graph.input[1:]
    for tensor in (value.type.tensor_type for value in graph.input):
        for axis, dim in enumerate(tensor.shape.dim if first_input == "symbolic" else ()):
            dim.dim_param = f"size{axis}"
        if first_input == "unranked":
            tensor.ClearField("shape")
    for value in graph.output:
        value.type.tensor_type.ClearField("shape")
    return model


@pytest.mark.parametrize("first_input", ["static", "symbolic", "unranked"])
def test_no_false_error_and_no_wrong_shape(first_input, cases, tmp_path):
    wrong = []
    for case in cases:
        model = load(saved(variant(case, first_input), tmp_path))
        # The constants that `variant` makes do hold the sizes that it leaves open.
        findings = check(model, select=FAULTS, ignore=["size-baked"])
        wrong += [(case.name, finding.message) for finding in findings]
        for (at, port), array in zip(model.graph.outputs, case.expected, strict=True):
            if shapes_conflict((info := model.graph.lowered[at].outputs[port]).shape, array.shape):
                wrong.append((case.name, f"{info}, not {array.shape}"))
    assert len(cases) > 1000
    assert wrong == []


def passes_plainly(case):
    try:
        return mismatch(case, run_plainly(case.model, case.inputs)) is None
    except Exception:  # ONNX Runtime's exceptions share no narrower base.
        return False


def test_what_onnx_runtime_gets_right_in_one_session_is_right_node_by_node(cases, tmp_path):
    path, failures = tmp_path / "case.onnx", {}
    for case in cases:
        path.write_bytes(case.model)
        try:
            failure = mismatch(case, simulate(load(path), case.inputs).outputs)
        except IrlensError as error:
            failure = str(error)
        if failure and passes_plainly(case):
            failures[case.name] = failure
    assert failures == {}

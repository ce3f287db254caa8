"""ONNX's operator tests, converted to IR by OpenVINO and run by the simulator."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from irlens.model import load
from irlens.model.core.tensor import shapes_conflict
from irlens.model.problems import IrlensError
from irlens.runtime.inputs.prepare import InputOptions, prepare_inputs
from irlens.runtime.run.session import RunSession
from support.formats.onnx_cases import (
    collect_cases,
    convert,
    mismatch,
    run_on_openvino,
    select_inputs,
)
from support.oracles.isolated import Failed, Isolated

pytestmark = pytest.mark.slow

MIN_PASS_RATE = 0.99


class Verdict(NamedTuple):
    failure: str | None
    wrong_shapes: list[str]
    counts: bool = True
    """False where OpenVINO fails too, mostly because the IR is not what ONNX meant."""


def judge(case, path):
    """Runs a case in f32, as OpenVINO is made to, and checks each layer's inferred shapes.

    They must fit the computed ones, and be static wherever OpenVINO's are.
    """
    wrong_shapes = []

    def check(computed, progress):
        layer = computed.layer
        for value, port, array in zip(
            layer.lowered.results, layer.source.outputs, computed.outputs
        ):
            is_vague = value.info.static_shape is None and port.declared.static_shape
            if is_vague or shapes_conflict(value.info.shape, array.shape):
                wrong_shapes.append(f"{layer.label}: {value.info}, not {array.shape}")

    model = load(path)
    arrays = select_inputs(case.inputs, [model.tensor_names(layer, 0) for layer in model.inputs])
    given = {layer.name: array for layer, array in zip(model.inputs, arrays)}
    try:
        simulation = RunSession(model, "f32", on_layer=check)
        simulation.execute(prepare_inputs(model, InputOptions(), given))
    except IrlensError as error:
        return Verdict(str(error), wrong_shapes)
    return Verdict(mismatch(case, simulation.run.outputs), wrong_shapes)


def passes_on_openvino(openvino, case, path):
    try:
        return mismatch(case, openvino.call(run_on_openvino, path, case.inputs)) is None
    except Failed:
        return False


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """By name, for each case that converts."""
    folder = tmp_path_factory.mktemp("onnx")
    with Isolated() as openvino, ThreadPoolExecutor(1) as background:

        def converted(case):
            path = folder / f"{case.name}.xml"
            try:
                openvino.call(convert, case.model, path)
            except Failed:
                return None
            return case, path

        judged = [
            (case, path, judge(case, path))
            for case, path in filter(None, background.map(converted, collect_cases()))
        ]
        # Compiling is slow, so OpenVINO is asked only about what the simulator gets wrong.
        return {
            case.name: verdict._replace(
                counts=not verdict.failure or passes_on_openvino(openvino, case, path)
            )
            for case, path, verdict in judged
        }


def test_values_are_those_that_onnx_expects(verdicts):
    counted = {name: verdict for name, verdict in verdicts.items() if verdict.counts}
    failures = {name: verdict.failure for name, verdict in counted.items() if verdict.failure}
    print(f"{len(verdicts)} cases convert, {len(counted)} count, {len(failures)} of those fail")
    assert len(counted) > 1500
    assert len(failures) <= (1 - MIN_PASS_RATE) * len(counted), failures


def test_inferred_shapes_are_the_computed_ones(verdicts):
    assert {name: v.wrong_shapes for name, v in verdicts.items() if v.wrong_shapes} == {}

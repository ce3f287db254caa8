"""ONNX's operator tests, converted to IR by OpenVINO and run by the simulator."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from irlens.model import load
from irlens.model.core.tensor import shapes_conflict
from irlens.model.problems import IrlensError
from irlens.runtime.inputs.prepare import prepare_inputs
from irlens.runtime.options import RunOptions
from irlens.runtime.run.session import RunSession
from support.formats.onnx_cases import (
    Case,
    collect_cases,
    convert,
    mismatch,
    run_on_openvino,
    select_inputs,
)
from support.oracles.isolated import Failed, Isolated
from support.oracles.openvino import CORE

pytestmark = pytest.mark.slow


def names(prefix, endings):
    return {f"test_{prefix}{ending}" for ending in endings.split()}


# OpenVINO misses ONNX's values in these too, and the simulator must give OpenVINO's.
UNLIKE_ONNX = {
    *names("attention_4d_with_past_and_present_qk_matmul_bias_", "3d_mask_causal 4d_mask_causal"),
    *names("attention_", "local_window 3d_local_window bidirectional_window"),
    *names("attention_local_window_", "rank1_boolean_mask with_past gqa_rank4_mask"),
    *names("attention_local_window_ext_cache_", "rank2_mask rank3_head_mask rank4_batch_mask"),
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    *names("cast_FLOAT_to_", "FLOAT8E4M3FN FLOAT8E5M2"),
    *names("cast_FLOAT16_to_", "FLOAT8E4M3FN FLOAT8E5M2"),
    *names("cast_e8m0_", "FLOAT_to_FLOAT8E8M0 FLOAT16_to_FLOAT8E8M0"),
    *names("castlike_FLOAT_to_", "FLOAT8E4M3FN FLOAT8E5M2"),
    *names("castlike_FLOAT_to_", "FLOAT8E4M3FN_expanded FLOAT8E5M2_expanded"),
    *names("castlike_FLOAT16_to_", "FLOAT8E4M3FN FLOAT8E5M2"),
    *names("castlike_FLOAT16_to_", "FLOAT8E4M3FN_expanded FLOAT8E5M2_expanded"),
    *names("dft_", "axis rfft irfft rfft_opset19 irfft_opset19"),
    "test_dynamicquantizelinear",
    *names("dynamicquantizelinear_", "expanded zero_input"),
    "test_hammingwindow",
    *names("hammingwindow_", "symmetric alpha_beta"),
    "test_lstm_with_peepholes",
    "test_maxpool_2d_ceil_output_size_reduce_by_one",
    "test_mvn_epsilon",
    "test_nonmaxsuppression_iou_threshold_boundary",
    "test_quantizelinear_uint16",
    *names("resize_downsample_scales_", "cubic_A_n0p5_exclude_outside"),
    *names("resize_downsample_scales_", "linear_antialias cubic_antialias"),
    *names("resize_downsample_sizes_", "linear_antialias cubic_antialias"),
    *names("resize_downsample_sizes_", "nearest_not_larger nearest_not_smaller"),
    *names("resize_upsample_scales_", "cubic_A_n0p5_exclude_outside"),
    *names("resize_upsample_sizes_", "nearest_not_larger nearest_not_smaller"),
    "test_roialign_mode_max",
    "test_spacetodepth_crd_mode_example",
}
# No values are right: the IR has a RandomUniform without a seed.
RANDOM = names("bernoulli_", "double_expanded seed_expanded")
# No values are right: the IR divides by 2 to the power of the shift, which is 0 in its type.
DIVIDING_BY_ZERO = {
    *names("bitshift_right_int8_", "shift_ge_width negative_shift"),
    *names("bitshift_right_int32_", "shift_ge_width negative_shift"),
}


class Verdict(NamedTuple):
    case: Case
    path: Path
    outputs: list[np.ndarray]
    failure: str | None
    wrong_shapes: list[str]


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
        simulation = RunSession(model, RunOptions(precision="f32"), on_layer=check)
        simulation.execute(prepare_inputs(model, RunOptions(), given))
    except IrlensError as error:
        return Verdict(case, path, [], str(error), wrong_shapes)
    outputs = simulation.run.outputs
    return Verdict(case, path, outputs, mismatch(case, outputs), wrong_shapes)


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

        cases = filter(None, background.map(converted, collect_cases()))
        return {case.name: judge(case, path) for case, path in cases}


def test_values_are_those_that_onnx_expects(verdicts):
    excepted = UNLIKE_ONNX | RANDOM | DIVIDING_BY_ZERO
    judged = {name: verdict for name, verdict in verdicts.items() if name not in excepted}
    print(f"{len(verdicts)} cases convert, and {len(judged)} must give the values of ONNX")
    assert len(judged) > 1700
    failures = {name: verdict.failure for name, verdict in judged.items() if verdict.failure}
    assert failures == {}


def test_where_openvino_is_unlike_onnx_the_values_are_those_of_openvino(verdicts):
    wrong = {}
    with Isolated() as openvino:
        for name in sorted(UNLIKE_ONNX):
            case, path, outputs, *_ = verdicts[name]
            expected = openvino.call(run_on_openvino, path, case.inputs)
            assert mismatch(case, expected), f"OpenVINO passes {name}, so it is no exception"
            # The zeros of a transform are what rounding leaves of values in the hundreds.
            atol = 1e-3 if name == "test_dft_axis" else case.atol
            if failure := mismatch(case._replace(expected=expected, atol=atol), outputs):
                wrong[name] = failure
    assert wrong == {}


def test_the_other_exceptions_have_no_right_values(verdicts):
    def nodes(name):
        return {op.get_type_name(): op for op in CORE.read_model(verdicts[name].path).get_ops()}

    for name in RANDOM:
        attributes = nodes(name)["RandomUniform"].get_attributes()
        assert attributes["global_seed"] == attributes["op_seed"] == 0
    for name in DIVIDING_BY_ZERO:
        assert nodes(name)["Divide"].input_value(1).get_node().get_type_name() == "Power"
        _, shifts = verdicts[name].case.inputs.values()
        assert ((shifts < 0) | (shifts >= 8 * shifts.itemsize)).all()
    assert all(verdicts[name].outputs for name in RANDOM | DIVIDING_BY_ZERO)


def test_inferred_shapes_are_the_computed_ones(verdicts):
    assert {name: v.wrong_shapes for name, v in verdicts.items() if v.wrong_shapes} == {}

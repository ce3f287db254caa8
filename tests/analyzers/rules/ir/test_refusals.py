"""Each fault is blamed on its layer, is an error only if OpenVINO refuses it, and can be fixed."""

import re

import numpy as np
import openvino as ov
import pytest
from openvino import opset16 as ops
from openvino import opset17

from irlens.analyzers import check
from irlens.model import load
from irlens.model.files.saving import save_copy
from irlens.model.formats.ir.modern.layouts import layout_ranks
from irlens.runtime import simulate
from support.fixing import fix_model
from support.networks.bodies import branch
from support.networks.decoders import cached_attention
from support.networks.examples import blamed, example, findings
from support.networks.small_irs import accumulator
from support.oracles.isolated import Failed, Isolated
from support.oracles.nodes import node
from support.oracles.openvino import CORE, random, refusal, run_openvino, save_ir
from support.shared import SHARED, needs_shared

RELU, CONV2, SCORES = 'name="conv1/relu"', 'name="conv2"', 'name="scores"'
PRECISE = '<attribute name="precise" version="0"/>'


@pytest.fixture(scope="module")
def engine():
    with Isolated() as child:
        yield child


def faults(path, **options):
    found = blamed(path, ignore=["batch", "stale-dims"], **options)
    return [each for each in found if each[1] in ("error", "warning")]


def assert_verdict(engine, path, expected):
    assert faults(path) == expected
    is_error = any(severity == "error" for _, severity, _ in expected)
    assert (engine.call(refusal, path) is not None) == is_error


def fixed(path, rule):
    fix_model(path, out := path.with_name("fixed.xml"), select=[rule], unsafe=True)
    assert faults(out) == []
    return out


def changed(path, *changes):
    text = path.read_text()
    for old, new in changes:
        text, count = re.subn(old, new, text, flags=re.S)
        assert count
    path.write_text(text)
    return path


def on_relu(entries):
    return RELU, "<input>", f"<rt_info>{entries}</rt_info><input>"


def layout(text):
    entry = f'<attribute name="layout" version="0" layout="{text}"/>'
    return "</port>", f"<rt_info>{entry}</rt_info></port>"


def version(text):
    return RELU, '"opset1"', f'"{text}"'


FIXABLE = [
    *(
        (version(v), "wrong-opset", "error", "conv1/relu")
        for v in ("opest1", "opset01", "", "extension", "opset17", "opset18")
    ),
    ((SCORES, '"opset8"', '"Opset8"'), "wrong-opset", "error", "scores"),
    ((SCORES, "axis=", "axsi="), "misspelt-attribute", "warning", "scores"),
    (('name="conv1"', "dilations=", "dilation="), "misspelt-attribute", "warning", "conv1"),
    (on_relu(PRECISE * 2), "invalid-rt-info", "error", "conv1/relu"),
    (
        on_relu('<attribute name="fused_names" version="0" value="a"/>' * 2),
        "invalid-rt-info",
        "error",
        "conv1/relu",
    ),
    (
        on_relu('<attribute name="DisableConstantFolding" version="0"/>'),
        "invalid-rt-info",
        "error",
        "conv1/relu",
    ),
    (('shape="1,3,16,16"', 'shape="..."'), "cpu-open-rank", "error", "image"),
]


@pytest.mark.parametrize(("change", "rule", "severity", "layer"), FIXABLE)
def test_the_fix_restores_the_model(tmp_path, engine, change, rule, severity, layer):
    image = [random(1, 3, 16, 16)]
    wanted = run_openvino(example("healthy", tmp_path), image)
    path = example("healthy", tmp_path, change)
    assert_verdict(engine, path, [(rule, severity, layer)])
    np.testing.assert_array_equal(run_openvino(fixed(path, rule), image), wanted)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (layout("[N,C,H"), [("invalid-rt-info", "error", "image")]),
        (layout("NHW"), [("invalid-rt-info", "error", "image")]),
        (layout("N...W"), []),
        (
            on_relu('<attribute name="fused_names" version="0" value="a,,b"/>'),
            [("invalid-rt-info", "error", "conv1/relu")],
        ),
        (on_relu(PRECISE.replace('"0"', '"1"') * 2), []),
        ((SCORES, 'axis="1"', 'axis="1x"'), [("misread-attribute", "warning", "scores")]),
        ((SCORES, 'axis="1"', 'axis=""'), [("invalid-attribute", "error", "scores")]),
        ((SCORES, 'axis="1"', 'axis="1" origin="torch"'), []),
        ((RELU, "ReLU", "Frobnicate"), [("unknown-type", "error", "conv1/relu")]),
    ],
)
def test_a_typo_gets_the_verdict_of_the_engine(tmp_path, engine, change, expected):
    assert_verdict(engine, example("healthy", tmp_path, change), expected)


def test_a_misspelt_stride_explains_the_failure(tmp_path, engine):
    path = example("healthy", tmp_path, (CONV2, "strides=", "stride="))
    expected = [("shape-mismatch", "error", "conv2"), ("misspelt-attribute", "warning", "conv2")]
    assert_verdict(engine, path, expected)
    assert engine.call(refusal, fixed(path, "misspelt-attribute")) is None


def test_a_misspelt_result_is_a_lost_output(tmp_path):
    path = example("healthy", tmp_path, ('type="Result"', 'type="result"'))
    assert [each[:2] for each in faults(path)] == [("lost-output", "warning")]
    assert len(CORE.read_model(path).outputs) == 0
    assert len(CORE.read_model(fixed(path, "lost-output")).outputs) == 1


def test_v10_has_no_rt_info(tmp_path, engine):
    path = example("healthy", tmp_path, on_relu(PRECISE * 2), ('version="11"', 'version="10"'))
    assert_verdict(engine, path, [("invalid-rt-info", "warning", "conv1/relu")])


def test_an_extension_may_use_a_standard_name(tmp_path):
    own = (RELU, 'type="ReLU" version="opset1"', 'type="Identity" version="extension"')
    other = (SCORES, 'type="SoftMax" version="opset8"', 'type="Tokenize" version="extension"')
    assert faults(example("healthy", tmp_path, own)) == [("wrong-opset", "warning", "conv1/relu")]
    assert faults(example("healthy", tmp_path, own, other)) == []


@pytest.mark.parametrize(
    "text",
    ["NCHW", "[batch,?,C]", "N...C", "[...,C]", "[N,C,]", "[N,,...]", "??", "**SCALAR**", "", " ",
     "[]", "NB", "[N,batch]", "[N,,C]", "[N,C", "N..C", "N...C...", "[N...]", "[_]", "N C"],
)  # fmt: skip
def test_layouts_are_parsed_as_by_openvino(text):
    try:
        parsed = str(ov.Layout(text))
    except RuntimeError:
        with pytest.raises(ValueError, match=r"\w"):
            layout_ranks(text)
    else:
        names = parsed[1:-1].split(",") if parsed.startswith("[") else []
        assert layout_ranks(text) == (len(names) - names.count("..."), "..." in names)


@pytest.mark.parametrize(
    ("build", "old", "new"),
    [
        (lambda x: ops.concat([x, x], 1), 'axis="1"', ""),
        (lambda x: ops.clamp(x, -1, 0.5), 'max="0.5"', ""),
        (lambda x: ops.clamp(x, -1, 0.5), 'max="0.5"', 'max="0,5"'),
        (lambda x: ops.reduce_sum(x, [1], True), '"true"', '"yes"'),
        (lambda x: ops.mvn(x, [1], True, 1e-5, "inside_sqrt"), 'normalize_variance="true"', ""),
        (lambda x: ops.one_hot(ops.convert(ops.abs(x), "i32"), 3, 1.0, 0.0, 2), 'axis="2"', ""),
    ],
)
def test_a_misread_attribute_means_what_openvino_takes(tmp_path, build, old, new):
    path = changed(save_ir(build, x := random(2, 4), folder=tmp_path), (old, new))
    assert [rule for rule, _, _ in faults(path)] == ["misread-attribute"]
    found = simulate(load(path), {"x0": x}).outputs
    np.testing.assert_allclose(found, run_openvino(path, [x]), atol=1e-5)


READ_3, WRITE_3 = (
    (f'{kind}" version="opset6', f'{kind}" version="opset3') for kind in ("ReadValue", "Assign")
)
NO_INITIAL = '(type="ReadValue".*?)<input>.*?</input>', r"\1"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([], []),
        ([READ_3, WRITE_3], []),
        ([WRITE_3], [("unpaired-state", "error", "write")]),
        (
            [('<layer [^>]*"Assign".*?</layer>', ""), ('<edge [^>]*to-layer="4"[^>]*>', "")],
            [("unpaired-state", "warning", "read")],
        ),
        ([('"1,4" element', '"3,4" element')], [("state-mismatch", "error", "write")]),
        ([('variable_shape="1,4"', "")], [("cpu-open-rank", "error", "read")]),
        ([NO_INITIAL, ('<edge [^>]*to-layer="2"[^>]*>', "")], []),
        (
            [NO_INITIAL, ('<edge [^>]*to-layer="2"[^>]*>', ""), ('e_shape="1,4"', 'e_shape="?,4"')],
            [("uninitialized-state", "warning", "read")],
        ),
    ],
)
def test_state(tmp_path, engine, changes, expected):
    assert_verdict(engine, changed(accumulator(tmp_path), *changes), expected)


def test_an_assign_gets_its_variable_back(tmp_path, engine):
    path = changed(accumulator(tmp_path), ('variable_id="total" />', 'variable_id="totl" />'))
    assert_verdict(engine, path, [("unpaired-state", "error", "write")])
    assert engine.call(refusal, fixed(path, "unpaired-state")) is None


def test_a_cache_gets_an_initial_value(tmp_path, engine):
    path, inputs = cached_attention(tmp_path), [random(1, 2, 3, 32), np.int32([0])]
    wanted = run_openvino(path, inputs)
    reads = re.findall(r'<layer id="(\d+)"[^>]*"ReadValue"', path.read_text())
    changed(path, NO_INITIAL, (f'<edge [^>]*to-layer="({"|".join(reads)})"[^>]*>', ""))
    assert [each[:2] for each in faults(path)] == [("uninitialized-state", "warning")] * 2
    # Verifying would run the original, which crashes the CPU plugin.
    model = load(path)
    edits = [e for f in check(model, select=["uninitialized-state"]) for e in f.offered_fix.edits()]
    save_copy(model.edited(edits), out := tmp_path / "fixed.xml")
    assert faults(out) == []
    found = engine.call(run_openvino, out, inputs)
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def two_ranks(x, sizes):
    is_set = ops.greater(ops.reduce_sum(x, [0, 1, 2]), np.float32(0))
    return branch(is_set, x, ops.relu, lambda each: ops.unsqueeze(each, 0), [1, -1, 4])


@pytest.mark.parametrize(
    ("build", "is_refused"),
    [
        (lambda x, sizes: node("Squeeze", 1, x), True),
        (lambda x, sizes: node("Squeeze", 15, x, np.array([1]), allow_axis_skip=True), True),
        (lambda x, sizes: node("Squeeze", 1, x, np.array([1])), False),
        (lambda x, sizes: ops.reshape(x, sizes, False), True),
        (lambda x, sizes: ops.reshape(x, ops.shape_of(x), False), False),
        (lambda x, sizes: ops.broadcast(np.float32(1), sizes), True),
        (lambda x, sizes: ops.tile(x, sizes), True),
        (lambda x, sizes: ops.unsqueeze(x, sizes), True),
        (lambda x, sizes: ops.reduce_sum(x, sizes), True),
        (lambda x, sizes: ops.reduce_sum(x, sizes, keep_dims=True), False),
        (two_ranks, True),
    ],
)
def test_an_open_rank_is_blamed_where_it_starts(tmp_path, engine, build, is_refused):
    def model(*inputs):
        built = build(*inputs)
        built = built if isinstance(built, ov.Node) else built.get_node()
        built.friendly_name = "culprit"
        return ops.relu(built)

    arrays = random(1, 3, 4), np.int64([1])
    path = save_ir(model, *arrays, folder=tmp_path, shapes=[[1, -1, 4], [-1]])
    assert_verdict(engine, path, [("cpu-open-rank", "error", "culprit")] if is_refused else [])
    assert faults(path, device="gpu", select=["cpu-open-rank"]) == []


def test_a_squeeze_gets_its_axes(tmp_path):
    x = random(1, 3, 4)
    path = save_ir(lambda x: node("Squeeze", 1, x), x, folder=tmp_path, shapes=[[1, -1, 4]])
    np.testing.assert_array_equal(run_openvino(fixed(path, "cpu-open-rank"), [x]), [x[0]])


def test_a_pool_gets_the_dilations_without_which_the_cpu_crashes(tmp_path, engine):
    def pool(x):
        return ops.avg_pool(x, [2, 2], [0, 0], [0, 0], [2, 2], True, name="pool")

    model = load(path := save_ir(pool, random(1, 2, 4, 4), folder=tmp_path))
    with pytest.raises(Failed, match="crashed"):
        engine.call(refusal, path)
    (finding,) = check(model, select=["cpu-unsupported-op"])
    save_copy(model.edited(finding.offered_fix.edits()), out := tmp_path / "fixed.xml")
    assert_verdict(engine, out, [])


@pytest.mark.parametrize(
    ("build", "change", "expected"),
    [
        (ops.relu, ('"f32"', '"dynamic"'), ("cpu-open-type", "error")),
        (lambda x: ops.cum_sum(x, 1, name="y"), ('"i64"', '"u8"'), ("type-mismatch", "error")),
        (
            lambda x: ops.slice(x, [0], [1], [1], name="y"),
            ('shape="1"', 'shape=""'),
            ("shape-mismatch", "error"),
        ),
    ],
)
def test_what_only_openvino_asks_of_inputs(tmp_path, engine, build, change, expected):
    path = changed(save_ir(build, random(2, 4), folder=tmp_path), change)
    assert expected in [each[:2] for each in faults(path)]
    assert engine.call(refusal, path) is not None


def test_the_cpu_lacks_some_of_opset17(tmp_path, engine):
    path = save_ir(lambda x: opset17.rgb_to_nv12(x, name="y"), random(1, 2, 2, 3), folder=tmp_path)
    assert_verdict(engine, path, [("cpu-unsupported-op", "error", "y")])


@pytest.mark.parametrize(
    ("build", "rule", "last_without", "first"),
    [
        (opset17.erfinv, "opset-too-new", "2026.1", "2026.2"),
        (opset17.histc, "opset-too-new", "2026.4", "2026.5"),
        (
            lambda x: ops.convert(ops.convert(x, ov.Type.f8e4m3), "f32"),
            "type-too-new",
            "2023.3",
            "2024.0",
        ),
    ],
)
def test_releases(tmp_path, build, rule, last_without, first):
    path = save_ir(build, random(4), folder=tmp_path)
    assert [
        finding.rule for finding in findings(path, release=last_without, select=["version"])
    ] == [rule]
    assert faults(path, release=first) == []


@needs_shared
@pytest.mark.parametrize(
    ("name", "culprits"),
    [
        ("refused/openvino/erfinv17-then-bad-add", {"x"}),
        ("refused/openvino/relu-version-opest1", {"relu"}),
        ("refused/openvino/relu-version-opset17", {"relu"}),
        ("refused/openvino/rt-bad-layout", {"x"}),
        ("refused/openvino/rt-twice", {"relu"}),
        ("refused/openvino/shape-rank", {"x"}),
        ("refused/openvino/state-orphan-assign", {"Assign_309446"}),
        ("refused/release-2023.0/type-f8e4m3", {"Constant_265532"}),
        ("refused/release-2023.0/type-nf4", {"Constant_232622"}),
        ("reported/dynamic-rank/model", {"drop_ones"}),
        ("reported/dynamic-rank/healthy", set()),
        ("reported/state-no-initial/model", {"key_cache/read", "value_cache/read"}),
        ("reported/state-no-initial/healthy", set()),
    ],
)
def test_shared_cases(name, culprits):
    found = faults(SHARED / f"{name}.xml", release="2023.0" if "release" in name else None)
    assert {layer for _, _, layer in found} == culprits
    assert all(severity == "error" for _, severity, _ in found) or "state-no" in name

"""What is taken for the same tensor, and what is measured of a pair."""

import re

import numpy as np
import pytest

from irlens.model import IrlensError, load
from irlens.runtime.compare import sides
from irlens.runtime.compare.experiment import aligned_tensors
from irlens.runtime.compare.messages import CompareRequest
from irlens.runtime.compare.verdict.marks import check_output
from irlens.runtime.measures import measure
from irlens.runtime.worker.protocol import ModelSource
from support.formats.onnx_models import random, run_plainly
from support.networks.conversions import (
    IMAGE,
    WEIGHTS,
    blame,
    compared,
    setup_of,
    write_ir,
    write_onnx,
)

OTHER_SLOPE = ("alpha=0.1", "alpha=0.3")


def anonymous(path):
    """Takes every name out of an IR: a layer is called after its id."""
    text = re.sub(r' (output_)?names="[^"]*"', "", path.read_text())
    named = dict(re.findall(r'<layer id="(\d+)" name="([^"]*)"', text))
    path.write_text(re.sub(r'<layer id="(\d+)" name="[^"]*"', r'<layer id="\1" name="n\1"', text))
    return {name: f"n{number}" for number, name in named.items()}


def evidence(result):
    return {pair.reference.name: (pair.candidate.name, pair.evidence) for pair in result.pairs}


def test_equal_values_pair_what_has_no_name_even_past_a_fault(source, image, tmp_path):
    model = write_ir(tmp_path / "model.xml", w1=WEIGHTS["w1"][:, ::-1].copy())
    names = anonymous(model)
    result = compared(source, model, image)
    assert blame(result) == [(names["stem/WithoutBiases"], "channel-order")]
    assert evidence(result)["smooth"] == (names["smooth"], "equal values")
    assert names["down/WithoutBiases"] in result.unpaired_candidate


@pytest.mark.parametrize("port", ["out_port_id", "output_port_id"])
@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_the_mapping_file_pairs_what_differs(port, mark, end, source, image, tmp_path):
    model = write_ir(tmp_path / "model.xml", ("Tanh(dense)", "Sin(dense)"))
    name = anonymous(model)["bent"]
    entry = f'<map><framework name="bent" {port}="bent"/><IR name="{name}" {port}="1"/></map>'
    text = end.join([f'{mark}<?xml version="1.0" ?>', "<mapping>", entry, "</mapping>"])
    model.with_suffix(".mapping").write_bytes(text.encode())
    result = compared(source, model, image)
    assert (evidence(result)["bent"], blame(result)) == ((name, "mapping"), [(name, None)])
    assert result.notes == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<mapping>\n<map>\n</mapping>", "in line 2, <map> is still open"),
        ("", "expected an element"),
        ("<net><layers/></net>", "expected <map> elements in <net>"),
        ('<mapping><map><IR name="bent"/></map></mapping>', "1 could not be used"),
        ('<mapping><map><framework name="a"/><IR name="b"/></map></mapping>', "names no layer"),
    ],
)
def test_a_mapping_file_that_cannot_be_used_is_mentioned(text, words, source, image, tmp_path):
    model = write_ir(tmp_path / "model.xml")
    model.with_suffix(".mapping").write_text(text)
    (note,) = compared(source, model, image).notes
    assert "model.mapping" in note and words in note


def test_fused_names_pair_with_the_last_of_them(source, image, tmp_path):
    model = write_ir(tmp_path / "model.xml", ("Tanh(dense)", "Sin(dense)"))
    name = anonymous(model)["bent"]
    entry = '<rt_info><attribute name="fused_names" version="0" value="bent, dense"/></rt_info>'
    model.write_text(re.sub(f'(name="{name}"[^>]*>)', rf"\1{entry}", model.read_text()))
    assert evidence(compared(source, model, image))["bent"] == (name, "fused names")


def test_unrelated_models_are_refused_although_names_overlap_in_part(source, image, tmp_path):
    text = """
    net (float[1,3,12,12] image) => (float[1,6] scores_2) {
        stem_2 = Sin(image)
        rows_2 = Flatten(stem_2)
        scores_2 = MatMul(rows_2, big)
    }
    """
    other = write_onnx(tmp_path / "other.onnx", text=text, big=random(432, 6))
    with pytest.raises(IrlensError, match="share no tensor"):
        compared(source, other, image)


def test_inputs_that_do_not_fit_are_refused(source, tmp_path):
    larger = write_onnx(tmp_path / "larger.onnx", ("float[1,3,12,12]", "float[1,3,16,16]"))
    with pytest.raises(IrlensError, match=r"do not fit.*\[1,3,12,12\], found \[1,3,16,16\]"):
        compared(source, larger)
    two = write_onnx(tmp_path / "two.onnx", ("image)", "image, float[1] extra)"))
    with pytest.raises(IrlensError, match="do not fit"):
        compared(source, two)


def test_the_reference_gets_the_input_in_its_own_layout_and_size(source, tmp_path):
    last = write_onnx(
        tmp_path / "last.onnx",
        ("float[1,3,12,12] image", "float[N,H,W,3] image"),
        ("centred = Sub(image", "first = Transpose<perm=[0,3,1,2]>(image) centred = Sub(first"),
    )
    result = compared(source, last)
    assert blame(result) == []
    assert result.pairs[0].candidate.statistics.shape == (1, 12, 12, 3)


def test_a_folder_shows_the_input_that_diverges(source, tmp_path):
    (folder := tmp_path / "inputs").mkdir()
    np.save(folder / "a.npy", IMAGE.clip(0, 200))
    np.save(folder / "b.npy", IMAGE)
    capped = ("centred = Sub(image", "capped = Min(image, cap) centred = Sub(capped")
    model = write_onnx(tmp_path / "model.onnx", capped, cap=np.float32(200))
    result = compared(source, model, folder)
    assert result.divergences
    assert "b.npy" in result.notes[-1]


def test_aligned_tensors_are_each_sides_own(source, image, tmp_path):
    model = write_onnx(tmp_path / "model.onnx", OTHER_SLOPE)
    request = CompareRequest(setup_of(source, model, image), ModelSource.of(load(model)))
    arrays = aligned_tensors(request, "scores", 0, lambda *progress: None)
    for array, path in zip(arrays, (source, model), strict=True):
        np.testing.assert_allclose(array, run_plainly(path, {"image": IMAGE})[0], atol=1e-5)


def test_tensors_past_the_budget_leave_memory(monkeypatch):
    monkeypatch.setattr(sides, "_MAX_BYTES_IN_MEMORY", 0)
    side, array = sides.Side("large"), random(600, 500).T
    side.keep((0, 0), array)
    assert isinstance(side.tensors[0, 0].base, np.memmap)
    np.testing.assert_array_equal(side.tensors[0, 0], array)


def test_metrics_and_marks_by_hand():
    expected, actual = np.float32([3, 0, -4, 0]), np.float32([3, 0.1, -4, 0])
    metrics = measure(expected, actual)
    assert (metrics.max_difference, metrics.mean_difference) == pytest.approx((0.1, 0.025))
    assert (metrics.relative_l2, metrics.cosine) == pytest.approx((0.02, 5 / 25.01**0.5))
    check = check_output(expected, actual)
    assert [mark.value for mark in check.marks] == pytest.approx([2.5, 0.625, 25, 1.25])
    assert [mark.passed for mark in check.marks] == [False, True, False, False]
    assert [index for index, _ in check.candidate_top] == [0, 1, 3, 2]
    actual[1] = np.nan
    assert not any(mark.passed for mark in check_output(expected, actual).marks)
    assert measure(expected, actual).mismatched == 1

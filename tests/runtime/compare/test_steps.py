"""Comparing decoders over steps, judged by loops over the real engines."""

from itertools import count

import numpy as np
import onnx
import pytest

from irlens.model import IrlensError
from irlens.runtime.backends.openvino import runner as openvino_runner
from irlens.runtime.backends.openvino.runner import OpenVinoRunner
from support.command import irlens, irlens_json
from support.networks.conversions import blame, compared
from support.networks.language import PROMPT, WORDS, decode, save_decoder
from support.oracles.openvino import EXACT

FORMS = ("onnx", "ir", "stateful", "uncached")


def over_steps(reference, candidate, **options):
    return compared(reference, candidate, **{"prompts": [PROMPT], "steps": 6} | options)


def first_difference(one, other):
    return next((at for at, (a, b) in enumerate(zip(one, other)) if a != b), None)


@pytest.mark.parametrize("candidate", FORMS)
@pytest.mark.parametrize("reference", ["onnx", "stateful", "uncached"])
def test_every_form_agrees_with_every_other(reference, candidate, tmp_path):
    sides = save_decoder(tmp_path, reference, "source"), save_decoder(tmp_path, candidate)
    result = over_steps(*sides)
    assert (result.verdict, result.steps.first_differing_token) == ("agree", None)
    assert result.steps.candidate.tokens == decode(sides[0], 6)[0]
    assert compared(*sides).verdict == "agree"


def test_tokens_and_kl_are_those_of_the_engines(tmp_path):
    source = save_decoder(tmp_path, "onnx", "source")
    model = save_decoder(tmp_path, "stateful", fault="store_values1")
    (tokens, expected), own = decode(source, 6), decode(model, 6)[0]
    choices, actual = decode(model, 6, forced=tokens)
    answer = irlens_json("compare", source, model, "--prompt", PROMPT, "--steps", 6, status=1)
    assert answer["first_differing_token"] == first_difference(tokens, own) > 1
    assert answer["generated"]["candidate"]["tokens"] == own
    assert answer["generated"]["reference"]["text"] == " ".join(WORDS[token] for token in tokens)
    weights = [np.exp(np.float64(each)) for each in (expected, actual)]
    chances = [each / each.sum(1, keepdims=True) for each in weights]
    kl = (chances[0] * np.log(chances[0] / chances[1])).sum(1)
    assert [each["kl"] for each in answer["steps"]] == pytest.approx(kl, abs=1e-3)
    assert [each["top1"] for each in answer["steps"]] == list(np.equal(tokens, choices))
    assert answer["first_divergence"] == {"layer": "present.1.value", "cause": "cache"}
    assert answer["step"] == 2


@pytest.mark.parametrize("reference", ["onnx", "uncached"])
@pytest.mark.parametrize("fault", ["offset", "positions", "join_keys1", "store_keys0"])
@pytest.mark.parametrize("options", [{}, {"prompts": [], "steps": 1}])
def test_a_broken_cache_is_blamed_even_without_a_flag(reference, fault, options, tmp_path):
    sides = save_decoder(tmp_path, reference, "source"), save_decoder(tmp_path, "ir", fault=fault)
    names = {"store_keys0": "present.0.key"}
    assert blame(over_steps(*sides, **options))[0][0] == names.get(fault, fault)


def test_a_reference_shows_which_length_is_wrong(tmp_path):
    source = save_decoder(tmp_path, "onnx", "source")
    result = over_steps(source, save_decoder(tmp_path, "stateful", fault="steps"))
    assert blame(result) == [("query_places", "length")]
    assert "gives 0, where the reference has 6" in result.divergences[0].message


def test_a_fault_that_starts_at_a_late_step_is_blamed_there(tmp_path):
    def change(weights):
        weights["place_table"][9] += 1.5 * np.sign(weights["place_table"][9])

    source = save_decoder(tmp_path, "onnx", "source")
    result = over_steps(source, save_decoder(tmp_path, "stateful", change=change))
    assert result.step == 5 and blame(result)[0][0] in ("places", "start")


@pytest.mark.parametrize("options", [{"precision": "f16"}, {"backend": "openvino"}])
def test_rounding_over_steps_is_no_fault(options, tmp_path):
    path = save_decoder(tmp_path, "stateful")
    assert over_steps(path, path, **options).verdict == "agree"


def test_a_decoder_alone_is_held_against_one_pass(tmp_path):
    healthy, faulty = (
        save_decoder(tmp_path, "stateful", str(f), fault=f) for f in (None, "offset")
    )
    assert "one pass" in over_steps(healthy, healthy).summary
    assert blame(over_steps(faulty, faulty)) == [("offset", "cache")]
    lines = (result := irlens("compare", faulty, "--prompt", PROMPT)).stdout.splitlines()
    assert result.returncode == 1 and "'offset'" in lines[0]
    assert irlens("compare", save_decoder(tmp_path, "uncached")).returncode == 2


def test_the_text_leads_with_the_verdict_and_fits_a_screen(tmp_path):
    source = save_decoder(tmp_path, "onnx", "source")
    model = save_decoder(tmp_path, "stateful", fault="join_keys1")
    command = ("compare", source, model, "--prompt", PROMPT, "--steps", 30)
    short, whole = (irlens(*command, *more).stdout for more in ([], ["--all"]))
    assert "at step 2" in short.splitlines()[0] and "Pixel Accuracy" not in short
    scores = decode(source, 2)[1][1]
    assert f'top 5 of the reference  " {WORDS[scores.argmax()]}": {scores.max():.4g}' in short
    assert len(short.splitlines()) < 70 < len(whole.splitlines())


def test_a_recording_has_no_steps(tmp_path):
    path = save_decoder(tmp_path, "onnx")
    np.savez(tmp_path / "r.npz", logits=np.zeros((1, 6, len(WORDS))))
    with pytest.raises(IrlensError, match="one step"):
        over_steps(tmp_path / "r.npz", path)


def test_quantizers_are_blamed_at_a_later_step(tmp_path):
    """One outlier stretches the grid of a table whose first rows, the prompt's, lie on it."""

    def change(weights):
        weights["place_table"][:6] = 8 * np.sign(weights["place_table"][:6])
        weights["place_table"][6:] *= 3
        weights["place_table"][-1] = 8 * 127

    source = save_decoder(tmp_path, "onnx", "source", change=change)
    model = onnx.load(source)
    (table,) = (each for each in model.graph.initializer if each.name == "place_table")
    codes = np.rint(onnx.numpy_helper.to_array(table) / 8).astype(np.int8)
    table.CopyFrom(onnx.numpy_helper.from_array(codes, "codes"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(8), "step"))
    widen = onnx.helper.make_node("DequantizeLinear", ["codes", "step"], ["place_table"], "widen")
    model.graph.node.insert(0, widen)
    onnx.save(model, path := tmp_path / "int8.onnx")
    result = over_steps(source, path)
    assert result.steps.steps[0].error < 1e-4 and result.step == 2
    assert blame(result) == [("places", "quantization")]
    assert [each.layer for each in result.quantization.quantizers] == ["places"]


@pytest.mark.parametrize(("error", "verdict"), [(0.01, "agree"), (1, "differ")])
def test_a_plugins_default_rounding_of_the_cache_is_excused_while_it_is_small(
    error, verdict, tmp_path, monkeypatch
):
    """Which plugins round, and how, depends on the processor, so this one is made to."""
    infer, read = OpenVinoRunner.infer, openvino_runner._in_compute_type

    def rounding(runner, view, inputs, outputs):
        def rounded(array):
            is_hit = array.shape == (1, 1, len(WORDS)) and runner._precision == "declared"
            return read(array + error * array.std() * np.sin(array) if is_hit else array)

        monkeypatch.setattr(openvino_runner, "_in_compute_type", rounded)
        return infer(runner, view, inputs, outputs)

    monkeypatch.setattr(OpenVinoRunner, "infer", rounding)
    monkeypatch.setattr(OpenVinoRunner, "settings", lambda runner: EXACT)
    path = save_decoder(tmp_path, "stateful")
    result = over_steps(path, path, backend="openvino")
    assert (result.verdict, "KV cache" in result.summary) == (verdict, verdict == "agree")


def test_a_step_that_is_wrong_only_once_is_no_pass(tmp_path, monkeypatch):
    infer, calls = OpenVinoRunner.infer, count()

    def flaky(runner, view, inputs, outputs):
        arrays = infer(runner, view, inputs, outputs)
        return [-array for array in arrays] if next(calls) == 3 else arrays

    monkeypatch.setattr(OpenVinoRunner, "infer", flaky)
    path = save_decoder(tmp_path, "stateful")
    result = over_steps(path, path, backend="openvino", precision="f32")
    assert result.verdict == "inconclusive" and "at step 3" in result.summary

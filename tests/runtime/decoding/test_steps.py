"""Greedy decoding gives the tokens that the real engines give in a loop written by hand."""

import numpy as np
import onnx
import pytest

from irlens.model import IrlensError, load
from irlens.runtime import simulate
from irlens.runtime.backends.simulator import kept_constants
from support.command import irlens, irlens_json
from support.formats.onnx_models import parse, saved
from support.networks.language import (
    PROMPT,
    WIDTH,
    WORDS,
    decode,
    findings_of,
    ids_of,
    onnx_decoder,
    ran,
    save_decoder,
    save_tokenizer,
)

FLOAT = onnx.TensorProto.FLOAT
RUNS = [
    *((form, backend) for form in ("stateful", "ir") for backend in ("simulator", "openvino")),
    *(("onnx", backend) for backend in ("onnxruntime", "simulator", "openvino")),
    ("uncached", "onnxruntime"),
]


@pytest.mark.parametrize(("form", "backend"), RUNS)
def test_tokens_and_logits_are_the_engines(form, backend, tmp_path):
    path = save_decoder(tmp_path, form)
    tokens, scores = decode(path, 6)
    assert len(set(tokens)) > 3
    run = simulate(load(path), prompt=PROMPT, steps=6, backend=backend, precision="f32")
    assert run.generated.tokens == tokens
    np.testing.assert_allclose(run.outputs[0][0, -1], scores[-1], atol=1e-3)


def test_a_model_too_large_to_keep_its_weights_gives_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(kept_constants, "MAX_KEPT_BYTES", 0)
    monkeypatch.setattr(kept_constants, "_SMALL_BYTES", 64)
    path = save_decoder(tmp_path, "stateful")
    assert simulate(load(path), prompt=PROMPT, steps=4).generated.tokens == decode(path, 4)[0]


def test_a_fixed_length_is_filled_until_it_is_full(tmp_path):
    model = load(save_decoder(tmp_path, "uncached", "fixed", length=9))
    expected = decode(save_decoder(tmp_path, "uncached"), 4)[0]
    assert simulate(model, prompt=PROMPT, steps=4).generated.tokens == expected
    with pytest.raises(IrlensError, match="at most --steps 4"):
        simulate(model, prompt=PROMPT, steps=5)


def test_a_model_that_takes_one_token_gets_the_prompt_piece_by_piece(tmp_path):
    model = load(save_decoder(tmp_path, "stateful", "single", length=1))
    expected = decode(save_decoder(tmp_path, "onnx"), 3)[0]
    assert simulate(model, prompt=PROMPT, steps=3).generated.tokens == expected


def test_positions_a_causal_mask_and_a_switch_are_filled_in_where_they_are_inputs(tmp_path):
    path, model = save_decoder(tmp_path, "onnx"), onnx_decoder()
    expected, graph = decode(path, 5)[0], model.graph
    value, node = onnx.helper.make_tensor_value_info, onnx.helper.make_node
    graph.input[1].CopyFrom(value("attention_mask", FLOAT, [1, 1, "new", "total"]))
    graph.input.append(value("position_ids", onnx.TensorProto.INT64, [1, "new"]))
    graph.input.append(value("use_cache_branch", onnx.TensorProto.BOOL, [1]))
    start = [
        node("Gather", ["table", "input_ids"], ["embedded"]),
        node("Shape", ["input_ids"], ["length"], start=1),
        node("Range", ["zero", "last", "one"], ["from_zero"]),
        node("Where", ["use_cache_branch", "position_ids", "from_zero"], ["positions"]),
        node("Gather", ["place_table", "positions"], ["places"]),
        node("Add", ["embedded", "places"], ["x0"]),
        node("Squeeze", ["attention_mask", "ones"], ["bias"]),
    ]
    start.insert(2, node("Squeeze", ["length"], ["last"]))
    blocks = list(graph.node)[[each.name for each in graph.node].index("norm0") :]
    del graph.node[:]
    graph.node.extend([*start, *blocks])
    onnx.save(model, path)
    assert ran(path, prompts=[PROMPT], steps=5).generated[0].tokens == expected
    assert findings_of(path, prompts=[PROMPT], steps=5) == []


def test_an_encoder_with_its_decoder_starts_from_the_configured_token(tmp_path):
    """Each token is the one before it plus the first of the encoder's."""
    text = """g (int64[1,n] input_ids, int64[1,m] decoder_input_ids) => (float[1,m,32] logits) {
        first = Gather<axis=1>(input_ids, zeros) steps = Gather(numbers, first)
        before = Gather(numbers, decoder_input_ids) next = Add(before, steps)
        logits = Gather(table, next) }"""
    weights = {"numbers": np.arange(32), "table": np.eye(32, dtype=np.float32)}
    path = saved(parse(text, zeros=np.array([0]), **weights), tmp_path)
    save_tokenizer(tmp_path, closes=True)
    (tmp_path / "config.json").write_text('{"decoder_start_token_id": 7}')
    assert simulate(load(path), prompt="a cat", steps=3).generated.tokens == [9, 11, 13]


def test_a_past_without_a_present_is_refused(tmp_path):
    path, model = save_decoder(tmp_path, "onnx"), onnx_decoder()
    del model.graph.output[1:]
    onnx.save(model, path)
    with pytest.raises(IrlensError, match="no output gives the next value of input 'past_key"):
        simulate(load(path), prompt=PROMPT, steps=2)


def test_ids_from_a_file_are_continued_without_a_tokenizer(tmp_path):
    path = save_decoder(tmp_path, "stateful")
    (tmp_path / "tokenizer.json").unlink()
    np.savez(tmp_path / "ids.npz", input_ids=[ids_of(PROMPT)])
    (generated,) = ran(path, files=[str(tmp_path / "ids.npz")], steps=4).generated
    assert (generated.tokens, generated.text) == (decode(path, 4)[0], None)


def test_statistics_are_of_the_chosen_step_and_of_all(tmp_path):
    path = save_decoder(tmp_path, "stateful")
    scores = decode(path, 4, "the")[1]
    layers = {each.name: each for each in ran(path, prompts=["the"], steps=4, step=2).layers}
    (shown,), (pooled,) = layers["logits"].outputs, layers["logits"].all_steps
    assert (shown.min, shown.max) == pytest.approx((scores[1].min(), scores[1].max()), rel=1e-4)
    assert (pooled.min, pooled.std) == pytest.approx((np.min(scores), np.std(scores)), rel=1e-4)
    assert layers["present.0.key"].outputs[0].shape == (1, 2, WIDTH)
    with pytest.raises(IrlensError, match="step 5 cannot be shown"):
        ran(path, prompts=["the"], steps=4, step=5)


def test_an_overflow_in_one_middle_step_is_found(tmp_path):
    def change(weights):
        weights["place_table"][7] = 40000
        weights["table"][:, 0] = 30000

    path = save_decoder(tmp_path, "stateful", change=change)
    assert ("overflow", "start") not in findings_of(
        path, prompts=[PROMPT], steps=2, precision="f16"
    )
    assert ("overflow", "start") in findings_of(path, prompts=[PROMPT], steps=5, precision="f16")


def test_a_nan_that_one_middle_step_gives_is_found(tmp_path):
    path, model = save_decoder(tmp_path, "onnx"), onnx_decoder()
    nodes = [
        onnx.helper.make_node("Sub", ["past_length", "seven"], ["gap"]),
        onnx.helper.make_node("Cast", ["gap"], ["real_gap"], to=onnx.TensorProto.FLOAT),
        onnx.helper.make_node("Div", ["real_gap", "real_gap"], ["share"], name="share"),
    ]
    model.graph.node.extend(nodes)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(7), "seven"))
    model.graph.output.append(onnx.helper.make_tensor_value_info("share", 1, []))
    onnx.save(model, path)
    assert findings_of(path, prompts=[PROMPT], steps=2) == []
    assert findings_of(path, prompts=[PROMPT], steps=5) == [("nan-origin", "share")]


def test_the_command_gives_the_text_of_each_prompt(tmp_path):
    path, prompts = save_decoder(tmp_path, "stateful"), [PROMPT, "a dog ran"]
    (file := tmp_path / "prompts.txt").write_text("\r\n".join([*prompts, "", ""]), "utf-8-sig")
    answer = irlens_json("run", path, "--prompt-file", file, "--steps", 3)
    expected = [decode(path, 3, prompt)[0] for prompt in prompts]
    assert [each["tokens"] for each in answer["generations"]] == expected
    text = " ".join(WORDS[token] for token in expected[0])
    assert answer["generated"] == {"prompt": PROMPT, "tokens": expected[0], "text": text}
    short, whole = (
        irlens("run", path, "--prompt", PROMPT, *more).stdout for more in ([], ["--all"])
    )
    assert short.startswith(f'"{PROMPT}" goes on: "{text.split()[0]}"')
    assert len(short.splitlines()) < 30 < len(answer["layers"]) < len(whole.splitlines())

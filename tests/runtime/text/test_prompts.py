import sys

import numpy as np
import pytest

from irlens.analyzers.config.loading import find_config
from irlens.model import IrlensError, load
from irlens.runtime import simulate
from irlens.runtime.inputs.prepare import input_sets, prepare_inputs
from irlens.runtime.options import RunOptions
from support.formats.onnx_models import parse, saved
from support.networks.examples import EXAMPLES
from support.networks.language import VOCABULARY, ids_of, save_decoder, save_tokenizer

ENCODER = """g (
    int64[1,{0}] input_ids, int64[1,{0}] attention_mask, int64[1,{0}] token_type_ids)
    => (float[1,{0},{1}] logits) {{
    words = Gather(table, input_ids) kinds = Gather(table, token_type_ids) both = Add(words, kinds)
    mask = Cast<to=1>(attention_mask)
    column = Unsqueeze(mask, last) logits = Mul(both, column) }}"""


def encoder(folder, length="n", words=VOCABULARY):
    table = np.eye(words, dtype=np.float32)
    return load(
        saved(parse(ENCODER.format(length, words), table=table, last=np.array([2])), folder)
    )


def fed(model, prompt, **options):
    values = prepare_inputs(model, RunOptions(prompts=[prompt], **options))
    return [values[layer.position].tolist() for layer in model.inputs]


def test_an_encoder_gets_special_tokens_and_is_padded_only_to_a_fixed_length(tmp_path):
    save_tokenizer(tmp_path, closes=True)
    ids = ids_of("[CLS] a cat [SEP]")
    assert fed(encoder(tmp_path), "a cat") == [[ids], [[1] * 4], [[0] * 4]]
    assert fed(encoder(tmp_path, 6), "a cat") == [[[*ids, 0, 0]], [[1] * 4 + [0] * 2], [[0] * 6]]
    with pytest.raises(IrlensError, match=r"has 4 tokens, but input 'input_ids' takes at most 3"):
        fed(encoder(tmp_path, 3), "a cat")
    # Its logits are over the vocabulary, but they fill in words and continue nothing.
    assert simulate(encoder(tmp_path), prompt="a cat").generated is None


def test_the_tokenizer_is_beside_the_model_or_above_its_export_or_named(tmp_path):
    for name in ("onnx", "other"):
        (tmp_path / name).mkdir()
    save_tokenizer(tmp_path)
    assert fed(encoder(tmp_path / "onnx"), "cat")[0] == [ids_of("cat")]
    model = encoder(tmp_path / "other")
    with pytest.raises(IrlensError, match=r"there is no tokenizer\.json beside .*--tokenizer"):
        fed(model, "cat")
    for named in (tmp_path, tmp_path / "tokenizer.json"):
        assert fed(model, "cat", tokenizer=str(named))[0] == [ids_of("cat")]


def test_what_cannot_be_tokenized_is_refused_in_words(tmp_path, monkeypatch):
    save_tokenizer(tmp_path)
    (broken := tmp_path / "broken.json").write_text("{}")
    for model, prompt, options, words in (
        (encoder(tmp_path), " ", {}, "has no tokens"),
        (encoder(tmp_path), "cat", {"tokenizer": str(broken)}, "expected a tokenizer.json"),
        (encoder(tmp_path), "cat", {"tokenizer": "absent"}, "cannot read the tokenizer absent"),
        (encoder(tmp_path, words=5), "cat", {}, "gives the token 6, but input 'input_ids' has"),
        (load(EXAMPLES / "healthy.xml"), "cat", {}, "needs an input that takes token ids"),
    ):
        with pytest.raises(IrlensError, match=words):
            fed(model, prompt, **options)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(IrlensError, match=r"pip install 'irlens\[text\]'"):
        fed(encoder(tmp_path), "cat", tokenizer=str(broken))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_has_one_prompt_on_each_line(encoding, newline, tmp_path):
    (file := tmp_path / "p.txt").write_bytes(
        newline.join(["größer", "", "a b ", ""]).encode(encoding)
    )
    sets = input_sets(RunOptions(prompt_file=str(file)))
    assert [each.prompts for each in sets] == [["größer"], ["a b "]]


@pytest.mark.parametrize(
    ("contents", "words"), [(b" \n", "found none"), (b"gr\xf6\xdfer", "UTF-8")]
)
def test_a_file_without_prompts_is_refused(contents, words, tmp_path):
    (file := tmp_path / "p.txt").write_bytes(contents)
    with pytest.raises(IrlensError, match=words):
        input_sets(RunOptions(prompt_file=str(file)))


def test_a_flag_takes_the_place_of_the_inputs_in_the_settings(tmp_path):
    path = save_decoder(tmp_path, "onnx")
    (tmp_path / "p.txt").write_text("a cat")
    (tmp_path / "irlens.toml").write_text('prompt-file = "p.txt"')
    config = find_config(path)
    assert input_sets(config.options)[0].prompts == ["a cat"]
    assert [o.prompts for o in input_sets(config.overridden({"prompt": "the"}).options)] == [
        ["the"]
    ]
    assert not config.overridden({"input": "x.npz"}).options.has_prompts

"""SmolLM2 against OpenVINO. On request: `IRLENS_EXPORTS` names a folder of exported models.

Its `smollm/` has optimum-intel's `openvino_model.xml`, NNCF's `int4.xml` and the tokenizer.
"""

import os
from pathlib import Path

import numpy as np
import pytest
import tokenizers

from support.command import irlens, irlens_json
from support.oracles.openvino import CORE, EXACT

FOLDER = Path(os.environ.get("IRLENS_EXPORTS", "none"), "smollm")
MODEL, INT4, PROMPT = FOLDER / "openvino_model.xml", FOLDER / "int4.xml", "Once upon a time"
FLAGS = ("--prompt", PROMPT, "--steps", 16)

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="IRLENS_EXPORTS has no smollm")


def decode(path):
    settings = EXACT | {"KV_CACHE_PRECISION": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    request = CORE.compile_model(path, "CPU", settings).create_infer_request()
    text = new = tokenizers.Tokenizer.from_file(str(FOLDER / "tokenizer.json")).encode(PROMPT).ids
    for _ in range(16):
        positions = np.arange(len(text) - len(new), len(text))[None]
        fed = [np.array([new]), np.ones((1, len(text)), np.int64), positions, np.zeros(1, np.int32)]
        new = [int(request.infer(fed)[0][0, -1].argmax())]
        text = text + new
    return text[-16:]


def test_the_tokens_are_openvinos():
    answer = irlens_json("run", MODEL, *FLAGS)
    assert (answer["generated"]["tokens"], answer["findings"]) == (decode(MODEL), [])


def test_the_int4_copy_gets_its_first_differing_token_in_a_screen():
    index = next(at for at, (a, b) in enumerate(zip(decode(MODEL), decode(INT4))) if a != b)
    text = irlens("compare", MODEL, INT4, *FLAGS).stdout
    assert f"The first token that differs is that of step {index + 1}:" in text
    assert len(text.splitlines()) < 100

"""No question about a text fails, wherever it is broken."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

from irlens.model import Model
from irlens.model.core.weights import Weights
from irlens.model.formats.loading import read_document
from irlens.model.problems import IrlensError
from irlens.model.text import Span
from support.asking import LEGACY, LOOP
from support.formats.tf_text import classifier


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.xml", LOOP), ("a.xml", LEGACY), ("a.pbtxt", classifier())],
    ids=["modern", "legacy", "tensorflow"],
)
def test_every_answer_lies_in_the_text(name, text):
    chance = random.Random(7)
    for _ in range(120):
        at = chance.randrange(len(text))
        typed = chance.choice(
            ["", "", '"', "<", ">", " ", "}", "<!--", '<edge to-layer="', "<layer i"]
        )
        broken = text[:at] + typed + text[at + chance.choice([0, 1, 9, 60, len(text)]) :]
        if (document := read_document(broken, Path(name))) is None:
            continue
        navigator = document.format.navigator(Model(None, document, Weights()))
        whole = Span(0, len(broken))
        spans = [*navigator.blocks(is_detailed=True), *navigator.blocks(is_detailed=False)]
        spans += [mention.span for mention in navigator.numbered_in(whole)]
        for layer in navigator.model.layers():
            spans += [navigator.extent(layer), navigator.name_span(layer)]
            spans += navigator.mentions(layer)
        assert all(navigator.shape_anchor(each) <= whole.end for each in navigator.layers_in(whole))
        for offset in (0, at, at + len(typed), whole.end, *chance.choices(range(whole.end), k=8)):
            asked = (navigator.mention_at, navigator.connection_at, navigator.attribute_at)
            spans += [found.span for ask in (*asked, navigator.complete) if (found := ask(offset))]
            with suppress(IrlensError):
                spans += [Span(*edit[:2]) for edit in navigator.rename(offset, "77")]
        assert all(0 <= start <= end <= whole.end for start, end in spans), broken

"""The findings after an edit are those of a fresh reading, whatever was resumed."""

import random
import re

import pytest

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.engine.check import run_rules
from irlens.analyzers.engine.context import Context
from irlens.model import Model, load
from irlens.model.edit.text_changes import spanning_edit
from irlens.model.formats.loading import read_document
from support.networks.small_irs import SMALL_IRS

LAYER = re.compile(r"<layer .*?</layer>", re.DOTALL)


@pytest.mark.parametrize("build", SMALL_IRS[:5])
def test_layers_that_come_and_go(build, tmp_path):
    model, pick = load(path := build(tmp_path)), random.Random(0)
    context, healthy = Context(model, Settings()), model.document.text.content
    run_rules(context)
    for turn in range(60):
        text = model.document.text.content
        layers = list(LAYER.finditer(text))
        chosen, other = pick.choice(layers), pick.choice(layers)
        new = re.sub(r'id="\d+"', f'id="{900 + turn}"', other[0], count=1)
        replacement = pick.choice(["", new + chosen[0], new + new.replace('"9', '"8', 1)])
        edited = text[: chosen.start()] + replacement + text[chosen.end() :]
        edited = healthy if text != healthy and pick.random() < 0.7 else edited
        model = Model(
            path, model.document.edited(spanning_edit(text, edited)), model.weights, model
        )
        context = Context(model, Settings(), context)
        fresh = Context(Model(path, read_document(edited, path), model.weights), Settings())
        assert run_rules(context) == run_rules(fresh)

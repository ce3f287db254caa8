"""One random typo in a public IR gets a finding on that very layer, and few others.

IRLENS_TYPOS=SEED,COUNT makes COUNT typos of each kind in every model, the largest too.
"""

import math
import os
import random
from collections import Counter

import pytest

from irlens.model import load
from irlens.model.core.model import Model
from irlens.model.core.weights import Weights
from support.shared import SHARED, needs_shared
from support.typos import KINDS, Trials

pytestmark = [needs_shared, pytest.mark.slow]

BROKEN = ("lprnet-malformed", "csrnet-int8-bad-edges", "csrnet-wrong-dims", "execution-graph")
MIN_SHARE = 0.99
SEED, COUNT = map(int, os.environ.get("IRLENS_TYPOS", "0,3").split(","))
MAX_BYTES = math.inf if "IRLENS_TYPOS" in os.environ else 250_000


def healthy_models():
    """Each IR as it is, and once more without its .bin if it has one."""
    for path in sorted(SHARED.glob("models/v*/*/*.xml")):
        if path.parent.name not in BROKEN and path.stat().st_size <= MAX_BYTES:
            model = load(path)
            yield model
            if model.weights.state == "present":
                yield Model(path, model.document, Weights(model.weights.path))


def test_a_typo_is_blamed_on_its_layer():
    made, missed = Counter(), Counter()
    for model in healthy_models():
        folder = "/".join(model.path.parts[-3:-1])
        trials = Trials(model, random.Random(f"{SEED} {folder} {model.weights.state}"))
        for outcome in filter(None, map(trials.attempt, [*KINDS] * COUNT)):
            made[outcome.kind] += 1
            if not outcome.is_right:
                missed[outcome.kind] += 1
                print(outcome.description, [finding.rule for finding in outcome.findings])
    for kind in KINDS:
        print(f"{kind}: {made[kind] - missed[kind]} of {made[kind]}")
    assert min(made[kind] for kind in KINDS) >= 20 * min(COUNT, 3)
    assert missed.total() <= (1 - MIN_SHARE) * made.total()

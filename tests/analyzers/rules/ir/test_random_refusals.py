"""`check` gives an error for just those randomly spoiled IRs that OpenVINO's CPU refuses.

IRLENS_REFUSALS=SEED,COUNT makes up to COUNT typos of each kind in every model.
"""

import os
import random
from collections import Counter

from irlens.model import load
from support.networks.small_irs import SMALL_IRS
from support.oracles.isolated import Failed, Isolated
from support.oracles.openvino import refusal
from support.typos import KINDS, MODERN_KINDS, Trials

MIN_SHARE = 0.99
SEED, COUNT = map(int, os.environ.get("IRLENS_REFUSALS", "0,2").split(","))


def spoiled(folder):
    for build in SMALL_IRS:
        (own := folder / build.__name__).mkdir()
        trials = Trials(load(path := build(own)), random.Random(f"{SEED} {build.__name__}"))
        for outcome in filter(None, map(trials.attempt, [*KINDS, *MODERN_KINDS] * COUNT)):
            path.write_text(outcome.text)
            yield path, outcome


def test_check_agrees_with_openvino(tmp_path):
    verdicts, kinds = Counter(), set()
    with Isolated(patience=30) as engine:
        for path, outcome in spoiled(tmp_path):
            try:
                reason = engine.call(refusal, path)
            except Failed as failure:
                reason = str(failure)
            errors = [finding for finding in outcome.findings if finding.severity == "error"]
            assert "internal-error" not in [finding.rule for finding in errors], errors
            verdicts[bool(reason), bool(errors)] += 1
            kinds.add(outcome.kind)
            if bool(reason) != bool(errors):
                print(outcome.description, reason or errors[0].message)
    missed, false = verdicts[True, False], verdicts[False, True]
    print(f"{verdicts.total()} files: {missed} refusals missed, {false} false errors")
    assert kinds == {*KINDS, *MODERN_KINDS}
    assert min(verdicts[True, True], verdicts[False, False]) > verdicts.total() / 5
    assert missed + false <= (1 - MIN_SHARE) * verdicts.total()

"""`check` foretells whether ONNX Runtime loads and runs a model that was spoiled at random.

`IRLENS_SEEDS=5000` tries more, and `IRLENS_FIRST_SEED` others. With `-s` the figures are shown.
"""

import os
from random import Random

import onnx
import pytest

from irlens.analyzers import check
from irlens.model import load
from support.formats.onnx_cases import collect_cases
from support.formats.onnx_spoiling import networks, run_as_declared, spoiled
from support.oracles.isolated import Failed, Isolated

FIRST = int(os.environ.get("IRLENS_FIRST_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("IRLENS_SEEDS", "400")))
MAX_BYTES = 50_000


def is_foretold(path):
    """A missing kernel is a warning, since only the CPU is known to lack it."""
    findings = check(load(path))
    assert [each.message for each in findings if each.rule == "internal-error"] == []
    return any(each.severity == "error" or each.rule == "missing-kernel" for each in findings)


def is_refused(engine, path, inputs):
    try:
        engine.call(run_as_declared, path, inputs)
    except Failed:
        return True
    return False


def assert_agreement(models, folder):
    """`models` pairs each model with its inputs. One that is refused unspoiled is left out."""
    missed, false, refused = [], [], 0
    with Isolated() as engine:
        for seed in SEEDS:
            rng = Random(seed)
            while True:
                model, inputs = rng.choice(models)
                onnx.save(model, healthy := folder / "healthy.onnx")
                if not is_refused(engine, healthy, inputs):
                    break
            path, change = spoiled(model, rng, folder)
            refused += (verdict := is_refused(engine, path, inputs))
            if is_foretold(path) != verdict:
                (missed if verdict else false).append((seed, model.graph.name, change))
    print(f"{len(SEEDS)} files, {refused} refused, {len(missed)} missed, {len(false)} false alarms")
    assert 0.5 < refused / len(SEEDS) < 0.9
    assert len(missed) + len(false) <= len(SEEDS) / 100, (missed, false)


@pytest.mark.parametrize("model", list(networks()), ids=lambda model: model.graph.name)
def test_the_unspoiled_networks_run_and_are_clean(model, tmp_path):
    onnx.save(model, path := tmp_path / "model.onnx")
    run_as_declared(path, {})
    assert not is_foretold(path)


def test_spoiled_networks(tmp_path):
    assert_agreement([(model, {}) for model in networks()], tmp_path)


@pytest.mark.slow
def test_spoiled_operator_tests(tmp_path):
    models = []
    for case in collect_cases():
        model = onnx.load_from_string(case.model)
        graph, model.ir_version = model.graph, max(model.ir_version, 4)
        # What decides a shape is a constant, as in an exported model.
        for name in (value.name for value in graph.input[1:]):
            graph.initializer.append(onnx.numpy_helper.from_array(case.inputs[name], name))
        del graph.input[1:]
        if "expanded" not in case.name and model.ByteSize() <= MAX_BYTES:
            models.append((model, {value.name: case.inputs[value.name] for value in graph.input}))
    assert_agreement(models, tmp_path)

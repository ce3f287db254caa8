"""A run that reuses the last one gives what a fresh run gives."""

import os
import random as chance
from dataclasses import replace

import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.ops.math.linear import MatMul
from irlens.runtime.options import RunOptions
from irlens.runtime.run import cache
from irlens.runtime.run.job import run
from irlens.runtime.worker.protocol import ModelSource, RunRequest
from support.networks.bodies import ARRAYS, iterator
from support.oracles.openvino import random, save_ir

BLOCKS = 6


def network(x, h):
    """Shared weights, a loop, two outputs of one layer and a long skip."""
    shared, y = ops.constant(random(3, 3)), x
    for block in range(BLOCKS):
        weights = shared if block % 2 else random(3, 3, seed=block + 1)
        y = ops.abs(ops.matmul(y, weights, False, False), name=f"block{block}") - x
        if block == 2:
            y = ops.add(*iterator(y, h))
    return [ops.negative(ops.multiply(y, x), name="end"), ops.relu(h)]


class Session:
    def __init__(self, path):
        self.path, self.text, self.last = path, path.read_text(), cache.RunCache()
        self.settle()

    def settle(self):
        os.utime(self.path.with_suffix(".bin"), (0, 0))

    def retype(self, name, kind):
        start = self.text.index(' type="', self.text.index(f'name="{name}"')) + 7
        self.text = self.text[:start] + kind + self.text[self.text.index('"', start) :]

    def run(self, is_fresh=False, **options):
        request = RunRequest(ModelSource(str(self.path), self.text), RunOptions(**options))
        result = run(request, lambda *_: None, None if is_fresh else self.last)
        # As text, a NaN equals itself.
        return repr(replace(result, layers=[replace(each, seconds=0) for each in result.layers]))

    def check(self, **options):
        found = self.run(**options)
        assert found == self.run(is_fresh=True, **options)
        return found


@pytest.fixture
def session(tmp_path):
    return Session(save_ir(network, *ARRAYS, folder=tmp_path))


@pytest.fixture
def products(monkeypatch):
    calls, compute = [], MatMul.compute
    monkeypatch.setattr(MatMul, "compute", lambda *given: calls.append(1) or compute(*given))
    return calls


@pytest.mark.parametrize(("layer", "redone"), [("end", 0), ("block4", 1), ("block0", 5)])
def test_only_what_follows_an_edit_runs_again(session, products, layer, redone):
    first = session.run()
    products.clear()
    session.retype(layer, "Tanh")
    second = session.run()
    assert len(products) == redone
    assert first != second == session.run(is_fresh=True)


def test_tensors_past_the_budget_are_computed_again(session, products, monkeypatch):
    monkeypatch.setattr(cache, "MAX_KEPT_BYTES", 4 * ARRAYS[0].nbytes)
    session.run()
    products.clear()
    session.retype("block3", "Tanh")
    second = session.run()
    assert len(products) == BLOCKS
    assert second == session.run(is_fresh=True)


@pytest.mark.parametrize("is_replaced", [False, True])
def test_new_weights_of_the_same_size_and_date_are_noticed(session, is_replaced):
    first, weights = session.check(), session.path.with_suffix(".bin")
    changed = weights.read_bytes().replace(random(3, 3).tobytes(), random(3, 3, seed=9).tobytes())
    if is_replaced:
        weights.unlink()
    weights.write_bytes(changed)
    session.settle()
    assert session.check() != first


def test_a_new_input_under_the_same_name_is_noticed(session, tmp_path):
    def check(array):
        np.savez(tmp_path / "x.npz", x0=array, x1=ARRAYS[1])
        return session.check(files=[str(tmp_path / "x.npz")])

    assert check(ARRAYS[0]) != check(ARRAYS[0] + 1)


def test_a_moved_edge_is_noticed(session):
    first = session.check()
    head, tag, edges = session.text.rpartition("<edges>")
    target = session.text.partition('" name="end"')[0].rpartition('"')[2]
    source = session.text.partition('" name="block0"')[0].rpartition('"')[2]
    edge = next(line for line in edges.splitlines() if f'to-layer="{target}"' in line)
    moved = f'<edge from-layer="{source}" from-port="1" to-layer="{target}" to-port="0" />'
    session.text = head + tag + edges.replace(edge, moved)
    assert session.check() != first


def test_state_starts_afresh(tmp_path):
    def counter(x):
        total = ops.read_value(x, "total") + x
        return [ops.abs(total, name="end"), ops.assign(total, "total")]

    session = Session(save_ir(counter, ARRAYS[0], folder=tmp_path))
    first, later = session.check(), session.check(steps=3)
    assert first == session.check() != later
    session.retype("end", "Tanh")
    assert session.check() != first


@pytest.mark.parametrize("budget", [0, 600, 10**6])
def test_any_sequence_of_edits_and_options(session, monkeypatch, budget):
    monkeypatch.setattr(cache, "MAX_KEPT_BYTES", budget)
    pick = chance.Random(budget).choice
    options, outcomes = {}, []
    for _ in range(40):
        # Log makes NaN, and the misspelt type stops the run.
        kind = pick(["Abs", "Tanh", "Sin", "Negative"] * 4 + ["Log", "Log", "Abbs"])
        layer = pick(["end", *(f"block{block}" for block in range(BLOCKS))])
        session.retype(layer, kind)
        options |= pick(
            [{}] * 6
            + [{"seed": pick([0, 1])}]
            + [{"precision": pick(["declared", "f32", "f32", "f16"])}]
            + [{"outputs": pick([(), (), ["block3"]])}]
        )
        outcomes.append(session.check(**options))
        if kind == "Abbs":
            session.retype(layer, "Abs")
    assert any("Observation(" in each for each in outcomes)
    assert len(set(outcomes)) > 20

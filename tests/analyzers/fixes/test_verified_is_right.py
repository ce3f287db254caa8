"""Whatever `fix` calls verified is right on the real engine, with inputs that it has never seen."""

import os
from collections import Counter

import numpy as np
import openvino as ov
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

from irlens.cli.output.fix_report import exit_status
from support.fixing import fix_model, verdicts
from support.formats.onnx_models import run_plainly
from support.networks.chains import SHAPE, Chain
from support.oracles.openvino import CORE, EXACT

SEEDS = int(os.environ.get("IRLENS_SEEDS", "40"))
LENGTH = SHAPE[1]
# Each is what a branch does to `t`. The last two are right only for one sample.
BRANCHES = ("o = Neg(t)", "o = Tanh(t)", "k = ReduceMax(t) o = Sub(t, k)", "o = Softmax<axis=0>(t)")


class Trapped(Chain):
    """Besides faults that have a fix, it has some that only the right inputs can show."""

    def steps(self):
        harmless = [self.reshape, self.dense, self.same_shape, self.there_and_back]
        traps = [self.mask, self.switch, self.rare_branch, self.hidden_mixing]
        return [*super().steps(), *harmless * 2, *traps * 2]

    def node(self, op, *inputs, **attributes):
        """Adds a layer beside the chain. An input is a name or an array."""
        name = f"{op}{len(self.nodes)}"
        names = [
            each if isinstance(each, str) else f"{name}/{at}" for at, each in enumerate(inputs)
        ]
        self.constants += (
            numpy_helper.from_array(np.asarray(each), own)
            for each, own in zip(inputs, names)
            if not isinstance(each, str)
        )
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def same_shape(self):
        self.add("Reshape", list(self.shape))

    def there_and_back(self):
        order = self.random.permutation(len(self.shape))
        self.add("Transpose", perm=order.tolist())
        self.add("Transpose", perm=order.argsort().tolist())

    def mask(self):
        """Scales each sample by the length of its own mask, or of the first one's."""
        self.inputs["attention_mask"] = (TensorProto.INT64, (1, LENGTH))
        mask, places = "attention_mask", np.arange(LENGTH)
        way = self.pick(["own", "own", "folded", "computed"])
        if way == "folded":
            mask = self.node("GatherND", mask, np.stack([0 * places, places], 1)[None])
        elif way == "computed":
            rows = self.node("Add", self.node("Mul", mask, 0), places)
            mask = self.node("Gather", self.node("Reshape", mask, [-1]), rows)
        count = self.node("ReduceSum", self.node("Cast", mask, to=TensorProto.FLOAT), [1])
        scale = self.node("Reshape", count, [-1] + [1] * (len(self.shape) - 1))
        self.end = self.node("Mul", self.end, scale)

    def branch(self, condition):
        def body(side):
            text = self.pick(BRANCHES[: 4 if side == "else" else 2])
            graph = parser.parse_graph(f"{side} () => (float[] o) {{ {text} }}")
            own = {name: f"{side}{len(self.nodes)}{name}" for name in "ko"} | {"t": self.end}
            for node in graph.node:
                node.input[:], node.output[:] = map(own.get, node.input), map(own.get, node.output)
            graph.output[0].name = own["o"]
            return graph

        self.end = self.node("If", condition, then_branch=body("then"), else_branch=body("else"))

    def switch(self):
        self.inputs["flag"] = (TensorProto.BOOL, ())
        self.branch(self.pick(["flag", self.node("Not", "flag")]))

    def rare_branch(self):
        """No generated level is large enough for the other branch."""
        self.inputs["level"] = (TensorProto.FLOAT, ())
        self.branch(self.node("Less", "level", np.float32(5)))

    def hidden_mixing(self):
        """The batch analysis knows nothing of this operator's axes."""
        self.add("Hardmax", axis=self.axis())


def fresh_inputs(chain, random, rows, side):
    inputs = {
        "x": random.standard_normal((rows, *SHAPE[1:]), np.float32),
        "attention_mask": np.int64(np.arange(LENGTH) <= (side + np.arange(rows)[:, None]) % LENGTH),
        "flag": np.array(bool(side)),
        "level": np.array(10 * side, np.float32),
    }
    return {name: inputs[name] for name in chain.inputs}


def real_engine(path):
    if path.suffix == ".onnx":
        return lambda inputs: run_plainly(path, inputs)[0]
    compiled = CORE.compile_model(path, "CPU", EXACT)
    return lambda inputs: compiled(
        {port: inputs[name] for port in compiled.inputs for name in port.names & inputs.keys()}
    )[0]


def is_right(chain, original, fixed, rows, seed):
    single, batched, random = real_engine(original), real_engine(fixed), np.random.default_rng(seed)
    for side in (0, 1):
        inputs = fresh_inputs(chain, random, rows, side)
        parts = [
            single({name: a[row : row + 1] if a.ndim else a for name, a in inputs.items()})
            for row in range(rows)
        ]
        try:
            actual = batched(inputs)
        except Exception:
            return False
        joined = [np.stack(parts), *(np.concatenate(parts, a) for a in range(parts[0].ndim))]
        if not any(j.shape == actual.shape and np.allclose(j, actual, 1e-3, 1e-3) for j in joined):
            return False
    return True


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_what_is_verified_is_right(suffix, tmp_path):
    wrong, outcomes = [], Counter()
    for seed in range(SEEDS):
        chain = Trapped([seed, len(suffix)])
        (original := tmp_path / f"{seed}.onnx").write_bytes(chain.model(1))
        if suffix == ".xml":
            ov.save_model(
                CORE.read_model(original), original := original.with_suffix(suffix), False
            )
        batch, fixed = chain.pick([None, "dynamic", "dynamic", 2, 5]), tmp_path / f"{seed}f{suffix}"
        driver = fix_model(original, fixed, batch=batch, unsafe=chain.pick([False, False, True]))
        if driver.refusal or not driver.stages or "changed" in verdicts(driver):
            outcomes["refused" if driver.refusal else "other"] += 1
            continue
        is_verified = set(verdicts(driver)) == {"verified"}
        outcomes["verified" if is_verified else "other"] += 1
        if is_verified or exit_status(driver, [], strict=False) == 0:
            rows = {None: 1, "dynamic": 4}.get(batch, batch)
            wrong += [] if is_right(chain, original, fixed, rows, seed) else [seed]
    print(outcomes)
    assert wrong == []
    assert min(outcomes["verified"], outcomes["refused"]) >= SEEDS // 10, outcomes

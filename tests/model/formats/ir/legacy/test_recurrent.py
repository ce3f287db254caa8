import re

import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.model.formats.ir.export.upgrade import upgrade
from irlens.runtime import simulate
from support.formats.legacy_texts import assert_computes, const
from support.oracles.exports import faults, saved
from support.oracles.openvino import random, run_openvino, save_ir

X, H = random(2, 5, 3), random(2, 4)


@pytest.mark.parametrize(("direction", "axis"), [("Forward", 1), ("Backward", 0)])
@pytest.mark.parametrize("extra_inputs", ["none", "states", "lengths"])
@pytest.mark.parametrize(("family", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_sequences(family, gates, extra_inputs, direction, axis, tmp_path):
    weights, biases = random(4 * gates, 7), random(4 * gates)
    states = [H * (extra_inputs != "none")] * (2 if family == "LSTM" else 1)
    lengths = np.int32([5, 3 if extra_inputs == "lengths" else 5])
    fixed = [*(state[:, None] for state in states), lengths]
    fixed += [array[None] for array in (weights[:, :3], weights[:, 3:], biases)]
    sequence = getattr(ops, f"{family.lower()}_sequence")
    way = "forward" if direction == "Forward" else "reverse"
    path = save_ir(lambda x: sequence(x, *map(ops.constant, fixed), 4, way), X, folder=tmp_path)
    history, *final = (array[:, 0] for array in run_openvino(path, [X]))

    inputs = {"none": [], "states": states, "lengths": [*states, const(lengths)]}[extra_inputs]
    inputs = [X.swapaxes(1, axis), *inputs]
    expected = [history.swapaxes(1, axis), *final]
    data = f'hidden_size="4" direction="{direction}" axis="{axis}"'
    kind = f"{family}Sequence"
    assert_computes(tmp_path, kind, data, inputs, *expected, weights=weights, biases=biases)


def test_a_first_indicator_of_zero_starts_a_sequence(tmp_path):
    scores = np.eye(3, dtype=np.float32)[[0, 0, 2, 1, 0]][:, None]
    indicators = np.float32([[0], [1], [1], [1], [0]])
    expected = np.reshape([0, 1, -1, -1, -1], (1, 5, 1, 1))
    data = 'ctc_merge_repeated="1"'
    assert_computes(tmp_path, "CTCGreedyDecoder", data, [scores, indicators], expected)


def port(number, *dims):
    return f'<port id="{number}">{"".join(f"<dim>{dim}</dim>" for dim in dims)}</port>'


# From the last row to the first: state = state + row * row. One input feeds two ports.
SUM_OF_SQUARES = f"""<net name="n" version="6" precision="FP32"><layers>
<layer id="0" name="rows" type="Input"><output>{port(0, 2, 4)}</output></layer>
<layer id="1" name="first" type="Input"><output>{port(0, 1, 4)}</output></layer>
<layer id="2" name="sums" type="TensorIterator">
<input>{port(0, 2, 4)}{port(3, 1, 4)}</input><output>{port(5, 2, 4)}</output>
<port_map>
<input external_port_id="0" internal_layer_id="7" internal_port_id="0" axis="0" {{0}}/>
<input external_port_id="0" internal_layer_id="7" internal_port_id="1" axis="0" {{0}}/>
<input external_port_id="3" internal_layer_id="8" internal_port_id="1" axis="-1"/>
<output external_port_id="5" internal_layer_id="8" internal_port_id="2" axis="0" {{0}}/>
</port_map>
<back_edges><edge from-layer="8" from-port="2" to-layer="8" to-port="1"/></back_edges>
<body><layers>
<layer id="7" name="square" type="Eltwise"><data operation="mul"/>
<input>{port(0, 1, 4)}{port(1, 1, 4)}</input><output>{port(2, 1, 4)}</output></layer>
<layer id="8" name="add" type="Eltwise">
<input>{port(0, 1, 4)}{port(1, 1, 4)}</input><output>{port(2, 1, 4)}</output></layer>
</layers><edges><edge from-layer="7" from-port="2" to-layer="8" to-port="0"/></edges></body>
</layer></layers><edges>
<edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
<edge from-layer="1" from-port="0" to-layer="2" to-port="3"/>
</edges></net>""".format('start="-1" end="0" stride="-1"')


def load_text(text, folder):
    (folder / "model.xml").write_text(text)
    return load(folder / "model.xml")


def test_an_iterator_runs_and_is_upgraded(tmp_path):
    model, first = load_text(SUM_OF_SQUARES, tmp_path), random(1, 4)
    assert faults(model) == []
    assert [layer.name for layer in model.views[1].layers()][:2] == ["square", "add"]
    expected = [first + np.cumsum(H[::-1] ** 2, axis=0)[::-1]]
    np.testing.assert_allclose(simulate(model, {"rows": H, "first": first}).outputs, expected, 1e-5)
    upgraded = saved(upgrade(model), tmp_path)
    np.testing.assert_allclose(run_openvino(upgraded, [H, first]), expected, 1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('external_port_id="3"', 'external_port_id="1"', "one of the ports 0, 3 .* found 1"),
        ('to-layer="8" to-port="1"', 'to-layer="8" to-port="0"', "that no edge feeds"),
        ('internal_port_id="2"', 'internal_port_id="9"', "the id of an output port .* found 9"),
        ("<input external", "<other external", "port 0 of the body's layer 'square'"),
        ("<output external", "<other external", "an <output> in <port_map> for port 5"),
    ],
)
def test_a_bad_port_map_is_the_only_fault(old, new, message, tmp_path):
    (found,) = faults(load_text(SUM_OF_SQUARES.replace(old, new, 1), tmp_path))
    assert re.search(message, found)

"""Renews inputs.txt: `PYTHONPATH=tests python tests/model/formats/ir/measure_inputs.py`.

It takes the nodes that the tests of the ops build, gives each input every other element type, and
each input of one element the ranks 0 to 2, and asks OpenVINO to validate the node. Only what is
refused in every sample of an op is recorded.
"""

import re
import sys
import tempfile
from collections import defaultdict
from itertools import combinations

import numpy as np
import openvino as ov
import pytest
from openvino import opset16 as ops

from irlens.model.core.dtypes import ELEMENT_TYPES
from irlens.model.formats.ir.modern.inputs import TABLE
from support.oracles import openvino as oracle
from support.oracles.isolated import Failed, Isolated
from support.shared import PROJECT

MAX_SAMPLES = 6
SIBLINGS = {"f32": "f16", "f16": "f32", "i64": "i32", "i32": "i64", "u8": "i8"}
TYPES = [name for name in ELEMENT_TYPES if name != "string"]
RANKS = (0, 1, 2)
# Their inputs are as many as the user likes, or mean what a body makes of them.
FIXED_INPUTS = {"If": 1, "Loop": 2, "TensorIterator": 0, "Concat": 0, "Einsum": 0}
ABOUT_TYPES = re.compile("type|precision|integ|float|Element not supported", re.I)


def samples(folder):
    """For each op, the files and names of a few nodes that differ in attributes or input count."""
    found = defaultdict(dict)

    def keep(build, *arrays, shapes=None, tolerance=None):
        path = oracle.save_ir(build, *arrays, folder=tempfile.mkdtemp(dir=folder), shapes=shapes)
        for node in oracle.CORE.read_model(path).get_ops():
            op = node.get_type_name(), node.type_info.version_id.removeprefix("opset")
            words = (
                [] if op[0] in FIXED_INPUTS or not node.inputs() else node.get_attributes().values()
            )
            kind = len(node.inputs()), *(word for word in words if isinstance(word, str | bool))
            found[op].setdefault(kind, (path, node.friendly_name))

    oracle.assert_like_openvino = keep
    pytest.main(["-q", str(PROJECT / "tests/model/ops")])
    return {op: spread(kinds) for op, kinds in sorted(found.items())}


def spread(kinds):
    ordered = [kinds[kind] for kind in sorted(kinds, key=str)]
    return ordered[:: -(-len(ordered) // MAX_SAMPLES)] + ordered[-1:]


def complaint(node, changes):
    """What OpenVINO says to the node with `changes`, a function for each changed input."""
    sources = {index: node.input_value(index) for index in changes}
    try:
        for index, change in changes.items():
            node.input(index).replace_source_output(change(sources[index]).output(0))
        node.validate_and_infer_types()
    except RuntimeError as error:
        return str(error).rpartition("':\n")[2]
    finally:
        for index, source in sources.items():
            node.input(index).replace_source_output(source)
    return ""


def refuses_type(node, group, name):
    convert = dict.fromkeys(group, lambda source: ops.convert(source, getattr(ov.Type, name)))
    return bool(ABOUT_TYPES.search(complaint(node, convert)))


def refuses_rank(node, index, rank):
    target = np.ones(rank, np.int64)
    return bool(complaint(node, {index: lambda source: ops.reshape(source, target, False)}))


def measure(path, name):
    """For each input: the inputs that share its type, the types it takes, and the ranks."""
    model = oracle.CORE.read_model(path)
    node = next(node for node in model.get_ops() if node.friendly_name == name)
    inputs = node.inputs()[: FIXED_INPUTS.get(node.get_type_name())]
    types = [port.get_element_type().get_type_name() for port in inputs]
    rows = {}
    for index, port in enumerate(inputs):
        alike = [other for other, own in enumerate(types) if own == types[index] and other != index]
        groups = ({index, *more} for n in range(len(alike) + 1) for more in combinations(alike, n))
        sibling = SIBLINGS.get(types[index])
        group = next((g for g in groups if not sibling or not refuses_type(node, g, sibling)), None)
        if group is None:
            group, taken = {index}, set(TYPES)
        else:
            taken = {each for each in TYPES if not refuses_type(node, group, each)}
        shape = port.get_partial_shape()
        is_single = shape.is_static and np.prod(shape.to_shape()) == 1 and len(shape) in RANKS
        ranks = {r for r in RANKS if not is_single or not refuses_rank(node, index, r)}
        rows[index] = group, taken, ranks
    return rows


def lines(op, measured):
    for index in sorted({index for rows in measured for index in rows}):
        groups, taken, ranks = zip(*(rows[index] for rows in measured if index in rows))
        first, types = min(set.intersection(*groups)), set.union(*taken)
        # Only samples with a single element say anything about ranks.
        ranks = set().union(*(each for each in ranks if len(each) < len(RANKS))) or set(RANKS)
        facts = [f"like={first}"] if first < index else []
        if len(types) < len(TYPES):
            facts.append(f"types={','.join(each for each in TYPES if each in types)}")
        if len(ranks) < len(RANKS):
            facts.append(f"ranks={','.join(map(str, sorted(ranks)))}")
        if facts:
            yield " ".join([*op, str(index), *facts])


if __name__ == "__main__":
    table = [f"# Op, opset, input, and what OpenVINO {ov.__version__.split('-')[0]} asks of it."]
    with tempfile.TemporaryDirectory() as scratch, Isolated() as engine:
        TABLE.write_text("")
        for op, nodes in samples(scratch).items():
            try:
                table += lines(op, [engine.call(measure, *each) for each in nodes])
            except Failed as failure:
                print(*op, failure, file=sys.stderr)
    TABLE.write_text("\n".join(table) + "\n")

"""A file in which every layer is wrong is checked with work that grows as its size does."""

import sys

import pytest

from irlens.analyzers import check
from irlens.model import load


class Net:
    """IR v11 with an input [1,4], and a .bin of zeros."""

    def __init__(self, element_type="f32"):
        self.layers, self.edges = [], []
        self.x = self.add("Parameter", [], shape="1,4", element_type=element_type)

    def add(self, kind, sources, takes=(1, 4), gives=(1, 4), **attributes):
        number = len(self.layers)
        data = " ".join(f'{name}="{value}"' for name, value in attributes.items())
        inputs = "".join(port(index, takes) for index in range(len(sources)))
        outputs = port(9, gives) if gives else ""
        self.layers.append(
            f'<layer id="{number}" name="n{number}" type="{kind}" version="opset1"><data {data}/>'
            f"<input>{inputs}</input><output>{outputs}</output></layer>"
        )
        self.edges += (
            f'<edge from-layer="{source}" from-port="9" to-layer="{number}" to-port="{index}"/>'
            for index, source in enumerate(sources)
            if source is not None
        )
        return number

    def load(self, path):
        layers, edges = "".join(self.layers), "".join(self.edges)
        path.write_text(f'<net version="11"><layers>{layers}</layers><edges>{edges}</edges></net>')
        path.with_suffix(".bin").write_bytes(bytes(16))
        return load(path)


def port(number, dims):
    sizes = "".join(f"<dim>{size}</dim>" for size in dims)
    return f'<port id="{number}" precision="FP32">{sizes}</port>'


def lost_edge(net, last):
    return net.add("ReLU", [None], takes=(1, 9))


def outdated_user(net, last):
    net.add("ReLU", [net.x])
    return net.add("ReLU", [net.x], takes=(1, 5), gives=(1, 5))


def other_type(net, last):
    changed = net.add("ReLU", [last])
    net.add("Add", [changed, constant(net)])
    return changed


def squeezed_branch(net, last):
    squeezed = net.add("Squeeze", [net.x], gives=(4,))
    return squeezed if last == net.x else net.add("Add", [last, squeezed], (4,), (4,))


def fixed_token(net, last):
    return net.add("Concat", [net.x, constant(net)], gives=(1, 8), axis=1)


def constant(net):
    return net.add("Const", [], shape="1,4", element_type="f32", offset=0, size=16)


def lines_run(job):
    """Unlike a time, this count is the same on every machine."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        job()
    finally:
        sys.settrace(earlier)
    return count


def test_hundreds_of_warnings_do_not_add_up_to_an_error(tmp_path):
    net = Net()
    net.add("Result", [net.x], gives=None)
    for _ in range(510):
        net.add("Add", [net.x])
    found = check(net.load(tmp_path / "model.xml"))
    assert [finding.severity for finding in found] == ["warning"] * 501


@pytest.mark.parametrize(
    ("grow", "rule"),
    [
        (lost_edge, "missing-edge"),
        (outdated_user, "stale-dims"),
        (other_type, "type-mismatch"),
        (squeezed_branch, "batch-squeeze"),
        (fixed_token, "batch-fixed-constant"),
    ],
)
def test_four_times_the_faults_take_four_times_the_work(grow, rule, tmp_path):
    def work(count):
        net = Net("i32" if grow is other_type else "f32")
        last = net.x
        for _ in range(count):
            last = grow(net, last)
        model = net.load(tmp_path / "model.xml")
        assert rule in {finding.rule for finding in check(model)}
        return lines_run(lambda: check(model, select=[rule]))

    assert work(160) < 4.5 * work(40)

"""Shape arithmetic on open dims."""

import itertools

import pytest

from irlens.model.core.dims import OpenDim, bounds, substitute, symbol
from irlens.model.core.tensor import TensorInfo
from support.layers import infer, ints, tensor

N = symbol("N", 1)
OPERANDS = [N, 4 * N, 2 * N + 1, 3 - N, -1, 2, 5]


def floats(*values):
    return ints(*values)._replace(dtype="f32")


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        ("Add", [ints(N, 2), ints(1)], (N + 1, 3)),
        ("Subtract", [ints(N, 2), ints(N, 5)], (0, -3)),
        ("Multiply", [floats(4 * N, 3.0), floats(0.5)], (2 * N, 1.5)),
        ("Divide", [ints(12 * N, 7), ints(N, 2)], (12, 3)),
        ("Divide", [floats(12 * N, 7.0), floats(2.0)], (6 * N, 3.5)),
        ("FloorMod", [ints(4 * N + 1), ints(2)], (1,)),
        ("Maximum", [ints(N, 3), ints(1)], (N, 3)),
        ("Minimum", [ints(N), ints(1)], (1,)),
        ("Negative", [ints(N)], (-N,)),
        ("Abs", [ints(-N, -1)], (N, 1)),
        ("Floor", [floats(N, 1.5)], (N, 1)),
        ("Ceiling", [floats(N, 1.5)], (N, 2)),
        ("Greater", [ints(N, 0), ints(0)], (True, False)),
        ("ReduceProd", [ints(N, 3, 4), ints(0)], (12 * N,)),
        ("ReduceSum", [TensorInfo("i64", (2, 2), (N, 1, 2, N)), ints(0)], (N + 2, N + 1)),
        ("ConvertLike", [floats(N, 2.5), tensor(5, dtype="i32")], (N, 2)),
    ],
)
def test_stays_exact(name, inputs, expected):
    assert infer(name, *inputs).values == expected


def test_replacing_minus_one_keeps_the_batch():
    target = ints(N, -1, 8)
    is_open = infer("Equal", target, ints(-1))
    assert infer("Select", is_open, ints(1), target).values == (N, 1, 8)


def test_an_undecided_choice_leaves_the_other_elements_exact():
    is_large = infer("Greater", ints(N, 9), ints(4))
    assert infer("Select", is_large, ints(6), ints(2)).values == (OpenDim(2, 6), 6)


@pytest.mark.parametrize("make", [ints, floats])
@pytest.mark.parametrize(
    "name",
    [
        "Multiply",
        "Divide",
        "Mod",
        "FloorMod",
        "Maximum",
        "Minimum",
        "Equal",
        "NotEqual",
        "Less",
        "GreaterEqual",
    ],
)
def test_covers_what_each_batch_size_gives(name, make):
    def operand(dim):
        return make(float(dim) if make is floats and isinstance(dim, int) else dim)

    for a, b in itertools.product(OPERANDS, repeat=2):
        (claimed,) = infer(name, operand(a), operand(b)).values
        for size in (1, 2, 4, 7):
            (actual,) = infer(name, *(operand(substitute(d, "N", size)) for d in (a, b))).values
            low, high = bounds(substitute(claimed, "N", size))
            assert low <= actual <= high, (a, b, size)

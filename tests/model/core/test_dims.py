"""Symbolic arithmetic is checked against plain integers."""

import operator

from hypothesis import given, settings
from hypothesis import strategies as st

from irlens.model.core.dims import bounds, differ, maximum, minimum, substitute, symbol

OPERATIONS = [
    *((f, f) for f in (operator.add, operator.sub, operator.mul, operator.floordiv)),
    (minimum, min),
    (maximum, max),
]
N, T = symbol("N", 1), symbol("T", 2, 9)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.integers(1, 50), st.integers(2, 9), st.data())
def test_every_result_covers_the_true_number(n, t, data):
    known = [(N, n), (T, t), *((number, number) for number in (-3, 1, 2, 4))]
    for _ in range(4):
        (a, x), (b, y) = data.draw(st.sampled_from(known)), data.draw(st.sampled_from(known))
        symbolic, plain = data.draw(st.sampled_from(OPERATIONS))
        if y != 0:
            known.append((symbolic(a, b), plain(x, y)))
    for dim, number in known:
        low, high = bounds(substitute(substitute(dim, "N", n), "T", t))
        assert low <= number <= high


def test_polynomials_stay_exact():
    assert (784 * N * T) // (28 * T) == 28 * N
    assert (2 * N + 1) // 2 == N
    assert differ(N + 1, N)
    assert not differ(N, T)

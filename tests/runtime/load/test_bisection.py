"""The search for the shortest start of a model that fails."""

import pytest

from irlens.runtime.load.bisection import shortest_failing

ORDER = list(range(100, 140))


def search(outcome, guesses=()):
    tried = []

    def probe(part):
        tried.append(len(part))
        return outcome(len(part))

    return shortest_failing(ORDER, probe, guesses), tried


@pytest.mark.parametrize("guesses", [(), (105,), (139, 100)])
def test_every_length_is_found_whatever_is_guessed(guesses):
    for first in range(len(ORDER) + 1):
        found, tried = search(first.__le__, guesses)
        assert found == first
        assert len(tried) == len(set(tried)) <= 7 + 2 * len(guesses)


def test_a_right_guess_takes_two_probes():
    assert search(lambda length: length >= 24, [123]) == (24, [24, 23])


def test_a_failure_that_no_part_has_is_not_blamed_on_the_last_layer():
    assert search(lambda length: False)[0] is None
    assert search(lambda length: None)[0] is None


def test_another_failure_does_not_hide_where_this_one_starts():
    assert search(lambda length: None if 18 <= length <= 22 else length >= 10)[0] == 10

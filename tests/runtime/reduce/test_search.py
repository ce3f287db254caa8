"""The search for the fewest layers that still fail."""

from itertools import combinations

from irlens.runtime.reduce.search import fewest_failing


def search(needed):
    tried = []

    def fails(chosen):
        tried.append(list(chosen))
        return needed <= set(chosen)

    return fewest_failing(range(20), fails), tried


def test_exactly_the_needed_layers_are_left():
    for count in range(3):
        for others in combinations(range(1, 20), count):
            assert search({0, *others})[0] == [0, *others]


def test_one_faulty_layer_takes_one_trial():
    assert search({0})[1] == [[0]]

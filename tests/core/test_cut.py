import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lvqsvm import Cut, InputError


@pytest.mark.parametrize("others", ["other", "A"])
def test_given_thresholds_are_a_union_that_includes_the_threshold(others):
    X = np.array([[11.8, 0], [0, 10.5], [12, 11], [11.79, 10.49]])
    y = ["AGN", "AGN", "AGN", others]
    assert list(Cut([11.8, 10.5], positive="AGN").fit(X, y).predict(X)) == y
    single = Cut(10.5, features=1, positive="AGN").fit(X, y)
    assert list(single.predict(X)) == [others, "AGN", "AGN", others]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_learned_cut_is_the_best_by_brute_force(rng, sign):
    y = rng.random(150) < 0.3
    X = (rng.normal(size=(150, 3)) + sign * y[:, None] * [0.5, 2, 1]).round(1)
    best = max(np.mean((s * x >= t) == y) for x in X.T for s in (1, -1) for t in s * x)
    cut = Cut().fit(X, y)
    assert cut.score(X, y) == best
    assert (list(cut.features_), list(cut.directions_)) == ([1], [sign])


def test_a_learned_union_adds_only_cuts_that_help(rng):
    X = rng.normal(size=(500, 3))
    y = (X[:, 0] > 1) | (X[:, 2] < -1.2)
    cut = Cut(union=True).fit(X, y)
    assert_array_equal(cut.predict(X), y)
    assert list(cut.features_) == [0, 2]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"thresholds": [1]}, "each of 2"),
        ({"features": [5]}, "features must"),
        ({"positive": 9}, "not among"),
    ],
)
def test_wrong_settings_are_named(settings, words):
    with pytest.raises(InputError, match=words):
        Cut(**settings).fit(np.eye(2), [0, 1])

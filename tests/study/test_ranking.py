import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from lvqsvm.errors import InputError
from lvqsvm.study.ranking import best_features, rank, separation, summarize
from lvqsvm.study.simulate import TABLE_1, simulate_workload


@pytest.mark.parametrize("shift", [0.0, 0.5, 2.0, 4.0])
def test_separation_is_one_minus_the_overlap_of_two_normals(rng, shift):
    y = rng.random(200_000) < 0.2
    X = rng.normal(shift * y)[:, None]
    assert separation(X, y)[0] == pytest.approx(2 * norm.cdf(shift / 2) - 1, abs=0.025)


def test_disjoint_classes_score_one_and_a_constant_scores_zero(rng):
    for _ in range(20):
        sizes = rng.integers(1, 300, rng.integers(2, 6))
        y = np.repeat(np.arange(len(sizes)), sizes)
        X = np.column_stack([y + rng.random(len(y)), y, np.ones(len(y))])
        np.testing.assert_allclose(separation(X, y), [1, 1, 0], atol=1e-12)


def test_separation_ignores_units_logarithms_and_missing_values(rng):
    y = rng.integers(3, size=900)
    x = rng.normal(y)
    scores = separation(np.column_stack([x, 1e-17 * x, np.exp(5 * x)]), y)
    assert scores[0] == scores[1] == scores[2] > 0.3
    with_holes = np.append(x, [np.nan, np.inf])[:, None]
    assert separation(with_holes, np.append(y, [0, 1]))[0] == scores[0]


def test_a_feature_that_a_class_lacks_gets_no_credit_for_that_class():
    y = np.repeat([0, 1, 2], 50)
    assert separation(np.where(y < 2, y, np.nan)[:, None], y)[0] == pytest.approx(0.5)


def test_the_papers_five_features_rank_first_on_the_simulated_sample():
    X, y = simulate_workload(5547)
    best = {list(TABLE_1)[column] for column in rank(X, y)[:5]}
    assert best == {"B-R", "B+2.5*log10(CR)", "J-H", "H-Ks", "J+2.5*log10(CR)"}


def test_summaries_count_every_row_that_has_the_feature():
    X = np.array([[1, 5], [3, 5], [np.nan, 5], [10, 5], [1e9, 5]])
    first, second = summarize(X[:, ::-1], ["a", "a", "a", "b", "b"], ["flat", "good"])
    assert (first.name, second.name) == ("good", "flat")
    assert first.n_rows.tolist() == first.histograms.sum(axis=1).tolist() == [2, 2]
    assert (first.means[0], first.spreads[0]) == pytest.approx((2, np.sqrt(2)))
    assert second.histograms.sum() == 5


def test_the_best_count_keeps_the_informative_features_and_drops_the_noise(rng):
    y = rng.integers(2, size=1500)
    X = rng.normal(np.outer(y, [0, 2, 0, 0, 1.8, 0]))
    assert best_features(X, y, estimator=LogisticRegression()).tolist() == [1, 4]
    assert best_features(X, y, 1).tolist() == [1]
    with pytest.raises(InputError, match="from 1 to 6"):
        best_features(X, y, 7)

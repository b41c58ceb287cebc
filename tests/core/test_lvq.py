import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import lvqsvm
from lvqsvm import LVQ, InputError
from lvqsvm.models.nearest import NearestVectors
from tests.core import naive


def read_pak(path):
    rows = [line.split() for line in path.read_text().splitlines() if line[:1] not in ("", "#")]
    d = int(rows[0][0])
    values = [[np.nan if cell == "x" else float(cell) for cell in row[:d]] for row in rows[1:]]
    return np.array(values), np.array([row[d] for row in rows[1:]])


def overlapping(rng, sizes, d=4, apart=2.0):
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(y), d)) + apart * np.eye(len(sizes), d)[y], y


GOLDEN = {
    "olvq1": ("init", 1752, {}),
    "lvq1": ("init", 1718, {"algorithm": "lvq1"}),
    "lvq1_invt": ("init", 1651, {"algorithm": "lvq1", "schedule": "inverse_time"}),
    "lvq2": ("init", 1692, {"algorithm": "lvq2.1"}),
    "lvq3": ("init", 1700, {"algorithm": "lvq3"}),
    "olvq1_k7": ("even_k7", 1763, {}),
    "manual_olvq1": ("balance", 1768, {}),
    "ties_olvq1": ("ties_init", 202, {}),
    "ties_lvq3": ("ties_init", 191, {"algorithm": "lvq3"}),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", GOLDEN)
def test_lvq_pak_codebooks_are_reproduced(data, name, dtype):
    start, n_correct, settings = GOLDEN[name]
    folder, ties = data / "lvq_pak", name.startswith("ties")
    X, y = read_pak(folder / ("ties.dat" if ties else "ex1.dat"))
    X_test, y_test = read_pak(folder / ("ties.dat" if ties else "ex2.dat"))
    init = read_pak(folder / f"{start}.cod")
    lvq = LVQ(
        init=init, n_steps=1000 if ties else 5000, shuffle=False, ignore_missing=ties, **settings
    )
    lvq.fit(X.astype(dtype), y)
    expected, labels = read_pak(folder / f"{name}.cod")
    written = np.where(np.isnan(expected), np.nan, lvq.prototypes_)
    assert_allclose(written, expected, rtol=0, atol=1e-4)
    assert_array_equal(lvq.prototype_labels_, labels)
    saved = LVQ(init=(written, labels), n_steps=0, ignore_missing=ties).fit(X, y)
    assert np.sum(saved.predict(X_test) == y_test) == n_correct


@pytest.mark.parametrize(("vote", "percent"), [(1, 89.30), (3, 88.28), (5, 87.16), (7, 85.47)])
def test_lvq_pak_votes_are_reproduced(data, vote, percent):
    X, y = read_pak(data / "lvq_pak/ex2.dat")
    lvq = LVQ(init=read_pak(data / "lvq_pak/olvq1.cod"), n_steps=0, vote=vote).fit(X, y)
    assert round(100 * lvq.score(X, y), 2) == percent


def test_defaults_are_level_with_lvq_pak(data):
    train, test = read_pak(data / "lvq_pak/ex1.dat"), read_pak(data / "lvq_pak/ex2.dat")
    assert np.mean([LVQ(random_state=seed).fit(*train).score(*test) for seed in range(10)]) >= 0.899


@pytest.mark.parametrize("algorithm", ["lvq1", "olvq1", "lvq2.1", "lvq3"])
@pytest.mark.parametrize("schedule", ["linear", "inverse_time"])
@pytest.mark.parametrize(("m", "d"), [(3, 1), (70, 11)])
def test_training_agrees_with_the_twin(rng, algorithm, schedule, m, d):
    X, y = overlapping(rng, [60, 40, 50], d, apart=1.0)
    X[rng.random(X.shape) < 0.1 * (np.arange(d) > 0)] = np.nan
    vectors, tags = rng.normal(size=(m, d)), np.arange(m) % 3
    settings = {"algorithm": algorithm, "schedule": schedule, "n_steps": 400, "learning_rate": 0.2}
    lvq = LVQ(init=(vectors, tags), shuffle=False, ignore_missing=True, **settings).fit(X, y)
    expected = naive.train_lvq(X, y, vectors, tags, **settings)
    assert abs(expected - vectors).max() > 0.05
    assert_allclose(lvq.prototypes_, expected, rtol=1e-5, atol=1e-5)
    assert_array_equal(lvq.predict(X), naive.vote(X, lvq.prototypes_, tags, 1))
    assert [lvq.model_.predict_one(x) for x in X] == list(lvq.predict(X))
    assert lvq.model_.predict_index(np.full((1, d), np.nan)) == -1


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-60), (0, 1e60)])
def test_float32_steps_hold_data_of_any_offset_and_scale(rng, offset, scale):
    X, y = overlapping(rng, [100, 100])
    plain, moved = (LVQ(8, n_steps=300).fit(rows, y) for rows in (X, X * scale + offset))
    assert_allclose((moved.prototypes_ - offset) / scale, plain.prototypes_, atol=1e-5)


def test_repeated_misses_keep_the_rate_at_its_cap():
    X, y = np.zeros((8, 1)), np.zeros(8, int)
    lvq = LVQ(init=([[1e-9], [1.0]], [1, 0]), n_steps=8).fit(X, y)
    assert_allclose(lvq.learning_rates_, 0.3)
    assert_allclose(lvq.prototypes_[0], 1e-9 * 1.3**8, rtol=1e-6)


@pytest.mark.parametrize("init", ["even", "proportional"])
def test_initial_vectors_are_distinct_eligible_rows(rng, init):
    X, y = overlapping(rng, [828, 1859, 87])
    X, y = np.repeat(X, 2, axis=0), np.repeat(y, 2)
    lvq = LVQ(n_steps=0, init=init).fit(X, y)
    assert len(np.unique(lvq.prototypes_, axis=0)) == 200
    assert_array_equal(naive.vote(lvq.prototypes_, X, y, 7), lvq.prototype_labels_)
    assert (naive.squared_distances(lvq.prototypes_, X).min(axis=1) == 0).all()
    counts = np.bincount(lvq.prototype_labels_)
    assert_allclose(counts[1] / counts[0], 1 if init == "even" else 1859 / 828, rtol=0.05)


def test_counts_by_class(rng):
    X, y = overlapping(rng, [100, 100])
    assert list(np.bincount(LVQ(init={0: 3, 1: 9}).fit(X, y).prototype_labels_)) == [3, 9]
    with pytest.raises(InputError, match="a count of 1 or more"):
        LVQ(init={0: 3}).fit(X, y)


def test_every_class_gets_a_vector(rng):
    X, y = overlapping(rng, [500, 500, 1], apart=0)
    assert set(LVQ().fit(X, y).prototype_labels_) == {0, 1, 2}
    many = LVQ().fit(rng.normal(size=(1038, 3)), np.arange(1038) % 346)
    assert len(set(many.prototype_labels_)) == 346
    assert len(LVQ().fit(X[:2], [0, 1]).prototypes_) == 2


def test_initialisation_tests_few_of_many_rows(rng, monkeypatch):
    tested, find = [], NearestVectors.find
    monkeypatch.setattr(
        NearestVectors, "find", lambda s, X, screen: tested.append(len(X)) or find(s, X, screen)
    )
    LVQ(n_steps=0).fit(*overlapping(rng, [70_000, 30_000]))
    assert 200 <= sum(tested) < 500


def test_auto_steps_grow_with_the_data(rng):
    steps = [LVQ().fit(*overlapping(rng, [n, n])).n_steps_ for n in (10, 5000)]
    assert 5000 <= steps[0] < steps[1]


@pytest.mark.parametrize("vote", [1, 7])
def test_the_score_is_continuous_and_agrees_with_the_label(rng, vote):
    X, y = overlapping(rng, [1000, 500])
    lvq = LVQ(vote=vote).fit(X[:700], np.array([-1, 7])[y[:700]])
    scores = lvq.decision_function(X[700:])
    assert len(np.unique(scores)) == 800
    assert_array_equal(scores > 0, lvq.predict(X[700:]) == 7)
    assert roc_auc_score(y[700:], scores) > 0.95


def test_balancing_moves_vectors_to_the_wider_class(rng):
    X = np.vstack([rng.normal(size=(300, 2)) * 0.1, 9 + rng.normal(size=(300, 2))])
    lvq = LVQ(20, init="even", balance=3).fit(X, np.repeat([0, 1], 300))
    assert list(np.bincount(lvq.prototype_labels_)) == [7, 13]


def test_partial_fits_equal_one_pass(rng):
    X, y = overlapping(rng, [150, 150])
    init = X[:10], y[:10]
    pieces = LVQ(init=init, shuffle=False)
    for first in range(0, 300, 100):
        pieces.partial_fit(X[first : first + 100], y[first : first + 100])
    assert_array_equal(
        pieces.prototypes_, LVQ(init=init, shuffle=False, n_steps=300).fit(X, y).prototypes_
    )
    assert pieces.n_steps_ == pieces.learning_curve_[-1, 0] == 300


def test_a_class_may_first_come_in_a_later_batch(rng):
    X, y = overlapping(rng, [200, 200, 200], apart=5)
    lvq = LVQ(30)
    for c in range(3):
        lvq.partial_fit(X[y == c], y[y == c], classes=[0, 1, 2])
        assert np.isfinite(lvq.decision_function(X)).all()
    assert list(np.bincount(lvq.prototype_labels_)) == [10, 10, 10]
    assert lvq.score(X, y) > 0.98


def test_fine_tuning_starts_from_the_trained_codebook(rng):
    X, y = overlapping(rng, [300, 300])
    lvq = LVQ(20).fit(X, y)
    frozen = lvqsvm.freeze(lvq)
    lvq.set_params(algorithm="lvq3", warm_start=True).fit(X, y)
    assert_array_equal(lvq.prototypes_, LVQ(init=frozen, algorithm="lvq3").fit(X, y).prototypes_)
    assert not np.allclose(lvq.prototypes_, frozen.prototypes)


def test_balanced_weights_find_more_of_a_rare_class(rng):
    X, y = overlapping(rng, [5700, 300], apart=1.2)
    found = [
        LVQ(class_weight=w).fit(X[:3000], y[:3000]).predict(X[3000:])[y[3000:] == 1].mean()
        for w in (None, "balanced")
    ]
    assert found[1] > found[0] + 0.15

import numpy as np
import pytest

from lvqsvm.study.simulate import TABLE_1, simulate_catalog, simulate_workload


def test_the_default_sample_has_the_papers_classes_and_says_it_is_simulated():
    table = simulate_catalog()
    counts = dict(zip(*np.unique(table["class"], return_counts=True), strict=True))
    assert counts == {"AGN": 1656, "star": 3718, "galaxy": 173}
    assert all(name.startswith("simulated") for name in table["name"])


@pytest.mark.parametrize(("position", "label"), [(0, "AGN"), (1, "star"), (2, "galaxy")])
def test_derived_features_have_the_moments_of_table_1(position, label):
    table = simulate_catalog(200_000)
    t = table[table["class"] == label]
    x_ray = 2.5 * np.log10(t["CR"])
    features = [t["B"] - t["R"], t["B"] + x_ray, t["CR"], t["HR1"], t["HR2"], t["ext"], t["extl"]]
    features += [t["J"] - t["H"], t["H"] - t["Ks"], t["J"] + x_ray]
    for (name, row), values in zip(TABLE_1.items(), features, strict=True):
        mean, spread = row[position]
        assert values.mean() == pytest.approx(mean, abs=4 * spread / np.sqrt(len(t))), name
        if name not in ("CR", "ext", "extl"):  # a log-normal's sample spread converges too slowly
            assert values.std() == pytest.approx(spread, rel=0.04), name
    assert min(t["CR"].min(), t["ext"].min(), t["extl"].min()) > 0
    assert max(abs(t["HR1"]).max(), abs(t["HR2"]).max()) <= 1


def test_the_workload_is_standardised_with_two_percent_of_labels_flipped():
    X, y = simulate_workload(50_000)
    same_X, true_y = simulate_workload(50_000, flipped=0)
    np.testing.assert_array_equal(X, same_X)
    np.testing.assert_allclose(X.mean(axis=0), np.zeros(10), atol=0.02)
    np.testing.assert_allclose(X.std(axis=0), np.ones(10), atol=0.04)
    assert (y != true_y).sum() == 1000
    assert true_y.mean() == pytest.approx(1656 / 5547, abs=1e-4)

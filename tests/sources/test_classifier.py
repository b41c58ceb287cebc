"""`SourceClassifier` and its frozen model, from Python."""

import dataclasses
import pickle
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.table import MaskedColumn, Table
from sklearn.base import clone

import lvqsvm
from lvqsvm import SLP, Cut, SourceClassifier
from lvqsvm.catalogs import read_catalog
from lvqsvm.errors import InputError
from lvqsvm.kernels.threads import thread_count
from lvqsvm.pipelines.calibration import calibrate
from lvqsvm.pipelines.sample import prepare_sample
from lvqsvm.study.evaluation import Confusion
from lvqsvm.study.simulate import simulate_catalog
from tests.sources.conftest import FIVE

METHODS = ["lvq", "svm", "slp", "mlp", "rbf"]


@pytest.fixture(scope="module")
def model():
    return lvqsvm.freeze(SourceClassifier("5d", "lvq").fit(simulate_catalog(600)))


@pytest.mark.parametrize("method", METHODS)
def test_every_entry_point_gives_the_class_of_highest_probability(method, simulated, tmp_path):
    fitted = SourceClassifier("5d", method).fit(simulated)
    lvqsvm.save(fitted, tmp_path / "model")
    model, X = lvqsvm.load(tmp_path / "model"), fitted.sample_.X
    result = fitted.classify(simulated)[fitted.sample_.rows]
    probabilities = np.column_stack([result[f"p_{name}"] for name in model.classes])
    labels = model.classes[probabilities.argmax(axis=1)].tolist()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert result["predicted_class"].tolist() == labels == model.predict(X).tolist()
    assert [model.predict_one(x) for x in X] == labels
    assert np.mean(result["class"] == labels) > 0.95


def test_a_cut_keeps_its_threshold_and_writes_no_probability(simulated):
    fitted = SourceClassifier("J+2.5*log10(CR)", Cut(thresholds=[10.5]), positive="AGN")
    result = fitted.fit(simulated).classify(simulated)
    passes = simulated["J"] + 2.5 * np.log10(simulated["CR"]) >= 10.5
    assert result["predicted_class"].tolist() == np.where(passes, "AGN", "other").tolist()
    assert result.colnames == [*simulated.colnames, "predicted_class", "flag"]


@pytest.mark.parametrize("kind", ["astropy", "pandas", "pyarrow", "dict", "dask"])
def test_each_kind_of_table_gives_its_like(model, simulated, kind):
    expected = model.classify(simulated[:6])
    frame = simulated[:6].to_pandas().iloc[:, ::-1].assign(flag=2**60 + np.arange(6))
    frame.loc[1, "J"] = np.nan
    frame["H"] = [*map(str, frame["H"][:5]), "abc"]
    table = {
        "astropy": lambda: Table.from_pandas(frame),
        "pandas": lambda: frame.astype({"J": "Float64"}),
        "pyarrow": lambda: pa.Table.from_pandas(frame),
        "dict": lambda: {name: frame[name].to_numpy() for name in frame},
        "dask": lambda: pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2),
    }[kind]()
    result = model.classify(table)
    assert type(result) is type(table)
    result = result.compute() if kind == "dask" else result
    result = pd.DataFrame(result.to_pandas() if hasattr(result, "to_pandas") else result)
    good = [0, 2, 3, 4]
    assert result["flag"].tolist() == ["", "missing J", "", "", "", "missing H"]
    assert result["predicted_class"][[1, 5]].tolist() == ["", ""]
    assert result["p_AGN"].isna().tolist() == [False, True, False, False, False, True]
    assert result["p_AGN"][good].tolist() == expected["p_AGN"][good].tolist()
    assert result["flag_input"].tolist() == frame["flag"].tolist()


def test_a_row_is_classified_alike_alone_and_the_input_is_untouched(model, simulated):
    simulated["B"] = MaskedColumn(simulated["B"], mask=np.arange(600) == 2, dtype=">f4")
    simulated["R"][3] = -99
    before = simulated.copy()
    together = model.classify(simulated)
    for row in range(8):
        alone = model.classify(simulated[row : row + 1])
        for name in ("predicted_class", "p_star", "flag"):
            np.testing.assert_array_equal(alone[name], together[name][row : row + 1])
    assert together["flag"][2:4].tolist() == ["missing B", "missing R (a code)"]
    assert simulated.colnames == before.colnames
    assert simulated["R"].tolist() == before["R"].tolist()
    assert len(model.classify(simulated[:0])) == 0


def test_a_flagged_row_has_no_class_even_if_the_estimator_could_give_one(simulated):
    fitted = SourceClassifier("5d", lvqsvm.LVQ(ignore_missing=True)).fit(simulated)
    simulated["R"][0] = 1e6
    assert tuple(fitted.classify(simulated)["predicted_class", "flag"][0]) == ("", "R out of range")


def test_the_model_does_not_depend_on_the_number_of_threads(model, simulated):
    with lvqsvm.thread_limit(1):
        alone = SourceClassifier("5d", "lvq").fit(simulated).model_
    np.testing.assert_array_equal(alone.held_out.probabilities, model.held_out.probabilities)


def test_an_interrupt_ends_the_fits_on_all_threads(simulated):
    reports = []

    def interrupt(done, total):
        reports.append(done)
        if threading.current_thread() is threading.main_thread():
            reports.clear()  # on a busy machine the other threads may have had a long start
            raise KeyboardInterrupt

    fitted = SourceClassifier(estimator=SLP(n_epochs=300_000))
    with pytest.raises(KeyboardInterrupt):
        fitted.fit_sample(prepare_sample(simulated, "5d", "class"), interrupt)
    assert not hasattr(fitted, "model_")
    assert len(reports) < 10 * thread_count()  # a fit left to finish makes dozens


def test_a_model_pickles_after_use_and_refuses_parts_that_disagree(model, simulated):
    expected = model.classify(simulated)["p_AGN"].tolist()
    assert pickle.loads(pickle.dumps(model)).classify(simulated)["p_AGN"].tolist() == expected
    with pytest.raises(InputError, match="disagree"):
        dataclasses.replace(model, features=model.features.subset([0, 1]))


def test_labels_as_users_hold_them(simulated):
    frame = simulated.to_pandas()
    frame["code"] = frame["class"].map({"AGN": 10, "star": 2})  # floats, with gaps
    frame.loc[::7, "class"] = frame["class"][::7].str.lower() + " "
    frame.loc[:9, "class"] = None
    by_name, by_code = (SourceClassifier("2d", "slp").fit(frame, c) for c in ("class", "code"))
    assert by_name.classes_.tolist() == ["AGN", "galaxy", "star"]
    assert by_name.sample_.n_unlabelled == 10
    assert by_code.model_.predict([[14, 13], [4, 4]]).tolist() == [10, 2]
    assert clone(by_code).set_params(positive=10).fit(frame, "code").classes_[0] == "10"


def test_calibration_recovers_known_probabilities(rng):
    scores = rng.normal(size=(20_000, 3))
    known = (2 * scores + [1, 0, -1] + rng.gumbel(size=scores.shape)).argmax(axis=1)
    weights, bias = calibrate(scores, known, np.ones(3))
    np.testing.assert_allclose(weights[0] - weights[2], [2, 0, -2], atol=0.1)
    np.testing.assert_allclose(bias - bias[1], [1, 0, -1], atol=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_probabilities_are_reliable_on_held_out_rosat_rows(rosat, method):
    fitted = SourceClassifier(FIVE, method, positive="AGN").fit(rosat[::2])
    result = fitted.classify(rosat[1::2])
    for _, rows in result.groupby(np.digitize(result["p_AGN"], [0.05, 0.5, 0.95])):
        expected, error = rows["p_AGN"].sum(), np.sqrt(rows["p_AGN"] @ rows["p_other"])
        assert (rows["class"] == "AGN").sum() == pytest.approx(expected, abs=3 * error)


def test_class_weights_survive_calibration(simulated):
    def share_found(class_weight):
        fitted = SourceClassifier("HR1", SLP(class_weight=class_weight), positive="galaxy")
        held_out = fitted.fit(simulated).model_.held_out
        return np.mean(held_out.predicted[held_out.known == 0] == 0)

    assert share_found(None) < 0.2 and share_found("balanced") > 0.6


def test_tuning_finds_settings_that_the_defaults_lack(rng):
    x, y = rng.uniform(0, 4, (2, 500))
    board = {"x": x, "y": y, "class": (x.astype(int) + y.astype(int)) % 2}
    plain, tuned = (SourceClassifier("x,y", tune=tune).fit(board) for tune in (False, True))
    plain, tuned = (fitted.model_.held_out for fitted in (plain, tuned))
    assert np.mean(tuned.predicted == tuned.known) > np.mean(plain.predicted == plain.known) + 0.1


def test_confusion_gives_the_figures_of_the_papers_table_4():
    sizes = [150, 678, 1, 1945]
    known = np.repeat(["AGN", "AGN", "S&G", "S&G"], sizes)
    confusion = Confusion.of(known, np.repeat(["AGN", "S&G", "AGN", "S&G"], sizes))
    assert confusion.rows()[1:] == [
        ["AGN", "150", "1"],
        ["S&G", "678", "1945"],
        ["completeness", "18.12%", "99.95%"],
        ["purity", "99.34%", "74.15%"],
    ]
    assert round(confusion.accuracy, 4) == 0.7552
    assert Confusion.of(["a", "b"], ["a", "a"]).as_dict()["purity"] == {"a": 0.5, "b": None}


@pytest.mark.parametrize("method", ["lvq", "svm", "slp"])
def test_calibration_keeps_the_accuracy_of_twenty_unequal_classes(data, rng, method):
    table = read_catalog(data / "lvq_pak/ex1.dat")
    order = rng.permutation(len(table))
    fitted = SourceClassifier("x1..x20", method, scale=False).fit(table[order[::2]])
    test = table[order[1::2]]
    X = np.column_stack([test[name] for name in fitted.model_.input_names])
    own, calibrated = (
        np.mean(m.predict(X) == test["class"]) for m in (fitted.estimator_, fitted.model_)
    )
    assert calibrated > max(own - 0.02, 0.85)


def test_unicode_forms_of_a_label_are_one_class():
    labels = ["n\u00e9b", "n\u00e9b", "ne\u0301b", "star", "star", "\uff53tar"]
    sample = prepare_sample({"J": np.arange(6.0), "class": np.array(labels)}, "J", "class")
    assert sample.usage == {"n\u00e9b": (3, 0), "star": (3, 0)}

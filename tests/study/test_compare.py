import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from astropy.table import Table
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit

from lvqsvm.catalogs import read_catalog, write_catalog
from lvqsvm.pipelines.sample import prepare_sample
from lvqsvm.study.comparison import compare
from lvqsvm.study.simulate import simulate_catalog

ROSAT = "catalogs/rosat-labelled/rosat_labelled.csv"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


@pytest.fixture
def catalog(tmp_path):
    write_catalog(simulate_catalog(600), tmp_path / "simulated.csv")
    return tmp_path / "simulated.csv"


def test_the_paper_study_has_its_split_sets_settings_and_cuts():
    table = simulate_catalog()
    features = "ext,extl,HR1,HR2,CR,H-Ks,J-H,B-R,J + 2.5*log10(CR),B+2.5*log10(CR)"
    sample = prepare_sample(table, features, "class", positive="AGN")
    study = compare(sample, methods=["cut", "lvq"], paper=True)
    assert study.sizes == [2, 5, 10]
    assert study.order[:5] == ["B+2.5*log10(CR)", "J + 2.5*log10(CR)", "B-R", "J-H", "H-Ks"]
    lvq = study.trials[-1].estimator
    assert (lvq.n_prototypes, lvq.n_neighbors, lvq.learning_rate, lvq.n_steps) == (
        200,
        7,
        0.3,
        5000,
    )

    splitter = StratifiedShuffleSplit(1, test_size=0.5, random_state=0)
    t = table[sample.rows[next(splitter.split(sample.X, sample.y))[1]]]
    blue, infrared = (
        t["B"] + 2.5 * np.log10(t["CR"]) >= 11.8,
        t["J"] + 2.5 * np.log10(t["CR"]) >= 10.5,
    )
    for trial, passes in zip(study.trials[:3], (blue, infrared, blue | infrared), strict=True):
        np.testing.assert_array_equal(trial.correct, passes == (t["class"] == "AGN"))
    assert all(t.total.counts.sum(axis=0)[0] == pytest.approx(828, abs=3) for t in study.trials)


def test_features_are_ranked_on_training_rows_alone(rng):
    """Among many features of pure noise, a ranking that saw the test rows would beat chance."""
    names = [f"x{number}" for number in range(300)]
    table = Table([*rng.normal(size=(300, 80)), ["a", "b"] * 40], names=[*names, "class"])
    sample = prepare_sample(table, names, "class")
    study = compare(sample, methods=[], others={"line": LogisticRegression()}, sizes=[10])
    assert study.trials[0].accuracy < 0.57


def test_mcnemar_is_the_exact_binomial_test_on_the_rows_in_dispute():
    sample = prepare_sample(simulate_catalog(2000), "2d", "class")
    first, second = compare(sample, methods=["slp"], sizes=[1, 2], n_splits=1).trials
    test = first.against(second)
    assert test.wins - test.losses == round((first.accuracy - second.accuracy) * len(first.correct))
    assert test.p == pytest.approx(2 * binom.cdf(min(test[:2]), test.wins + test.losses, 0.5))
    assert first.against(first) == (0, 0, 1.0)


def test_the_methods_beat_the_cut_on_the_real_rosat_sample(data):
    sample = prepare_sample(read_catalog(data / ROSAT), "2d,B-V,J-H,H-Ks", "class", positive="AGN")
    study = compare(sample, methods=["cut", "lvq", "svm"], sizes=[5], paper=True, n_splits=10)
    accuracy = {trial.method: trial.accuracy for trial in study.trials}
    assert accuracy["J cut"] == pytest.approx(0.956, abs=0.002)
    assert min(accuracy["LVQ"], accuracy["SVM"]) > 0.973


def test_the_report_stands_alone_and_holds_the_printed_figures(run_cli, catalog, tmp_path):
    report = tmp_path / "report.html"
    options = ["--label", "class", "--features", "5d", "--splits", 2, "-o", report]
    printed = run_cli("compare", catalog, *options).out
    page = Page(report)
    accuracies = re.findall(r"(\d+\.\d\d)% ± (\d+\.\d\d)", printed)
    assert len(accuracies) == 5 * 2
    assert all(f"{mean} ± {spread}" in page.text for mean, spread in accuracies)
    assert len(page.links) == 2
    assert all(link.startswith("data:image/svg+xml;base64,") for link in page.links)
    assert "--overwrite" in run_cli("compare", catalog, *options, status=2).err


def test_a_users_names_stay_text_in_the_report_and_its_plots(run_cli, tmp_path):
    table = simulate_catalog(200)
    odd = ["<b>bold</b>", r"$\frac{$ & _x"]
    table["class"] = np.where(table["class"] == "AGN", *odd)
    write_catalog(table, tmp_path / "<i>.parquet")
    options = [
        "--label",
        "class",
        "--features",
        "2d",
        "--methods",
        "cut",
        "-o",
        tmp_path / "r.html",
    ]
    assert odd[0] in run_cli("compare", tmp_path / "<i>.parquet", *options).out
    page = Page(tmp_path / "r.html")
    assert not page.tags & {"b", "i"}
    assert all(name in page.text for name in odd)
    for link in page.links:
        assert ElementTree.fromstring(base64.b64decode(link.split(",")[1])).tag.endswith("svg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--methods", "svn"], "did you mean 'svm'"),
        (["--sizes", "3"], "from 1 to 2 features"),
        (["--sizes", "two"], "whole number"),
        (["-o", "report.pdf"], ".html"),
        (["--label", "name"], "--positive"),
    ],
)
def test_mistakes_get_one_sentence(run_cli, catalog, options, message):
    usual = ["--label", "class", "--features", "2d"]
    assert message in run_cli("compare", catalog, *usual, *options, status=2).err


def test_features_ranks_each_feature_on_the_rows_that_have_it(run_cli, data, tmp_path):
    options = ["--label", "class", "--features", "HR2,B-R,J+2.5*log10(CR)", "--best", 1]
    result = run_cli("features", data / ROSAT, *options, "-o", tmp_path / "histograms.PNG")
    lines = {line.split()[0]: line for line in result.out.splitlines() if line}
    assert re.search(r"1,934 +12.79 ± \S+ +8.02 ± \S+ +5.49 ±", lines["J+2.5*log10(CR)"])
    assert "1,129" in lines["B-R"]
    assert "No galaxy has B-R" in result.err
    assert list(lines)[-2] == "HR2"
    assert (tmp_path / "histograms.PNG").read_bytes().startswith(b"\x89PNG")


def test_features_can_choose_how_many_to_keep(run_cli, catalog):
    options = ["--label", "class", "--positive", "AGN", "--features", "HR1,HR2,J+2.5*log10(CR)"]
    result = run_cli("features", catalog, *options, "--best", "auto")
    assert result.out.endswith("The best 1: J+2.5*log10(CR)\n")


def test_the_demo_says_it_is_simulated_and_replaces_no_file(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lvqsvm-demo.html").write_text("mine")
    printed = run_cli("demo").out
    assert "simulated" in printed
    for method in ("LVQ", "SVM", "SLP"):
        assert float(re.search(rf"{method} +10 +([\d.]+)%", printed)[1]) > 98
    assert "rows/s" in printed
    assert (tmp_path / "lvqsvm-demo.html").read_text() == "mine"
    assert "simulated" in Page(tmp_path / "lvqsvm-demo-2.html").text
    run_cli("demo", "-o", "lvqsvm-demo.html", status=2)

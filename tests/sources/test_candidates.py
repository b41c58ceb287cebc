"""Lists of a stated purity or completeness, in any class mix."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedShuffleSplit

import lvqsvm
from lvqsvm.errors import InputError
from lvqsvm.study.simulate import simulate_catalog
from tests.sources.conftest import FIVE


@pytest.mark.parametrize(("method", "least_found"), [("svm", 0.55), ("lvq", 0.75), ("slp", 0.45)])
def test_held_out_rosat_lists_have_the_purity_asked_for(rosat, rng, method, least_found):
    """Ten half splits are pooled. They share their rows, so the error is that of about one."""
    is_agn = (rosat["class"] == "AGN").to_numpy()
    lists = {"as they are": [], "5 % AGN": [], "5 % AGN, stated": []}
    for train, test in StratifiedShuffleSplit(10, test_size=0.5, random_state=0).split(
        rosat, is_agn
    ):
        model = lvqsvm.SourceClassifier(FIVE, method, positive="AGN").fit(rosat.iloc[train]).model_
        others = test[~is_agn[test]]
        rare = np.append(others, rng.choice(test[is_agn[test]], round(len(others) / 19), False))
        for case, rows, prior in zip(
            lists, (test, rare, rare), (None, None, {"AGN": 0.05}), strict=True
        ):
            result = model.classify(rosat.iloc[rows])
            mix = model.class_mix([result], prior)
            assert mix[0] == pytest.approx(is_agn[rows].mean(), abs=0.03)
            chosen = result["p_AGN"] >= model.selection("AGN", mix, purity=0.95).threshold
            lists[case].append((is_agn[rows][chosen].sum(), chosen.sum(), is_agn[rows].sum()))
    for case, counts in lists.items():
        n_right, n_listed, n_agn = np.mean(counts, axis=0)
        assert n_right / n_listed == pytest.approx(0.95, abs=np.sqrt(0.95 * 0.05 / n_listed)), case
        assert n_right / n_agn > least_found, case


@pytest.mark.parametrize("goal", ["purity", "completeness"])
@pytest.mark.parametrize("positive", [[], ["--positive", "AGN"]])
def test_the_command_meets_its_promise_where_the_class_is_rare(run_cli, tmp_path, goal, positive):
    known, field, model, output = (tmp_path / name for name in ("a.fits", "b.fits", "m", "c.csv"))
    simulate_catalog(21_000).write(known)
    rows = simulate_catalog(50_000, seed=1)
    rows = rows[(rows["class"] != "AGN") | (np.arange(len(rows)) % 4 == 0)]
    rows.write(field)
    features = ("--features", "B+2.5*log10(CR),B-R", *positive)
    run_cli("train", known, "--label", "class", *features, "-o", model)
    out = run_cli("classify", model, field, "--select", "agn", f"--{goal}", 0.8, "-o", output).out
    listed, n_agn = pd.read_csv(output), (rows["class"] == "AGN").sum()
    n_right = (listed["class"] == "AGN").sum()
    found = {"purity": n_right / len(listed), "completeness": n_right / n_agn}
    said = {name: float(x) / 100 for name, x in re.findall(r"(\w+) ([\d.]+)%", out)}
    assert listed["p_AGN"].is_monotonic_decreasing
    assert said["AGN"] == pytest.approx(n_agn / len(rows), abs=0.01)
    assert said[goal] == pytest.approx(0.8, abs=0.005)
    assert found == pytest.approx({name: said[name] for name in found}, abs=0.04)


def test_a_purity_out_of_reach_and_a_cut_are_refused(simulated):
    weak = lvqsvm.SourceClassifier("HR2", "slp", positive="AGN").fit(simulated).model_
    with pytest.raises(InputError, match=r"at most 0\.\d+ pure"):
        weak.selection("AGN", weak.class_mix(prior={"AGN": 0.05}), purity=0.95)
    cut = lvqsvm.SourceClassifier("J", "cut", positive="AGN").fit(simulated).model_
    with pytest.raises(InputError, match="no probabilities"):
        cut.class_mix(prior={"AGN": 0.05})


def test_a_doubtful_estimate_of_the_mix_is_warned_of(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_catalog(2000).write("known.fits")
    field = simulate_catalog(3000, seed=1)
    field.write("alike.fits")
    field["J"][::3] = 10.3 - 2.5 * np.log10(field["CR"][::3])  # a new kind, between the classes
    field.write("mixed.fits")

    def warnings(features, target, *options):
        common = ("--label", "class", "--positive", "AGN", "--overwrite")
        run_cli("train", "known.fits", "--features", features, *common, "-o", "model")
        command = ("classify", "model", target, "--select", "AGN", "-o", "out.csv", "--overwrite")
        return run_cli(*command, *options).err

    assert "Warning" not in warnings("2d", "alike.fits", "--purity", 0.9)
    assert "No mix of the training" in warnings("J+2.5*log10(CR)", "mixed.fits", "--purity", 0.9)
    assert "too weakly" in warnings("HR2", "alike.fits", "--completeness", 0.5)
    stated = warnings("2d", "alike.fits", "--completeness", 1)
    assert "only a ranking" in stated

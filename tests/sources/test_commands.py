"""train, classify, evaluate and info."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedShuffleSplit

import lvqsvm
from lvqsvm.catalogs import read_catalog, write_catalog
from lvqsvm.cli.common import parse_settings
from tests.sources.conftest import FIVE

TRAIN = ("train", "known.csv", "--label", "class", "--features", "5d", "--method", "lvq")


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_table(tmp_path, monkeypatch, simulated):
    monkeypatch.chdir(tmp_path)
    simulated.write("known.csv")


@pytest.fixture
def model(run_cli):
    run_cli(*TRAIN, "--positive", "AGN", "-o", "model")
    return "model"


@pytest.mark.parametrize(("method", "target"), [("lvq", 0.975), ("svm", 0.976), ("slp", 0.972)])
def test_accuracy_on_real_rosat_sources(run_cli, rosat, method, target):
    splits = StratifiedShuffleSplit(10, test_size=0.5, random_state=0)
    accuracies = []
    for train, test in splits.split(rosat, rosat["class"] == "AGN"):
        rosat.iloc[train].to_csv("known.csv")
        rosat.iloc[test].to_csv("test.csv")
        options = ("--features", FIVE, "--positive", "AGN", "--method", method)
        run_cli(*TRAIN, *options, "-o", "model", "--overwrite")
        outcome = run_cli("evaluate", "model", "test.csv", "--label", "class", "--json")
        result = json.loads(outcome.out)
        assert (result["n_used"], result["n_skipped"], result["n_training_rows"]) == (887, 0, 0)
        accuracies.append(result["accuracy"])
    assert np.mean(accuracies) >= target


def test_a_label_that_loses_all_its_rows_must_be_dropped_by_name(run_cli, rosat_file):
    command = ("train", rosat_file, *TRAIN[2:], "--positive", "AGN", "-o", "model")
    assert (
        "(missing R): choose others, or add --drop-class galaxy" in run_cli(*command, status=2).err
    )
    lines = [line.split() for line in run_cli(*command, "--drop-class", "galaxy").out.splitlines()]
    assert ["AGN", "503", "83"] in lines and ["star", "626", "607"] in lines


@pytest.mark.parametrize("extension", ["csv", "fits", "vot", "parquet"])
def test_classify_keeps_every_row_and_equals_the_python_path(run_cli, model, simulated, extension):
    simulated["CR"][1], simulated["J"][2], simulated["H"][3] = 0, np.nan, -999
    simulated["flag"] = 2**60 + np.arange(600)
    simulated.rename_column("CR", "rate")
    write_catalog(simulated, f"new.{extension}")
    command = ("classify", model, f"new.{extension}", "-o", f"out.{extension}")
    assert "Flagged 3:" in run_cli(*command, "--column", "CR=rate").out
    written = read_catalog(f"out.{extension}")
    expected = lvqsvm.load(model).classify(simulated, {"CR": "rate"})
    assert written.colnames == expected.colnames
    for name in ("name", "flag_input", "predicted_class", "flag"):
        assert [cell or "" for cell in written[name].tolist()] == expected[name].tolist()
    np.testing.assert_array_equal(written["p_AGN"].filled(np.nan), expected["p_AGN"])


def test_classify_converts_a_unit(run_cli, simulated):
    simulated["CR"] = simulated["CR"].round(4)
    simulated["CR"][0], simulated["CR"].unit = 0.099, "ct/s"
    simulated.write("seconds.fits")
    simulated["CR"] = simulated["CR"].to("ct/ks").round(6)  # 99 is a rate here, and no code
    simulated.write("kiloseconds.vot", format="votable")
    run_cli("train", "seconds.fits", *TRAIN[2:], "-o", "model")
    run_cli("classify", "model", "seconds.fits", "-o", "first.csv")
    outcome = run_cli("classify", "model", "kiloseconds.vot", "-o", "second.csv")
    assert "Converting CR" in outcome.err and "a code" not in outcome.out
    np.testing.assert_allclose(
        *(pd.read_csv(f"{name}.csv")["p_AGN"] for name in ("first", "second"))
    )


def test_evaluate_counts_skipped_rows_and_knows_the_training_rows(run_cli, model, simulated):
    simulated["class"][0], simulated["J"][1] = "", -99
    simulated[::-1].write("again.fits")
    outcome = run_cli("evaluate", model, "again.fits", "--label", "class", "--json")
    result = json.loads(outcome.out)
    assert result["skipped"] == {"no label": 1, "missing J (a code)": 1}
    assert result["n_used"] == result["n_training_rows"] == 598
    assert "are training rows" in outcome.err
    assert "completeness" in run_cli("evaluate", model, "again.fits", "--label", "class").out


def test_a_label_that_the_model_lacks_counts_against_it(run_cli):
    run_cli(*TRAIN, "--drop-class", "galaxy", "-o", "model")
    outcome = run_cli("evaluate", "model", "known.csv", "--label", "class", "--json")
    assert json.loads(outcome.out)["completeness"]["galaxy"] == 0
    assert "no class galaxy" in outcome.err


def test_a_bare_estimator_reads_the_columns_that_it_was_fitted_on(run_cli, simulated):
    frame = simulated.to_pandas()
    named = lvqsvm.LVQ(random_state=0).fit(frame[["Ks", "B"]], frame["class"])
    lvqsvm.save(named, "named")
    lvqsvm.save(lvqsvm.LVQ(random_state=0).fit(frame[["Ks", "B"]].values, frame["class"]), "bare")
    assert "x1=NAME" in run_cli("classify", "bare", "known.csv", "-o", "out.csv", status=2).err
    for model, *options in (["named"], ["bare", "--column", "x1=Ks", "--column", "x2=B"]):
        run_cli("classify", model, "known.csv", "-o", "out.csv", "--overwrite", *options)
        written = pd.read_csv("out.csv")["predicted_class"]
        assert written.tolist() == named.predict(frame[["Ks", "B"]]).tolist()


def test_best_keeps_the_features_that_separate(run_cli):
    run_cli(*TRAIN, "--features", "HR2,2d,ext", "--positive", "AGN", "--best", "2", "-o", "model")
    assert lvqsvm.load("model").input_names == ("J", "CR", "B")


def test_settings_reach_the_estimator_and_tuning_spares_them(run_cli):
    out = run_cli(*TRAIN, "--set", "n_prototypes=9", "--tune", "--balanced", "-o", "model").out
    assert "Tuning chose" in out
    assert len(lvqsvm.load("model").classifier.classifier.prototypes) == 9
    assert "J+2.5*log10(CR)" in run_cli("info", "model").out
    assert sum(json.loads(run_cli("info", "model", "--json").out)["training rows"].values()) == 600


def test_an_rbf_network_is_not_tuned_twice(run_cli, tmp_path):
    run_cli(*TRAIN, "--method", "rbf", "-o", "plain")
    assert "its own gamma" in run_cli(*TRAIN, "--method", "rbf", "--tune", "-o", "tuned").err
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "tuned").read_bytes()


@pytest.mark.parametrize("method", ["lvq", "svm", "slp"])
def test_a_class_of_one_row_is_kept_with_a_warning(run_cli, simulated, method):
    simulated["class"][7] = "CV"
    simulated.write("known.csv", overwrite=True)
    assert "only row of CV" in run_cli(*TRAIN, "--method", method, "-o", "model").err
    assert lvqsvm.load("model").held_out.sizes[1] == 1


def test_lvq_paks_example_trains_on_a_run_of_columns(run_cli, data):
    known, test = (data / "lvq_pak" / name for name in ("ex1.dat", "ex2.dat"))
    run_cli("train", known, *TRAIN[2:], "--features", "x1..x20", "--unscaled", "-o", "model")
    assert lvqsvm.load("model").feature_names == tuple(f"x{n}" for n in range(1, 21))
    result = json.loads(run_cli("evaluate", "model", test, "--label", "class", "--json").out)
    assert result["accuracy"] > 0.87


def test_another_of_the_papers_columns_is_not_offered_as_a_spelling(run_cli, rosat_file):
    err = run_cli("train", rosat_file, *TRAIN[2:], "--features", "10d", "-o", "m", status=2).err
    assert "--column extl=COLUMN" in err and "did you mean 'ext'" not in err


def test_settings_are_typed():
    texts = ["a=1", "b=1e3", "c=None", "d=True", "e=16,8", "f=(4,)", "g=rbf", "h={'AGN': 2}"]
    expected = [1, 1e3, None, True, (16, 8), (4,), "rbf", {"AGN": 2}]
    assert list(parse_settings(texts).values()) == expected


def test_a_seed_fixes_the_model_file(run_cli, tmp_path):
    for name, seed in ("a1", "b1", "c2"):
        run_cli(*TRAIN, "--seed", seed, "-o", name)
    first, same, other = ((tmp_path / name).read_bytes() for name in "abc")
    assert first == same != other


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--features J-HR11", "did you mean 'HR1'"),
        ("--features name", "holds text such as 'simulated-0'"),
        ("--features 3", "reads no column"),
        ("--features J --label J", "which is the label"),
        ("--label clas", "did you mean 'class'"),
        ("--label name", "has one usable row"),
        ("--positive QSO", "choose from AGN, galaxy, star"),
        ("--drop-class AGN --drop-class star", "only galaxy is left"),
        ("--method forest", "choose from lvq, svm"),
        ("--set n_prototype=3", "did you mean 'n_prototypes'"),
        ("--set n_prototypes=many", "n_prototypes"),
        ("--set vote", "NAME=VALUE"),
        ("--set class_weight={'QSO':2}", "QSO"),
        ("--column CR=Count", "no column 'Count'"),
        ("--column Rate=CR", "no name 'Rate'"),
        ("--missing J=none", "needs a number"),
        ("--label HR1", "holds measurements such as"),
        ("--features J..Kz", "no column 'Kz'"),
        ("--seed x", "Invalid value for '--seed'"),
        ("--tuned", "No such option"),
        ("--best 6", "from 1 to 5"),
        ("--method cut --positive AGN --tune", "no setting left"),
        ("-o known.csv --overwrite", "is also the input"),
        ("-o nowhere/model", "does not exist"),
    ],
)
def test_a_mistake_in_training_gets_one_sentence(run_cli, tmp_path, options, message):
    err = run_cli(*TRAIN, "-o", "model", *options.split(), status=2).err
    assert message in err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["known.csv"]


def test_other_mistakes_get_one_sentence(run_cli, model, tmp_path, simulated):
    (tmp_path / "cut-short").write_bytes((tmp_path / model).read_bytes()[:500])
    simulated[:0].write("empty.csv")
    simulated.rename_column("Ks", "Kz")
    simulated.write("other.csv")
    for command, message in {
        "train empty.csv --label class --features 2d -o new": "has no rows",
        "evaluate model empty.csv --label class": "no row",
        "classify model empty.csv -o out.csv": "has no rows",
        "classify known.csv model -o out.csv": "known.csv is damaged or is not an lvqsvm model",
        "classify model known.csv": "see lvqsvm classify --help.",
        "clasify": "No such command",
        "classify cut-short known.csv -o out.csv": "damaged",
        "classify model other.csv -o out.csv": "no column 'Ks'",
        "classify model known.csv -o other.csv": "add --overwrite",
        "classify model known.csv -o model --overwrite": "is also the input",
        "classify model . -o out.csv": "inside the input folder",
        "classify model known.csv -o out.csv --purity 0.9": "--select CLASS",
        "classify model known.csv -o out.csv --select AGN --purity 95": "between 0 and 1",
        "classify model known.csv -o out.csv --select AGN --purity .9 --prior AGN=5": "add up",
    }.items():
        assert message in run_cli(*command.split(), status=2).err.splitlines()[-1]
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", {"numpy", "numba"}),
        ("classify model new.parquet -o out.parquet", {"sklearn", "cvxopt", "pandas", "astropy"}),
    ],
)
def test_a_command_loads_only_what_it_needs(model, simulated, command, unwanted):
    write_catalog(simulated, "new.parquet")
    arguments = [sys.executable, "-X", "importtime", "-m", "lvqsvm", *command.split()]
    log = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded and not loaded & unwanted

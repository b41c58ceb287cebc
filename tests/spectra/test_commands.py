import json
import subprocess
import sys

import numpy as np
import pytest
from astropy.table import Table

import lvqsvm
from lvqsvm.spectra import read_spectra
from lvqsvm.study.spectra_simulate import simulate_spectra


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Simulated spectra as text files, with a table of labels; the first label is of no use."""
    folder, spectra = tmp_path_factory.mktemp("stars"), simulate_spectra(80)
    for one in spectra:
        np.savetxt(folder / f"{one.name}.txt", np.c_[one.wavelength, one.flux], "%.6g")
    rows = [f"{one.name}.txt,{one.sptype if i else 'DA'}\n" for i, one in enumerate(spectra)]
    (folder / "labels.csv").write_text("file,sptype\n" + "".join(rows))
    return folder


@pytest.fixture(scope="module")
def model(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "stars.model"
    lvqsvm.save(lvqsvm.SpectralClassifier().fit(read_spectra(folder)), path)
    return path


def test_train_evaluate_and_info(run_cli, folder, tmp_path):
    model = tmp_path / "m"
    out = run_cli(
        "spectra", "train", folder, "--set", "wavelength_range=3900,6000", "-o", model
    ).out
    assert "Trained on 79" in out and "Skipped 1" in out
    assert "3900 to 6000" in run_cli("info", model).out
    outcome = run_cli("spectra", "evaluate", model, folder, "--json")
    scores = json.loads(outcome.out)
    assert (scores["n_used"], scores["n_skipped"]) == (79, 1) and scores["accuracy"] > 0.8
    assert "flatter" in outcome.err


@pytest.mark.parametrize("extension", ["csv", "fits"])
def test_classify_goes_on_past_a_bad_file(run_cli, folder, model, tmp_path, extension):
    bad, out = tmp_path / "$\\bad$.fits", tmp_path / f"types.{extension}"
    bad.write_text("not FITS")
    files = [folder / "simulated-9.txt", bad, folder / "simulated-2.txt"]
    run_cli("spectra", "classify", model, *files, "-o", out, "--plot", tmp_path / "a.png")
    table = Table.read(out)
    assert list(table["name"]) == [file.name for file in files]
    assert table["flag"][1].startswith("unreadable")
    assert list(table["predicted_class"].mask) == list(table["type_code"].mask) == [0, 1, 0]
    expected = lvqsvm.load(model).classify(read_spectra(files[0]))
    assert table["predicted_type"][0] == expected["predicted_type"][0]
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_mistakes_get_one_sentence(run_cli, folder, model, tmp_path):
    out, star = tmp_path / "out.csv", folder / "simulated-2.txt"
    for arguments, cause in [
        (["train", folder, tmp_path / "absent.fits", "-o", out], "does not exist"),
        (["train", star, "-o", out], "No spectrum has an MK type"),
        (["train", folder, "--set", "gama=1", "-o", out], "gamma"),
        (["train", folder / "labels.csv", "-o", star, "--overwrite"], "is also the input"),
        (["classify", model, folder, "-o", folder / "labels.csv", "--overwrite"], "also the input"),
        (["classify", model, tmp_path / "absent.fits", "-o", out], "absent.fits"),
        (["classify", model, star, "-o", out, "--plot", tmp_path / "a.doc"], ".png"),
        (["classify", star, star, "-o", out], "not an lvqsvm model"),
    ]:
        assert cause in run_cli("spectra", *arguments, status=2).err
    assert not out.exists()


def test_demo_says_that_it_is_simulated(run_cli):
    out = run_cli("spectra", "demo").out
    assert "simulated" in out and "RMS error" in out


def test_classify_loads_no_training_library(folder, model, tmp_path):
    script = (
        "import atexit, sys; from lvqsvm.cli.main import main;"
        "atexit.register(lambda: print({'sklearn', 'cvxopt', 'matplotlib'} & set(sys.modules)));"
        "main(sys.argv[1:])"
    )
    arguments = ["spectra", "classify", model, folder, "-o", tmp_path / "out.csv"]
    run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert run.returncode == 0 and run.stdout.endswith("set()\n")

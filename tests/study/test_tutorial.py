"""The tutorial's commands, run as they are printed."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table, vstack

from lvqsvm.study.simulate import simulate_catalog

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
ARCSEC = 1 / 3600


@pytest.fixture
def follow(run_cli, tmp_path, monkeypatch):
    """Run the commands under a heading, and check the output that the page shows after them."""
    monkeypatch.chdir(tmp_path)

    def run(heading):
        section = TUTORIAL.read_text("utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
        blocks = "".join(re.findall(r"```console\n(.*?)```", section, re.DOTALL))
        outputs = []
        for line in blocks.replace("\\\n", " ").splitlines():
            if line.startswith("$ lvqsvm "):
                outputs.append(run_cli(*shlex.split(line)[2:]).out)
            else:
                assert line in outputs[-1]
        return outputs

    return run


def test_from_the_raw_rosat_catalogue_to_a_ranked_list(follow, data, tmp_path):
    for folder in ("rosat-bsc", "counterpart-catalogs"):
        for path in (data / "catalogs" / folder).iterdir():
            (tmp_path / path.name).symlink_to(path)
    follow("With X-ray data alone")

    labelled, candidates = (
        Table.read("labelled.fits", mask_invalid=False),
        Table.read("candidates.csv"),
    )
    classes = dict(
        zip(labelled["1RXS"], np.strings.strip(labelled["class"].astype(str)), strict=True)
    )
    reference = Table.read(data / "catalogs/rosat-labelled/rosat_labelled.csv")
    reference = reference[reference["source"] != "openngc"]  # whose AGN it took from other lists
    agrees = [classes[row["name"].removeprefix("1RXS ")] == row["class"] for row in reference]
    assert np.mean(agrees) > 0.97  # it also moved the stars by their proper motions
    assert 1000 < len(candidates) < 15_274
    assert (np.diff(candidates["p_AGN"]) <= 0).all()
    assert not any(classes[name] for name in candidates["1RXS"])


def _near(field, arcsec, rng):
    """Positions `arcsec` from those of `field`, in random directions."""
    angle = rng.uniform(0, 2 * np.pi, len(field))
    ra = field["ra"] + arcsec * ARCSEC * np.cos(angle) / np.cos(np.radians(field["dec"]))
    return [ra % 360, field["dec"] + arcsec * ARCSEC * np.sin(angle)]


@pytest.mark.filterwarnings("ignore:.*W03")  # astropy, on writing the column 1RXS
def test_the_papers_chain_on_a_simulated_field(follow, rng):
    field = simulate_catalog(2500)
    number = np.arange(len(field))
    field["ra"], field["dec"] = (number % 50 - 25) / 10 % 360, (number // 50 - 25) / 10
    fate = rng.choice(5, len(field), p=[0.5, 0.35, 0.05, 0.05, 0.05])
    known, unknown, blended, dark, disputed = (fate == n for n in range(5))

    x_ray = Table(_near(field, 20, rng), names=["RAJ2000", "DEJ2000"])
    x_ray["1RXS"], x_ray["PosErr"] = field["name"], 10
    for theirs, ours in {"Count": "CR", "Extent": "ext", "L_Extent": "extl"}.items():
        x_ray[theirs] = field[ours]
    x_ray["HR1"], x_ray["HR2"] = field["HR1"], field["HR2"]
    x_ray[field["CR"] >= 0.05].write("bright.vot", format="votable")
    x_ray[field["CR"] < 0.05].write("faint.vot", format="votable")

    def optical(rows, arcsec):
        columns = [*_near(rows, arcsec, rng), rows["B"], rows["R"]]
        return Table(columns, names=["RAJ2000", "DEJ2000", "Bmag", "Rmag"])

    Path("usno").mkdir()
    optical(field, 0.5).write("usno/counterparts.fits")
    vstack([optical(field[blended], 6), optical(field, 90)]).write("usno/bystanders.fits")
    seen = field[~dark]
    infrared = [*_near(seen, 1, rng), seen["J"], seen["H"], seen["Ks"]]
    Table(infrared, names=["ra", "dec", "j_m", "h_m", "k_m"]).write("2mass.fits")
    for label, name in {"AGN": "veron", "star": "simbad", "galaxy": "rc3"}.items():
        listed = field[(known & (field["class"] == label)) | disputed]
        Table(_near(listed, 1, rng), names=["RA", "Dec"]).write(f"{name}.csv")

    *_, compared, _, _ = follow("The paper's whole chain")

    truth = dict(zip(field["name"], field["class"], strict=True))
    assert set(Table.read("matched.fits")["1RXS"]) == set(field["name"][~blended & ~dark])
    sample = Table.read("sample.fits", mask_invalid=False)
    labels = {row["1RXS"]: row["class"] for row in sample if row["class"].strip()}
    assert labels == {name: truth[name] for name in field["name"][known]}
    assert float(re.search(r"SVM +10 +([\d.]+)%", compared)[1]) > 98
    assert Path("report.html").exists()

    found = set(Table.read("agn.csv")["1RXS"])
    hidden = set(field["name"][(unknown | disputed) & (field["class"] == "AGN")])
    assert len(found & hidden) > 0.98 * len(hidden)
    assert len(found & hidden) > 0.91 * len(found)  # 0.95, less three standard errors

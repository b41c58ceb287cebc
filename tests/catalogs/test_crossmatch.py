"""``lvqsvm crossmatch`` and ``lvqsvm label``."""

import numpy as np
import pandas as pd
import pytest
from astropy.table import Column, Table

from lvqsvm.catalogs import catalog, read_catalog, write_catalog
from tests.catalogs.naive import field, separations


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write a catalogue in the working directory. Batches are small, so that there are many."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(catalog, "BATCH_ROWS", 50)
    return lambda path, **columns: write_catalog(Table(columns), path)


def on_equator(*arcsec):
    return {"ra": 10 + np.array(arcsec) / 3600, "dec": np.zeros(len(arcsec))}


def counts(outcome, line=1):
    """Rows tried, the four cases, and chance matches."""
    return [float(word) for word in outcome.out.splitlines()[line].split()[-6:]]


def test_cosmos(run_cli, data, tmp_path):
    files = [data / f"catalogs/cosmos-nway/COSMOS_{n}" for n in ("XMM.fits", "OPTICAL.fits.gz")]
    output = tmp_path / "out.fits"
    outcome = run_cli("crossmatch", *files, "--radius", "3*pos_err arcsec", "-o", output)
    assert counts(outcome)[:5] == [1797, 662, 1064, 0, 71]
    assert "positions from RA, DEC" in outcome.err
    table = read_catalog(output)
    assert len(table) == 662 and (table["separation"] <= 3 * table["pos_err"]).all()


@pytest.mark.parametrize("sizes", [(120, 200), (200, 120)])
@pytest.mark.parametrize("radius", ["40arcsec", "err arcsec", "other_err arcsec"])
@pytest.mark.parametrize("keep", ["unique", "nearest", "all"])
def test_agrees_with_brute_force(run_cli, save, rng, sizes, radius, keep):
    first, second = (field(rng, n, 0, 60, 0.12) for n in sizes)
    errors = [rng.uniform(10, 70, n) for n in sizes]
    ids = [2**62 + np.arange(n) for n in sizes]
    save("a.fits", id=ids[0], ra=first[0], dec=first[1], err=errors[0])
    save("b.parquet", id=ids[1], ra=second[0], dec=second[1], other_err=errors[1])
    apart = 3600 * separations(*first, *second)
    near = apart <= {"4": 40, "e": errors[0][:, None], "o": errors[1]}[radius[0]]
    expected, n_same = [], 0
    for i, row in enumerate(near):
        found = sorted(np.flatnonzero(row), key=apart[i].__getitem__)
        n_same += (same := len(found) == 1 and near[:, found[0]].sum() > 1)
        kept = {
            "all": found,
            "nearest": found[:1],
            "unique": found * (len(found) == 1 and not same),
        }
        expected += [(ids[0][i], ids[1][j], len(found)) for j in kept[keep]]
        expected += [(ids[0][i], None, len(found))] * (not kept[keep])
    n = near.sum(1)
    for join in ("left", "inner"):
        options = ["--radius", radius, "--keep", keep, "--join", join, "-o", f"{join}.parquet"]
        outcome = run_cli("crossmatch", "a.fits", "b.parquet", *options)
        table = read_catalog(f"{join}.parquet")
        rows = list(zip(*(table[c].tolist() for c in ("id", "id_2", "n_candidates")), strict=True))
        assert rows == [row for row in expected if row[1] or join == "left"]
        assert counts(outcome)[1:5] == [sum(n == 1) - n_same, sum(n > 1), n_same, sum(n == 0)]
    np.testing.assert_allclose(
        table["separation"], apart[table["id"] - 2**62, table["id_2"] - 2**62]
    )
    assert n_same > 0


def test_each_link_starts_from_the_counterpart_before(run_cli, save):
    save("x.csv", name=["001", "002", "003", "004"], **on_equator(0, 1000, 2000, 3000))
    save("o.csv", name=["near", "lone", "a", "b"], **on_equator(20, 1020, 2010, 2020))
    save("i.csv", name=["decoy", "true"], **on_equator(0, 22))
    chain = ["crossmatch", "x.csv", "o.csv", "i.csv", "--radius", "30arcsec", "--radius", '5"']
    outcome = run_cli(*chain, "--join", "left", "-o", "left.fits")
    assert counts(outcome, 1)[:5] == [4, 2, 1, 0, 1] and counts(outcome, 2)[:5] == [2, 1, 0, 0, 1]
    table = read_catalog("left.fits")
    assert table["name"].tolist() == ["001", "002", "003", "004"]
    assert table["name_2"].tolist() == ["near", "lone", None, None]
    assert table["name_3"].tolist() == ["true", None, None, None]
    assert table["n_candidates"].tolist() == [1, 1, 2, 0]
    assert table["ra"].dtype == float and table["separation_3"][0] == pytest.approx(2)
    run_cli(*chain, "-o", "inner.csv")
    assert read_catalog("inner.csv")["name_3"].tolist() == ["true"]


def test_the_papers_chain_on_a_simulated_field(run_cli, save, rng):
    """Sources 10' apart, with an X-ray position 15" off the object that the other lists hold."""
    ra, dec = (axis.ravel() / 6 for axis in np.mgrid[-5:5, 0:10])
    number, kinds = np.arange(100), rng.choice(["AGN", "star"], 100)
    for name, rows in (("bright.fits", number < 40), ("faint.csv", number >= 40)):
        extra = {"Flag": number[rows]} if name == "bright.fits" else {}
        save(
            name,
            RAJ2000=ra[rows] % 360,
            DEJ2000=dec[rows] + 15 / 3600,
            PosErr=[8] * sum(rows),
            n=number[rows],
            **extra,
        )
    optical = np.r_[number[:90], 0, 1]  # ten have no counterpart, and two have a pair
    save("usno.parquet", ra=ra[optical] % 360, dec=dec[optical], Bmag=optical / 10)
    save("2mass.tbl", ra=ra[5:] % 360, dec=dec[5:] + 2 / 3600, j_m=number[5:] / 20)
    for kind in ("AGN", "star"):
        save(f"{kind}.vot", ra=ra[kinds == kind] % 360, dec=dec[kinds == kind])
    radii = ["--radius", "3*PosErr arcsec", "--radius", "10arcsec"]
    run_cli(
        "crossmatch", "bright.fits,faint.csv", "usno.parquet", "2mass.tbl", *radii, "-o", "m.fits"
    )
    known = ["--known", "AGN=AGN.vot", "--known", "star=star.vot", "--radius", "5arcsec"]
    run_cli("label", "m.fits", *known, "--position", "m.fits=ra,dec", "-o", "l.fits")
    table = read_catalog("l.fits")
    assert table["n"].tolist() == list(range(5, 90))
    assert table["class"].tolist() == kinds[5:90].tolist()
    np.testing.assert_allclose([table["Bmag"] * 10, table["j_m"] * 20], [table["n"]] * 2)


@pytest.mark.parametrize("radius", ["20arcsec", "err arcsec"])
@pytest.mark.parametrize("sizes", [(4000, 5000), (5000, 4000)])
def test_shifting_recovers_a_known_chance_rate(run_cli, tmp_path, rng, sizes, radius):
    first, second = (np.array(field(rng, n, 0, 0, 1)) for n in sizes)
    second[:, :2000] = first[:, :2000]  # true counterparts must not count
    for name, (ra, dec) in (("a", first), ("b", second)):
        write_catalog(Table({"ra": ra, "dec": dec, "err": ra * 0 + 20}), tmp_path / f"{name}.pq")
    files = [tmp_path / "a.pq", tmp_path / "b.pq", "-o", tmp_path / "out.pq"]
    expected = sizes[0] * -np.expm1(-sizes[1] * np.pi * (20 / 3600) ** 2 / 4)
    assert counts(run_cli("crossmatch", *files, "--radius", radius))[5] == pytest.approx(
        expected, 0.1
    )


def test_bad_rows_no_matches_and_no_rows(run_cli, save):
    save("a.csv", ra=["10", "", "10", "10"], dec=[0, 0, 0, 0], err=["1", "1", "0", ""])
    save("b.csv", **on_equator(0))
    outcome = run_cli("crossmatch", "a.csv", "b.csv", "--radius", "err arcmin", "-o", "1.csv")
    assert counts(outcome)[:5] == [4, 1, 0, 0, 3] and "3 row(s) of a.csv" in outcome.err
    save("far.csv", **on_equator(9999))
    save("empty.fits", **on_equator())
    for files in (["b.csv", "far.csv", "b.csv"], ["b.csv", "empty.fits"], ["empty.fits", "b.csv"]):
        outcome = run_cli(
            "crossmatch", *files, "--radius", "1arcsec", "-o", "2.fits", "--overwrite"
        )
        assert "Wrote 0 rows" in outcome.out and "separation" in read_catalog("2.fits").colnames


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--radius", "10"], "needs a unit"),
        (["--radius", "3*err"], "needs a unit"),
        (["--radius", "0arcsec"], "above 0"),
        (["--radius", "3*err arcsec"], "write the radius in arcmin"),
        (["--radius", "3*errr arcmin"], "did you mean 'err'"),
        (["--radius", "1deg", "--radius", "1deg"], "one for each"),
        (["--radius", "1deg", "--position", "c.fits=ra,dec"], "names none of the files"),
        (["--radius", "1deg", "--position", "a=ra"], "two columns"),
        (["--radius", "1deg", "--position", "a=ra,big"], "No row of a.fits has a valid position"),
    ],
)
def test_refusals(run_cli, save, options, message):
    save("a.fits", err=Column([1.0], unit="arcmin"), big=[100.0], **on_equator(0))
    save("b.fits", **on_equator(0))
    assert (
        message in run_cli("crossmatch", "a.fits", "b.fits", *options, "-o", "o.csv", status=2).err
    )


@pytest.mark.parametrize("output", ["o.parquet", "o.fits", "o.csv", "o.vot"])
def test_columns_of_any_parquet_type_come_along(run_cli, save, output):
    frame = pd.DataFrame(on_equator(0, 100)).assign(
        kind=pd.Categorical(["G", "*"]),
        seen=pd.to_datetime(["2020-01-02", None]),
        bands=[[1, 2], [3]],
        good=[True, False],
    )
    frame.to_parquet("a.parquet")
    frame[:1].to_parquet("b.parquet")
    run_cli(
        "crossmatch", "a.parquet", "b.parquet", "--radius", '1"', "--join", "left", "-o", output
    )
    table = read_catalog(output)
    assert (table["kind"].tolist(), table["kind_2"].tolist()) == (["G", "*"], ["G", None])
    assert table["bands_2"].tolist() == ["[1, 2]", None] and "2020-01-02" in table["seen_2"][0]
    assert table["good_2"].tolist()[1] is None
    known = ["--known", "G=a.parquet", "--where", "G:kind == 'G'", "--bring", "G:k=kind"]
    run_cli("label", "a.parquet", *known, "--radius", '1"', "-o", output, "--overwrite")
    assert read_catalog(output)["k"].tolist() == ["G", None]


def test_label_treats_lists_as_alternatives(run_cli, save):
    save("x.csv", **on_equator(0, 100, 200, 300, 400), **{"class": list("vwxyz")})
    save("qso.csv", J_mag=[1, 2, 3], g=[10, 20, -99], **on_equator(1, 103, 201))
    save("blazar.fits", Jmag=[4.5], **on_equator(101))
    save("ngc.csv", Type=["G", "G", "*"], **{"J-Mag": [5, 6, 7]}, **on_equator(200, 300, 400))
    command = [
        "label", "x.csv", "--radius", "5arcsec", "--known", "AGN=qso.csv",
        "--known", "AGN=blazar.fits", "--known", "galaxy=ngc.csv", "--where", "galaxy:Type == 'G'",
        "--bring", "qso.csv:J=J_mag,B=g+0.5", "--bring", "blazar:J=Jmag", "--bring", "ngc:J=J-Mag",
    ]  # fmt: skip
    assert "2 unique, 1 multiple, 1 same, 1 none" in run_cli(*command, "-o", "l.fits").out
    table = read_catalog("l.fits")
    assert table["class"].tolist() == ["AGN", "AGN", None, "galaxy", None]
    assert table["class_case"].tolist() == ["unique", "multiple", "same", "unique", "none"]
    assert table["class_source"].tolist() == ["qso.csv", "blazar.fits", None, "ngc.csv", None]
    assert table["J"].tolist() == [1, 4.5, None, 6, None]
    assert table["class_input"].tolist() == list("vwxyz")
    run_cli(*command, "--prefer", "AGN", "-o", "p.csv", "--unlabelled", "rest.csv")
    assert read_catalog("rest.csv")["class_input"].tolist() == ["z"]
    table = read_catalog("p.csv")
    assert table["class"][2] == "AGN" and table["J"][2] == 3
    assert table["B"].tolist() == [10.5, None, None, None, None]
    assert "no class 'star'" in run_cli(*command, "--prefer", "star", "-o", "q.csv", status=2).err


def test_label_with_no_match(run_cli, save):
    save("x.csv", **on_equator(0))
    save("far.csv", J=[1], **on_equator(999))
    options = ["--known", "AGN=far.csv", "--bring", "AGN:J", "--radius", "1arcsec", "-o", "l.csv"]
    assert "0 have a class" in run_cli("label", "x.csv", *options).out
    assert read_catalog("l.csv")["class_case"].tolist() == ["none"]


def test_label_recovers_the_rosat_samples_quasars(run_cli, data, tmp_path):
    catalogs = data / "catalogs"
    known = f"AGN={catalogs}/counterpart-catalogs/sdss_dr3_quasars.csv.gz"
    options = ["--radius", "3*PosErr arcsec", "--bring", "AGN:J=J_mag", "-o", tmp_path / "l.fits"]
    run_cli("label", catalogs / "rosat-bsc/rosat.vot.gz", "--known", known, *options)
    table = read_catalog(tmp_path / "l.fits")
    sample = read_catalog(catalogs / "rosat-labelled/rosat_labelled.csv")
    sample = sample[sample["source"] == "sdss_dr3_qso"]
    found = {f"1RXS {name}": j for name, j in table["1RXS", "J"][~table["class"].mask]}
    assert [found[name] for name in sample["name"]] == sample["J"].tolist()


def test_a_brought_expression_does_not_hide_a_zero_magnitude(run_cli, tmp_path):
    known, output = tmp_path / "known.csv", tmp_path / "labelled.csv"
    known.write_text("ra,dec,kind,u_mag,g_mag\n1,0,Q,18.5,18\n2,0,Q,0,17.5\n3,0,Q,19.25,19\n")
    command = ("label", known, "--known", f"AGN={known}", "--radius", "1arcsec", "-o", output)
    run_cli(*command, "--bring", "colour=u_mag-g_mag", "--where", "kind=='Q'")
    assert read_catalog(output)["colour"].tolist() == [0.5, None, 0.25]
    assert "letter case" in run_cli(*command, "--where", "kind=='q'", "--overwrite").err

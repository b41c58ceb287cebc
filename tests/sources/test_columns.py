"""Names, codes, ranges and units of the columns that features read."""

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.table import Table

from lvqsvm.catalogs import read_catalog
from lvqsvm.errors import InputError
from lvqsvm.models.tables import columns_of
from lvqsvm.pipelines.sample import prepare_sample
from lvqsvm.pipelines.scaling import robust_scaling
from lvqsvm.study.simulate import simulate_catalog


@pytest.fixture
def table(rng):
    j_band = rng.uniform(-1, 17, 400).round(3)
    return Table(
        {
            "J": j_band * units.mag,
            "H": (j_band - rng.normal(0.5, 0.2, 400)).round(3),
            "ext": (rng.integers(0, 150, 400) * (rng.random(400) < 0.5)) * units.arcsec,
            "CR": rng.lognormal(-2, 1, 400),
            "class": ["AGN", "star"] * 200,
        }
    )


def read(features, table, **options):
    data = columns_of(table)
    X, flags = features.reader(data.names, data.units, **options).read_table(data)
    return X, flags.spelled().tolist()


def settle(table, features="J-H,ext,log10(CR)", **options):
    return prepare_sample(table, features, "class", **options)


@pytest.mark.parametrize("dtype", ["f8", ">f4"])
@pytest.mark.parametrize("n_in_training", [0, 1, 250])
@pytest.mark.parametrize("code", [-99, -999, -9999, 99.9, 99.999, 99, -9.9])
def test_a_code_never_becomes_a_measurement(table, code, n_in_training, dtype):
    table["J"] = table["J"].astype(dtype)
    table["J"][:n_in_training] = code
    sample = settle(table)
    assert len(sample.X) == 400 - n_in_training
    table["J"][-1] = code
    X, flags = read(sample.features, table[-2:])
    assert flags == ["", "missing J (a code)"]
    assert np.isnan(X[1, 0])


def test_a_true_99_and_a_true_0_are_kept(table):
    table["ext"][:40] = 99
    sample = settle(table)
    assert len(sample.X) == 400
    table["ext"][:5] = [99, 0, -99, -1, 99.9]
    assert read(sample.features, table[:5])[1] == ["", "", *["missing ext (a code)"] * 3]


def test_a_code_inside_the_range_shows_by_its_numbers(table, rng):
    table["velocity"] = rng.normal(0, 100, 400).round()
    table["velocity"][:60] = -99
    assert settle(table, "velocity").rows.min() == 60


def test_magnitudes_that_are_all_zero_are_missing(table):
    features, alone = settle(table).features, settle(table, "J").features
    table["J"][:2], table["H"][0] = 0, 0
    assert read(features, table[:2])[1] == ["missing J (zero magnitudes)", ""]
    assert read(alone, table[:1])[1] == ["missing J (zero magnitudes)"]


def test_a_colour_of_zero_is_a_value(table):
    table["J-H"] = (table["J"] - table["H"]).round(1)
    table["J-H"][:50] = 0
    assert len(settle(table, "J-H").X) == 400


def test_sdss_quasars_without_2mass_are_missing_to_a_model_of_rosat(data):
    rosat = read_catalog(data / "catalogs/rosat-labelled/rosat_labelled.csv")
    quasars = pd.read_csv(data / "catalogs/counterpart-catalogs/sdss_dr3_quasars.csv.gz")
    mapping = {"J": "J_mag", "H": "H_mag", "Ks": "K_mag"}
    X, _ = read(settle(rosat, "J-H,H-Ks").features, quasars, columns=mapping)
    assert np.isfinite(X).all(axis=1).sum() == 6192


def test_declared_codes_are_stored_or_given_later(table):
    table["ext"][:3] = [7, 8, 9]
    sample = settle(table, missing={"ext": [7]})
    assert 7 not in sample.X[:, 1]
    flags = read(sample.features, table[:3], missing={"ext": 8})[1]
    assert flags == ["missing ext (a code)"] * 2 + [""]
    with pytest.raises(InputError, match="did you mean 'ext'"):
        settle(table, missing={"exte": 7})


def test_strays_in_training_do_not_widen_the_range(table):
    table["H"][:2] = [500, 1e15]
    sample = settle(table)
    assert sample.faults == {"H out of range": 2}
    table["H"][:4], table["CR"][4] = [20, 60, -np.inf, np.nan], 0
    expected = ["", "H out of range", "H out of range", "missing H", "undefined log10(CR)"]
    assert read(sample.features, table[:5])[1] == expected


def test_a_rare_class_far_from_the_others_is_no_stray(table):
    table["class"][:4] = "rare"
    table["H"][:4] += 1000
    assert settle(table).usage["rare"] == (4, 0)


def test_fresh_rows_of_a_long_tail_are_seldom_flagged(rng):
    def draw(n_rows):
        return {"flux": rng.lognormal(-30, 2, n_rows), "class": np.arange(n_rows) % 2}

    X, _ = read(settle(draw(500), "flux").features, draw(50_000))
    assert np.isnan(X).mean() < 1e-3


def test_another_unit_is_converted_or_refused(table):
    sample = settle(table)
    table["ext"] = table["ext"].to("arcmin")
    np.testing.assert_allclose(read(sample.features, table)[0], sample.X)
    table["J"].unit = "mJy"
    with pytest.raises(InputError, match="is in mJy, but the model was trained on mag"):
        read(sample.features, table)


@pytest.mark.parametrize(
    "names",
    [
        ["Bmag", "Rmag", "Count", "Extent", "L_Extent", "Jmag", "Hmag", "Kmag"],
        ["b", "r", "cr", "EXT", "extl", "j_m", "h_m", "k_m"],
    ],
)
def test_presets_find_the_archives_names(names):
    table = simulate_catalog(300)
    sample = settle(table, "10d")
    table.rename_columns(["B", "R", "CR", "ext", "extl", "J", "H", "Ks"], names)
    np.testing.assert_array_equal(settle(table, "10d").X, sample.X)
    np.testing.assert_array_equal(read(sample.features, table)[0][sample.rows], sample.X)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["l", "b", "J", "CR"], "no column 'B'"),  # galactic latitude
        (["B", "Jmag", "j_m", "CR"], "both 'Jmag' and 'j_m'"),
    ],
)
def test_a_doubtful_name_is_not_guessed(names, message):
    features = settle(simulate_catalog(100), "2d").features
    with pytest.raises(InputError, match=message):
        features.reader(names, {})


def test_a_typed_name_is_not_taken_for_a_lookalike(table):
    table["l"], table["b"], table["Bmag"], table["B-R"] = [table["J"]] * 4
    with pytest.raises(InputError, match="add --column B=Bmag"):
        settle(table, "B-J")
    assert settle(table, "2*B-R,j").features.input_names == ("B-R", "J")


def test_a_column_mapped_in_training_is_preferred_later(table):
    table["K"] = table["H"] - 1
    sample = settle(table, "J-H", columns={"H": "K"})
    assert sample.features.input_names == ("J", "H")
    np.testing.assert_array_equal(read(sample.features, table)[0], sample.X)


def test_one_wrong_value_hardly_moves_the_scale(rng):
    X = np.column_stack([rng.normal(5, 2, 1000), np.arange(1000) < 3, np.full(1000, 0.1)])
    X[0, 0] = 1000
    offset, scale = robust_scaling(X)
    np.testing.assert_allclose(offset, [5, 0.003, 0.1], rtol=0.05)
    np.testing.assert_allclose(scale, [2, X[:, 1].std(), 1], rtol=0.06)

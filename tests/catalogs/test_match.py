"""Pairs and positions, against brute force and astropy."""

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import Column, MaskedColumn, Table

from lvqsvm import InputError, thread_limit
from lvqsvm.catalogs import match_pairs, matching, read_catalog
from lvqsvm.catalogs.catalog import Catalog
from lvqsvm.catalogs.positions import find_position
from lvqsvm.catalogs.tables import from_astropy
from tests.catalogs.naive import field, separations


def assert_brute_force(first, second, radius):
    index1, index2, separation = match_pairs(*first, *second, radius * u.deg)
    apart = separations(*first, *second)
    expected = np.nonzero(apart <= np.reshape(radius, (-1, 1)))
    np.testing.assert_array_equal((index1, index2), expected)
    np.testing.assert_allclose(separation.to_value(u.deg), apart[expected], 1e-8, 1e-12)
    return len(index1)


@pytest.mark.parametrize("centre", [(0, 0), (360, -45), (10, 90), (200, -90), (0, 89.9), (99, 30)])
@pytest.mark.parametrize("size", [1e-5, 0.01, 1, 80])
@pytest.mark.parametrize("sizes", [(60, 300), (300, 60)])
def test_agrees_with_brute_force(rng, centre, size, sizes):
    first, second = (field(rng, n, *centre, size) for n in sizes)
    assert assert_brute_force(first, second, size / 4) > 0
    radii = size * 10 ** rng.uniform(-4, 0, sizes[0])
    radii[:5] = 1, 200, np.nan, -1, np.inf
    assert_brute_force(first, second, radii)


def test_the_poles_and_both_ends_of_ra():
    ra, dec = np.array([[0, 360, -1e-20, 359.9999, 0, 123, 0, 321], [0, 0, 0, 0, 90, 90, -90, -90]])
    assert assert_brute_force((ra, dec), (ra, dec), 1 / 3600) == 24


def test_a_radius_of_zero_finds_equal_positions(rng):
    ra, dec = field(rng, 100, 0, 0, 90)
    np.testing.assert_array_equal(match_pairs(ra, dec, ra, dec, 0 * u.deg)[:2], [range(100)] * 2)


def test_many_pairs_on_any_number_of_threads(rng):
    first, second = field(rng, 8, 0, 0, 1), field(rng, 140_000, 0, 0, 1)
    for n_threads in (1, 2):
        with thread_limit(n_threads):
            assert assert_brute_force(first, second, 0.5) > 100_000


def test_cosmos_equals_astropy(data):
    xmm = read_catalog(data / "catalogs/cosmos-nway/COSMOS_XMM.fits")
    optical = Table.read(data / "catalogs/cosmos-nway/COSMOS_OPTICAL.fits.gz")  # big-endian
    radius = 3 * xmm["pos_err"].value * u.arcsec
    found = match_pairs(xmm["RA"], xmm["DEC"], optical["RA"], optical["DEC"], radius)
    x, o = (SkyCoord(t["RA"], t["DEC"], unit="deg") for t in (xmm, optical))
    j, i, apart, _ = x.search_around_sky(o, radius.max())
    assert set(zip(*found[:2], strict=True)) == set(map(tuple, np.c_[i, j][apart <= radius[i]]))
    counts = np.bincount(found[0], minlength=len(xmm))
    assert (len(found[0]), sum(counts == 1), sum(counts > 1)) == (3905, 662, 1064)


@pytest.mark.parametrize("swap", [False, True])
def test_a_bad_position_skips_that_row_alone(swap):
    ra = MaskedColumn([0, np.nan, 0, np.inf, -999, 0, 0], mask=[1, 0, 0, 0, 0, 0, 0])
    lists = [(ra, [0, 0, 91, 0, 0, np.nan, 0]), ([np.nan, 0], [0, 0])]
    first, second = lists[::-1] if swap else lists
    found = match_pairs(*first, *second, 180 * u.deg)
    assert [index.tolist() for index in found[:2]] == ([[1], [6]] if swap else [[6], [1]])


def test_units_and_empty_lists():
    ra = Column([np.pi], unit="rad")
    radius = MaskedColumn([1.0], unit="arcmin")
    assert match_pairs(ra, [0], [180], 59 * u.arcsec, radius)[2].to_value(
        "arcsec"
    ) == pytest.approx(59)
    radius.mask = True
    assert len(match_pairs(ra, [0], [180], [0], radius)[0]) == 0
    for lists in ([[], [], [1], [1]], [[1], [1], [], []]):
        assert [len(part) for part in match_pairs(*lists, 1 * u.deg)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("dec", "radius", "message"),
    [
        ([0], 10, "needs a unit"),
        ([0], 10 * u.m, "must hold angles"),
        ([0], [1, 2] * u.deg, "one for each"),
        ([0], -1 * u.deg, "zero or more"),
        ([0, 1], 1 * u.deg, "one length"),
    ],
)
def test_refusals(dec, radius, message):
    with pytest.raises(InputError, match=message):
        match_pairs([0], dec, [0], [0], radius)


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(matching, "MAX_PAIRS", 99)
    with pytest.raises(InputError, match="over 99 pairs"):
        match_pairs(*np.zeros((4, 10)), 1 * u.deg)


def position_of(*columns):
    catalog = Catalog.in_memory(from_astropy(Table(list(columns))))
    return np.ravel(find_position(catalog).read(next(catalog.batches())))


@pytest.mark.parametrize(
    ("ra", "dec", "expected"),
    [
        ("01 30 00", "-00 30 00", (22.5, -0.5)),
        ("01:30:00.0", "-00:01:30", (22.5, -0.025)),
        ("1h30m00s", "+10d30m36s", (22.5, 10.51)),
        ("22d30m00s", "\N{MINUS SIGN}0°30'00\"", (22.5, -0.5)),
        ("01 30.5", "10 30", (22.625, 10.5)),
        ("22.5", "-0.5", (22.5, -0.5)),
        ("25 00 00", "10 00 00", (np.nan, np.nan)),
        ("01 75 00", "10 00 00", (np.nan, np.nan)),
        ("01 30 00", "unknown", (np.nan, np.nan)),
    ],
)
def test_positions_as_text(ra, dec, expected):
    np.testing.assert_allclose(position_of(Column([ra], "RA"), Column([dec], "Dec")), expected)


def test_positions_by_unit_ucd_and_parts():
    found = position_of(
        Column([2.0], "ra", unit="hourangle"), Column([-np.pi / 4], "de", unit="rad")
    )
    np.testing.assert_allclose(found, (30, -45))
    main = [
        Column([5.0], n, meta={"ucd": f"pos.eq.{c};meta.main"})
        for n, c in (("a", "ra"), ("b", "dec"))
    ]
    assert position_of(Column([1.0], "ra"), Column([1.0], "dec"), *main).tolist() == [5, 5]
    parts = {"RAh": 1, "RAm": 30, "RAs": 0, "DE-": "-", "DEd": 0, "DEm": 30, "DEs": 0}
    assert position_of(*(Column([v], name) for name, v in parts.items())).tolist() == [22.5, -0.5]


@pytest.mark.parametrize(
    "names", [("RA1950", "DE1950"), ("pm_ra", "pm_dec"), ("x_ra", "x_dec", "o_ra", "o_dec")]
)
def test_no_guess_at_doubtful_positions(names):
    ucds = ("pos.eq.ra;meta.main", "pos.eq.dec;meta.main") if "1950" in names[0] else [""] * 4
    with pytest.raises(InputError, match="--position"):
        position_of(*(Column([1.0], n, meta={"ucd": c}) for n, c in zip(names, ucds, strict=False)))

"""What is written reads back the same, here and in astropy and pandas."""

import csv

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from lvqsvm import InputError
from lvqsvm.catalogs import read_catalog, write_catalog
from tests.catalogs.test_read import cells


@pytest.fixture
def table():
    table = Table({"name": ["007", "-00 30 00", 'a,"b"'], "B-V": [0.1, 1 / 3, 1e-300]})
    table["id"] = MaskedColumn([2**63 - 1, 0, 1237653651835781245], mask=[0, 1, 0])
    table["ext"] = MaskedColumn([0, -32768, 1], mask=[0, 0, 1], dtype=">i2", unit="arcsec")
    table["CR"] = MaskedColumn([1, 0.25, 3], mask=[1, 0, 0], dtype=">f4", unit="ct/s")
    table["class"] = MaskedColumn(["AGN", "star", "x"], mask=[0, 0, 1])
    return table


@pytest.mark.parametrize("kind", ["csv", "tsv.gz", "fits", "FITS.gz", "parquet", "vot", "ecsv"])
def test_round_trip(tmp_path, table, kind):
    write_catalog(table, tmp_path / f"t.{kind}")
    found = read_catalog(tmp_path / f"t.{kind}")
    assert cells(found) == cells(table)
    if kind not in ("csv", "tsv.gz"):
        assert (found["ext"].unit, found["CR"].unit) == ("arcsec", "ct/s")
    write_catalog(table[:0], tmp_path / f"t.{kind}")
    assert cells(read_catalog(tmp_path / f"t.{kind}")) == cells(table[:0])


def test_ipac(tmp_path):
    table = Table({"name": ["a", "b"], "j_m": MaskedColumn([1.5, 2], mask=[0, 1], unit="mag")})
    write_catalog(table, tmp_path / "t.tbl")
    assert cells(read_catalog(tmp_path / "t.tbl")) == cells(table)


@pytest.mark.parametrize("kind", ["fits", "vot", "ecsv"])
def test_astropy_reads_it(tmp_path, table, kind):
    write_catalog(table, tmp_path / f"t.{kind}")
    found = Table.read(tmp_path / f"t.{kind}")
    for name in ("name", "id", "ext", "CR"):
        assert (found[name].tolist(), found[name].unit) == (table[name].tolist(), table[name].unit)


@pytest.mark.filterwarnings("ignore:No table..len")
def test_others_read_the_parquet(tmp_path, table):
    write_catalog(table, tmp_path / "t.parquet")
    frame = pd.read_parquet(tmp_path / "t.parquet", dtype_backend="numpy_nullable")
    assert frame["id"].tolist() == [2**63 - 1, pd.NA, 1237653651835781245]
    write_catalog(table["name", "CR"], tmp_path / "t.parquet")
    found = Table.read(tmp_path / "t.parquet")
    assert found["CR"].unit == "ct/s" and found["name"].tolist() == table["name"].tolist()


def test_fits_holds_every_kind_of_column(tmp_path):
    table = Table(
        {"text": ["é", "long" * 100], "bytes": [b"a", b"bc"], "array": [[1.0, 2], [3, 4]]}
    )
    for kind in ("i1", "u1", "u2", "u4", "u8"):
        table[kind] = MaskedColumn([np.iinfo(kind).max, 0], mask=[0, 1], dtype=kind)
    table["bool"] = MaskedColumn([False, True], mask=[0, 1])
    write_catalog(table, tmp_path / "t.fits")
    with fits.open(tmp_path / "t.fits") as file:
        file.verify("exception")
    assert cells(read_catalog(tmp_path / "t.fits")) == cells(table)


def test_text_does_not_become_a_formula(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "+cmd|'/C x'!A0", "'=quoted", "-00 30 00", "+27:43:03"]
    table = Table({"=name": texts, "x": [-1.5] * 6})
    write_catalog(table, tmp_path / "t.csv")
    with open(tmp_path / "t.csv") as file:
        written = [row[0] for row in csv.reader(file)]
    assert written == [f"'{text}" for text in ["=name", *texts[:4]]] + texts[4:]
    assert cells(read_catalog(tmp_path / "t.csv")) == cells(table)


def test_a_row_with_no_values_stays_a_row(tmp_path):
    write_catalog(Table({"x": [1, np.nan, 3], "y": [1, np.nan, 3]}), tmp_path / "t.csv")
    assert read_catalog(tmp_path / "t.csv")["x"].tolist() == [1, None, 3]


def test_a_refusal_leaves_the_old_file(tmp_path, table):
    (tmp_path / "t.dat").write_text("old")
    with pytest.raises(InputError, match="numbers and one label"):
        write_catalog(table, tmp_path / "t.dat")
    with pytest.raises(InputError, match="gives no format"):
        write_catalog(table, tmp_path / "t.xlsx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]

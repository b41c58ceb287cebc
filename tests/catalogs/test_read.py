"""Real downloads, and files as people save them."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from lvqsvm import InputError
from lvqsvm.catalogs import delimited, open_catalog, read_catalog
from lvqsvm.catalogs.positions import find_position

# The shape, and the first row's position where the file has one.
ARCHIVES = {
    "archive-formats/aas_mrt_cds2.dat": (215, 29, None),
    "archive-formats/cds_readme/table1.dat": (15, 18, (99.71875, 2.032889)),
    "archive-formats/cds_readme/table5.dat.gz": (49, 10, None),
    "archive-formats/cscview_source_search.tsv": (187, 64, (15.90645, -72.02591)),
    "archive-formats/gaia_result.ecsv": (5, 153, (280.000253, -60.002596)),
    "archive-formats/gavo_rosat_photons_scs.xml": (1273, 9, (77.6581, 1.68358)),
    "archive-formats/heasarc_rosmaster.fits": (63, 7, (187.28, 2.05)),
    "archive-formats/irsa_2mass_m16.tbl": (929, 32, (274.429506, -13.870547)),
    "archive-formats/simbad_script_query_coo.txt": (65, 11, (83.633076, 22.014493)),
    "archive-formats/skyserver_xid_im.csv": (18, 7, (2.023443, 14.83982)),
    "archive-formats/topcat_fits_plus_bzcat.fits": (793, 21, (0.488542, -10.521469)),
    "archive-formats/vizier_1rxs_50.fits": (50, 30, (0, -39.48403)),
    "archive-formats/vizier_1rxs_50.tsv": (50, 30, (0, -39.48403)),
    "archive-formats/vizier_kang2010.xml": (50, 22, None),
    "benchmarks/magic04.data.gz": (19020, 11, None),
    "benchmarks/svmguide1_train.csv": (3089, 5, None),
    "chandra-muwclass/CSCv2_TD_allwise.csv.gz": (3012, 79, (0.039067, 13.938386)),
    "chandra-muwclass/TD_MRT.dat.gz": (2941, 63, (0.039115, 13.938493)),
    "counterpart-catalogs/BAT105.csv.gz": (1632, 22, (0.228, -7.164)),
    "counterpart-catalogs/OpenNGC.csv.gz": (13969, 32, (2.112708, 27.717667)),
    "counterpart-catalogs/bzcat5.csv.gz": (3376, 15, (0.084958, -32.350278)),
    "counterpart-catalogs/exocat1.vot.gz": (2347, 108, (0.168286, -69.675804)),
    "counterpart-catalogs/lepine2011_mdwarfs.csv.gz": (8889, 32, (0.163528, 18.48885)),
    "counterpart-catalogs/sdss_dr3_quasars.csv.gz": (46420, 23, (0.038605, 15.298476)),
    "counterpart-catalogs/veron2010_bright_quasars.tsv": (6515, 10, (0.011667, -35.059167)),
    "rosat-bsc/rosat.vot.gz": (18806, 12, (0, -39.48403)),
    "sdss/SDSS_ptsrc_train.tab.gz": (9000, 5, None),
}


def cells(table):
    return {name: table[name].tolist() for name in table.colnames}


def read_text(tmp_path, text, name="t.csv", **options):
    (tmp_path / name).write_bytes(text.encode())
    return read_catalog(tmp_path / name, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ARCHIVES)
def test_archive_downloads(data, name):
    *shape, position = ARCHIVES[name]
    catalog = open_catalog(data / "catalogs" / name)
    table = read_catalog(catalog)
    assert [len(table), len(table.columns)] == shape
    if position:
        ra, dec = find_position(catalog).read(next(catalog.batches()))
        assert (ra[0], dec[0]) == pytest.approx(position, abs=1e-6)


def test_one_table_as_tsv_and_as_ascii_fits(data):
    tsv, ascii_fits = (
        read_catalog(data / f"catalogs/archive-formats/vizier_1rxs_50.{kind}")
        for kind in ("tsv", "fits")
    )
    assert tsv["L_Extent"].tolist()[:3] == [None, None, 1]  # astropy reads the blanks as 0
    for name in ("1RXS", "L_Extent", "Extent", "PosErr", "PrioFlags"):
        assert tsv[name].tolist() == ascii_fits[name].tolist()
    assert tsv["Count"].unit == ascii_fits["Count"].unit == "ct/s"
    np.testing.assert_allclose(tsv["Count"], ascii_fits["Count"], rtol=1e-6)


def test_names_nulls_and_identifiers_of_real_files(data):
    rosat = read_catalog(data / "catalogs/rosat-bsc/rosat.vot.gz")
    assert rosat.colnames[0] == "1RXS"
    assert [rosat[name].mask.sum() for name in ("PosErr", "Count", "e_Count")] == [58, 9, 63]
    sdss = read_catalog(data / "catalogs/archive-formats/skyserver_xid_im.csv")
    assert sdss["objid"].tolist()[0] == 1237653651835781245


def test_csv_agrees_with_pandas(data):
    path = data / "catalogs/rosat-labelled/rosat_labelled.csv"
    expected = pd.read_csv(path)
    pd.testing.assert_frame_equal(read_catalog(path).to_pandas(), expected, check_dtype=False)


def test_a_file_of_many_tables_asks_which(data):
    path = data / "catalogs/archive-formats/vizier_many_tables.xml"
    with pytest.raises(InputError, match=r"360 tables; choose one with --table.*I/40/catalog"):
        read_catalog(path)
    assert cells(read_catalog(path, "I/40/catalog")) == cells(read_catalog(path, 4))


def test_many_tables_in_fits_and_in_text(tmp_path):
    hdus = [fits.BinTableHDU(Table({"a": [n]}), name=f"T{n}") for n in (1, 2)]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "t.fits")
    text = "#Table\tx:\n#Name: T1\nb,c\n1,2\n\n#Table\ty:\n#Name: T2\na\n2\n\n#Table\tz:\n"
    (tmp_path / "t.tsv").write_text(text)
    for name in ("t.fits", "t.tsv"):
        assert cells(read_catalog(tmp_path / name, "t2")) == {"a": [2]}
        with pytest.raises(InputError, match=r"1 \(T1\), 2 \(T2\)"):
            read_catalog(tmp_path / name)
    assert cells(read_catalog(tmp_path / "t.tsv", 1)) == {"b": [1], "c": [2]}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "id,J,n\n007,1.5,3\nA b,,-4\n",
        "\ufeffid,J,n\r\n007,1.5,3\r\nA b,,-4",
        "id,J,n\r007,1.5,3\rA b,NaN,-4\r",
        "sep=;\nid;J;n\n007;1,5;3\nA b;;-4\n",
        'id,J,n\n007,"1,5",3\nA b,#N/A,\N{MINUS SIGN}4\n',
        "id\tJ\tn\n007\t1.5\t+3\nA b\tnull\t-4\n",
        "id | J | n\n---|---|---\n007 | 1.5 | 3\nA b | -- | -4\n",
        'id   J    n\n007  1.5  3\n"A b"  nan -4\n',
        "My sources,,\n,,\nid,J,n\n007,1.5,3\n,,\n\nA b,,-4\n,,\n",
        "My sources\n\nid,J,n,\n007,1.5,3,\nA b,,-4,\n",
        "# made by hand\n# id,J,n\n007,1.5,3\n# checked\nA b,,-4\n",
        '"id", "J", "n"\n"007", "1.5", "3"\n"A b", "", "-4"\n',
        "id,J,n\n,mag,\n007,1.5,3\nA b,,-4\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    expected = {"id": ["007", "A b"], "J": [1.5, None], "n": [3, -4]}
    assert cells(read_text(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["007", "8"], ["007", "8"]),
        (["007.5", "8"], [7.5, 8.0]),
        (["9007199254740993", ""], [9007199254740993, None]),
        (["18446744073709551615", "1"], [2**64 - 1, 1]),
        (["1" * 25, "1"], ["1" * 25, "1"]),
        (['"1,234"', "2.5"], ["1,234", "2.5"]),
        (["\uff15\uff0e\uff14", "\u22122"], [5.4, -2.0]),
        (["10\u00b2", "2"], ["10\u00b2", "2"]),
        (["1.5", "-nan(ind)"], [1.5, None]),
        (["-nan(ind)", "1.5"], [None, 1.5]),
        (["none", "none"], ["none", "none"]),
        (["None", "AGN"], ["None", "AGN"]),
        (['"two\nlines"', '5" apart'], ["two\nlines", '5" apart']),
    ],
)
def test_types_of_cells(tmp_path, written, read):
    text = "n,x\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(written))
    found = read_text(tmp_path, text)["x"].tolist()
    assert found == read and type(found[0]) is type(read[0])


def test_blocks_may_end_anywhere(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 37)
    rows = [f'{n},"line {n}\nand, more"\n' for n in range(100)] + ["1.5,last\n"]
    assert cells(read_text(tmp_path, "x,note\n" + "".join(rows))) == {
        "x": [*range(100), 1.5],
        "note": [f"line {n}\nand, more" for n in range(100)] + ["last"],
    }


@pytest.mark.parametrize(
    ("late", "expected"),
    [("2.25", [1.5, 2.25]), (" 2 ", [1.5, 2]), ("NA", [1.5, None]), ("faint", ["1.50", "faint"])],
)
def test_a_late_cell_still_decides_its_column(tmp_path, monkeypatch, late, expected):
    monkeypatch.setattr(delimited, "_BLOCK", 500)
    table = read_text(tmp_path, "n,x\n" + "1,1.50\n" * 400 + f"2,{late}\n")
    assert len(table) == 401 and table["x"][-2:].tolist() == expected


def test_a_row_of_totals_decides_no_type(tmp_path):
    text = "name,id,code\na,4295806720123456789,007\nb,4295806720123456791,008\nTotal,8.6E+18,7.5\n"
    with pytest.warns(UserWarning, match="the last row is no source"):
        table = read_text(tmp_path, text)
    assert table["id"].tolist() == [4295806720123456789, 4295806720123456791]
    assert table["code"].tolist() == ["007", "008"]


@pytest.mark.parametrize("row", ["b,2", "b,2,2,2", '"b,2,2'])
def test_a_damaged_row_is_kept_without_values(tmp_path, row):
    with pytest.warns(UserWarning, match="1 row.* do not have the header's 3 cells"):
        table = read_text(tmp_path, f"id,J,H\na,1,1\n{row}\nc,3,3\nd,4,4\n")
    assert table["J"].tolist() == table["H"].tolist() == [1, None, 3, 4]
    assert table["id"][1] == row.strip('"')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"1.5,2.5\n3.5,4.5\n", "has no header"),
        (b"000,0,7\n039,0,0\n", "has no header"),
        ("name,J\nRöntgen,1\n".encode("cp1252"), "save it as UTF-8"),
        (b"PK\x03\x04", "save the table as CSV"),
        (b"<!DOCTYPE html><html>", "web page"),
        (gzip.compress(b"a,b\n1,2\n"), "add .gz"),
        (b"PAR1 and no more", "cannot be read"),
        (b"SIMPLE  = T", "cannot be read"),
        (b"<?xml version='1.0'?><VOTABLE><RESOURCE>", "cannot be read"),
        (b"<VOTABLE><BINARY><STREAM href='rows.bin'/>", "at another address"),
        (b"# %ECSV 1.0\n# ---\n# [\n", "cannot be read"),
        (b"a,b\n" + b"1" * 3_000_000, "line of over"),
        (b"a," * 30_000 + b"a\n", "the limit is 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        read_catalog(tmp_path / "t.csv")


@pytest.mark.parametrize("name", ["t.fits", "t.fits.gz", "t.parquet", "t.vot"])
def test_a_download_that_was_cut_short(tmp_path, rng, name):
    path = tmp_path / name
    Table({"x": rng.random(5000)}).write(path, format="votable" if name == "t.vot" else None)
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(InputError, match=name):
        read_catalog(path)


def test_a_damaged_fits_header(tmp_path):
    Table({"x": [1]}).write(path := tmp_path / "t.fits")
    path.write_bytes(path.read_bytes().replace(b"'K ", b"',K"))
    with pytest.raises(InputError, match="cannot be read"):
        read_catalog(path)


@pytest.mark.parametrize("name", ["t.fits", "t.parquet", "t.vot", "t.ecsv"])
def test_files_that_astropy_wrote(tmp_path, name):
    table = Table({"id": [2**62 + 1, 2], "name": ["a", "bc"], "good": [True, False]})
    table["n"] = MaskedColumn([7, 0], mask=[True, False], dtype="i2", unit="ct")
    table["J"] = MaskedColumn([1.5, 2.5], mask=[False, True], dtype="f4", unit="mag")
    table.write(tmp_path / name, format="votable" if name == "t.vot" else None)
    found = read_catalog(tmp_path / name)
    assert cells(found) == cells(table)
    assert (found["n"].unit, found["J"].unit) == ("ct", "mag")
    assert all(column.dtype.isnative for column in found.itercols())


def test_scaled_unsigned_and_array_columns_of_fits(tmp_path):
    columns = [
        fits.Column("J", "I", null=-1, array=[1500, -1]),
        fits.Column("u", "K", bzero=2**63, array=np.array([2**64 - 1, 0], "u8")),
        fits.Column("v", "2E", array=[[1, 2], [3, np.nan]]),
        fits.Column("w", "PJ()", array=np.array([[1], [2, 3]], object)),
    ]
    fits.BinTableHDU.from_columns(columns).writeto(tmp_path / "t.fits")
    fits.setval(tmp_path / "t.fits", "TSCAL1", value=0.01, ext=1)
    assert cells(read_catalog(tmp_path / "t.fits")) == {
        "J": [15.0, None],
        "u": [2**64 - 1, 0],
        "v": [[1, 2], [3, None]],
        "w": ["[1]", "[2, 3]"],
    }


def test_a_folder_is_one_catalogue_in_natural_order(tmp_path):
    (tmp_path / "part10.csv").write_text("y,x\nc,2.5\n")
    pq.write_table(pa.table({"x": [1], "y": ["b"]}), tmp_path / "part2.parquet")
    (tmp_path / "_notes.csv").write_text("unrelated\n")
    assert cells(read_catalog(tmp_path)) == {"x": [1, 2.5], "y": ["b", "c"]}


def test_partition_keys_come_back_as_columns(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "zone": [10, 9]}), tmp_path, ["zone"])
    assert cells(read_catalog(tmp_path)) == {"x": [2, 1], "zone": [9, 10]}


@pytest.mark.parametrize("footer", ["Total,3.5", '"Grand total:",3.5\n,\n', "SUM,3.5\n", "```\n"])
def test_a_footer_is_no_source(tmp_path, footer):
    (tmp_path / "sheet.csv").write_text(f"id,CR\n1,1.5\n2,2\n{footer}")
    with pytest.warns(UserWarning, match="last row is no source"):
        table = read_catalog(tmp_path / "sheet.csv")
    assert table["id"].tolist() == [1, 2] and table["CR"].tolist() == [1.5, 2]


def test_a_source_whose_name_starts_like_a_total_is_kept(tmp_path):
    (tmp_path / "sheet.csv").write_text("name,CR\nTotal,1.5\nSUMSS J0012,2\n")
    assert len(read_catalog(tmp_path / "sheet.csv")) == 2

"""Streaming gives what working in memory does, and holds only a few batches."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import MaskedColumn, Table

from lvqsvm import InputError
from lvqsvm.catalogs import catalog, delimited, read_catalog, scan, stream, write_catalog, writing
from tests.catalogs.test_read import cells


def sign(values, units):
    x = values["x"]
    return {"flag": (np.where(np.isnan(x), -1, x > 0), ["minus", "plus"]), "twice": 2 * x}


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(catalog, "BATCH_ROWS", 64)
    monkeypatch.setattr(delimited, "_BLOCK", 2000)


@pytest.fixture
def table(rng):
    x = MaskedColumn(rng.normal(size=300), mask=rng.random(300) < 0.1, unit="mag")
    names = ["0" * (n // 50 + 2) for n in range(300)]  # the longest come last
    return Table({"id": 2**62 + np.arange(300), "x": x, "flag": names})


@pytest.mark.parametrize("source", ["csv", "fits", "parquet"])
@pytest.mark.parametrize("target", ["csv", "fits", "parquet", "ecsv"])
def test_equals_the_work_in_memory(tmp_path, small_batches, table, source, target):
    inputs = [tmp_path / f"{n}.{source}" for n in range(2)]
    write_catalog(table[:100], inputs[0])
    write_catalog(table["flag", "x", "id"][100:], inputs[1])
    seen = []
    output = tmp_path / f"out.{target}"
    summary = stream(inputs, output, ["x"], sign, lambda *told: seen.append(told))
    found, x = cells(read_catalog(output)), table["x"].tolist()
    flags = [None if value is None else "plus" if value > 0 else "minus" for value in x]
    assert list(map(int, found.pop("id"))) == table["id"].tolist()
    assert found == {
        "x": x,
        "flag_input": table["flag"].tolist(),
        "flag": flags,
        "twice": (2 * table["x"]).tolist(),
    }
    assert (summary.n_written, summary.renamed) == (300, {"flag": "flag_input"})
    assert summary.counts == {"flag": Counter(flag or "" for flag in flags)}
    assert len(seen) > 3 and seen[-1] == (300, 300)


def test_cells_pass_through_and_a_late_decimal_is_no_error(tmp_path):
    rows = ["007,1.50,1"] * 400_000 + ["008,1e3,1.5", "009,,oops"]
    (tmp_path / "in.csv").write_text("\n".join(["id,y,x", *rows]))
    stream(tmp_path / "in.csv", tmp_path / "out.csv", ["x"], sign)
    last = (tmp_path / "out.csv").read_text().splitlines()[-3:]
    assert last == ["007,1.50,1,plus,2", "008,1e3,1.5,plus,3", "009,,oops,,"]
    stream(tmp_path / "in.csv", tmp_path / "out.parquet", ["x"], sign)
    assert pq.read_table(tmp_path / "out.parquet")[-3:].to_pydict() == {
        "id": ["007", "008", "009"],
        "y": ["1.50", "1e3", None],
        "x": [1, 1.5, None],
        "flag": ["plus", "plus", ""],
        "twice": [2, 3, None],
    }


def test_select_ranks_and_scan_writes_nothing(tmp_path, small_batches, table):
    write_catalog(table, tmp_path / "in.parquet")
    twice = 2 * table["x"].filled(np.nan)
    scanned = [new["twice"] for new in scan(tmp_path / "in.parquet", ["x"], sign)]
    np.testing.assert_array_equal(np.concatenate(scanned), twice)
    summary = stream(tmp_path / "in.parquet", tmp_path / "o.fits", ["x"], sign, select=("twice", 1))
    best = sorted(twice[twice >= 1], reverse=True)
    assert read_catalog(tmp_path / "o.fits")["twice"].tolist() == best
    assert (summary.n_rows, summary.n_written) == (300, len(best))


def test_refusals_come_before_any_work(tmp_path, table, monkeypatch):
    def never(values, units):
        pytest.fail("work began")

    first, second = tmp_path / "a.fits", tmp_path / "b.fits"
    write_catalog(table, first)
    other_unit = table.copy()
    other_unit["x"].unit = "Jy"
    for other, message in [(table["id", "x"], r"differ \(flag"), (other_unit, "is in Jy")]:
        write_catalog(other, second)
        with pytest.raises(InputError, match=message):
            stream([first, second], tmp_path / "out.csv", ["x"], never)
    with pytest.raises(InputError, match="no column 'flags': did you mean 'flag'"):
        stream(first, tmp_path / "out.csv", ["flags"], never)
    monkeypatch.setattr(writing, "MAX_WHOLE_ROWS", 299)
    with pytest.raises(InputError, match="built in memory"):
        stream(first, tmp_path / "out.vot", ["x"], never)


@pytest.mark.parametrize("name", ["out.csv", "out.fits", "out.parquet"])
def test_an_interrupt_leaves_the_old_output(tmp_path, small_batches, table, name):
    def interrupted(values, units):
        if 0 < len(values["x"]) < 64:
            raise KeyboardInterrupt
        return sign(values, units)

    write_catalog(table, tmp_path / "in.fits")
    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        stream(tmp_path / "in.fits", tmp_path / name, ["x"], interrupted)
    assert (tmp_path / name).read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_memory_is_that_of_a_few_batches(tmp_path, rng):
    def watch(values, units):
        held.append(pa.total_allocated_bytes())
        return sign(values, units)

    held = []
    pq.write_table(
        pa.table({"x": rng.random(4_000_000)}),
        tmp_path / "in.parquet",
        4_000_000,
        use_dictionary=False,
    )
    stream(tmp_path / "in.parquet", tmp_path / "out.parquet", ["x"], watch)
    assert max(held) - held[0] < 12e6  # its one row group has 32 MB


def test_parquet_to_parquet_imports_little(tmp_path, table):
    write_catalog(table, tmp_path / "in.parquet")
    script = (
        "import sys, lvqsvm.catalogs as c\n"
        "new = lambda v, u: {'y': v['x'], 'z': ((v['x'] > 0).view('i1'), 'ab')}\n"
        "c.stream(sys.argv[1], sys.argv[2], ['x'], new)\n"
        "print({'astropy', 'pandas', 'dask', 'pyarrow.compute'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "in.parquet", tmp_path / "out.parquet"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"

"""Dask, with real worker processes on this machine."""

import functools
import os
import pickle
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from astropy.table import Table

from lvqsvm import InputError
from lvqsvm.catalogs import cluster, crossmatch, stream, stream_on_cluster, write_catalog
from lvqsvm.kernels.threads import thread_count
from tests.catalogs.naive import field

N_FILES = 6


@pytest.fixture(scope="module")
def client():
    with cluster.connect(None, 2) as client:
        yield client


@pytest.fixture
def survey(tmp_path, rng):
    (tmp_path / "survey").mkdir()
    for n in range(N_FILES):
        ra, dec = field(rng, 100, 0, 0, 0.2)
        table = Table({"x": 100 * n + np.arange(100), "ra": ra, "dec": dec})
        write_catalog(table, tmp_path / f"survey/part{n}.parquet")
    return tmp_path / "survey"


def parity(values, units):
    return {"parity": (values["x"].astype(int) % 2, ["even", "odd"])}


def troubled(trigger: Path, values, units):
    """On the fourth file, do once what `trigger` says: end this worker, or fail."""
    if 300 in values["x"] and trigger.exists():
        for _ in range(300):  # until another file is done
            if not any(trigger.parent.glob("out/_part-*")):
                time.sleep(0.1)
        wanted = trigger.read_text()
        trigger.unlink()
        if wanted == "exit":
            os._exit(1)
        raise RuntimeError("stopped")
    return parity(values, units)


def threads(values, units):
    return {"threads": np.full(len(values["x"]), thread_count())}


def run(client, survey, compute, identity="model", **options):
    output, address = survey.with_name("out"), client.scheduler.address
    return stream_on_cluster(
        survey, output, ["x"], compute, identity=identity, scheduler=address, **options
    )


def assert_equals_streaming(survey, summary):
    assert summary == stream(survey, survey.with_name("one.parquet"), ["x"], parity)
    found, expected = (pd.read_parquet(survey.with_name(name)) for name in ("out", "one.parquet"))
    pd.testing.assert_frame_equal(found, expected)


def test_the_local_cluster_is_private(client):
    def listening():
        found = psutil.Process().net_connections()
        return [each.laddr.ip for each in found if each.status == psutil.CONN_LISTEN]

    assert set(listening()).union(*client.run(listening).values()) == {"127.0.0.1"}
    addresses = [client.scheduler.address, *client.nthreads()]
    assert len(addresses) == 3 and all("//127.0.0.1:" in address for address in addresses)


def test_kernels_keep_to_one_thread_in_a_task(client, survey):
    before = client.run(thread_count)
    run(client, survey, threads)
    assert set(pd.read_parquet(survey.with_name("out"))["threads"]) == {1}
    assert client.run(thread_count) == before


def test_a_stopped_run_resumes_without_redoing_a_file(client, survey):
    trigger, output = survey.with_name("trigger"), survey.with_name("out")
    trigger.write_text("fail")
    with pytest.raises(RuntimeError, match="stopped"):
        run(client, survey, functools.partial(troubled, trigger))
    files = [output / f"{record.name[1:]}.parquet" for record in output.glob("_part-*")]
    done = {file: file.stat().st_mtime_ns for file in files}
    assert 0 < len(done) < N_FILES
    with pytest.raises(InputError, match="another model"):
        run(client, survey, parity, identity="other")
    assert_equals_streaming(survey, run(client, survey, parity))
    assert done == {file: file.stat().st_mtime_ns for file in done}

    (survey / "part5.parquet").unlink()
    with pytest.raises(InputError, match="cannot be resumed"):
        run(client, survey, parity)
    assert_equals_streaming(survey, run(client, survey, parity, overwrite=True))


def test_a_folder_of_other_files_is_never_touched(client, survey):
    survey.with_name("out").mkdir()
    (theirs := survey.with_name("out") / "part-1.parquet").write_text("theirs")
    with pytest.raises(InputError, match="not the folder of a run"):
        run(client, survey, parity, overwrite=True)
    assert theirs.read_text() == "theirs"


@pytest.mark.parametrize("swap", [False, True])
def test_crossmatch_resumes_and_equals_streaming(client, survey, run_cli, rng, monkeypatch, swap):
    monkeypatch.chdir(survey.parent)
    ra, dec = field(rng, 50, 0, 0, 0.2)
    write_catalog(Table({"ra": ra, "dec": dec, "err": rng.uniform(9, 60, 50)}), "x.fits")
    files = ["survey", "x.fits"] if swap else ["x.fits", "survey"]
    command = ["crossmatch", *files, "--radius", "err arcsec", "--keep", "all", "-o"]
    on_dask = [*command, "dask.csv", "--scheduler", client.scheduler.address]

    def full_disk(*arguments):
        raise InputError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(crossmatch, "write_joined", full_disk)
        run_cli(*on_dask, status=2)
    outcome, expected = run_cli(*on_dask), run_cli(*command, "here.csv")
    assert "Resuming: 6 of 6" in outcome.err
    assert outcome.out.replace("dask", "here") == expected.out
    assert Path("dask.csv").read_text() == Path("here.csv").read_text()
    assert len(Path("dask.csv").read_text().splitlines()) > 20 and not list(Path().glob(".*"))


def test_shared_work_travels_without_what_a_task_has_cached():
    shared = cluster._Shared(pickle.dumps(functools.partial(parity)))
    shared.work.cache = threading.Lock()  # which cannot be pickled
    assert pickle.loads(pickle.dumps(shared)).work.func is parity


def test_a_worker_that_dies_loses_and_doubles_nothing(client, survey):
    (trigger := survey.with_name("trigger")).write_text("exit")
    summary = run(client, survey, functools.partial(troubled, trigger))
    assert not trigger.exists()
    assert_equals_streaming(survey, summary)

"""Running the streaming code on Dask, a file to a task, so that a killed run can be resumed.

A task's results appear in the run's folder whole or not at all, under a name that depends on its
file alone. Running it twice, as Dask does when a worker dies, therefore doubles nothing.
"""

import functools
import hashlib
import json
import logging
import os
import pickle
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lvqsvm import __version__
from lvqsvm.atomic import replacing
from lvqsvm.catalogs.catalog import Catalog, Progress, extension
from lvqsvm.catalogs.matching import Pairs, check_pair_count
from lvqsvm.catalogs.reading import Inputs, open_catalog
from lvqsvm.catalogs.search import Found, Runner, Search
from lvqsvm.catalogs.streaming import Compute, Extension, Summary
from lvqsvm.catalogs.writing import write_batches
from lvqsvm.errors import InputError
from lvqsvm.kernels.threads import thread_count, thread_limit

log = logging.getLogger(__name__)

# Parquet readers pass over names that start with an underscore or a dot.
_MANIFEST = "_lvqsvm_run"
_LEFTOVERS = ".????????-*part-*"


@contextmanager
def connect(scheduler: str | None, workers: int | None) -> Iterator[Any]:
    """A client of the cluster at `scheduler`, or of a new one that only this machine can reach."""
    if (scheduler is None) == (workers is None):
        raise InputError("Give either --scheduler or --workers.")
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError("This needs Dask: pip install 'dask[dataframe,distributed]'.") from None
    with ExitStack() as stack:
        if workers is not None:
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=max(1, thread_count() // workers),
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.ERROR,
            )
            scheduler = stack.enter_context(cluster).scheduler_address
        try:
            client = Client(scheduler, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"No Dask scheduler answers at {scheduler}; check it.") from None
        yield stack.enter_context(client)


class _OneThread:
    """Dask gives a task one thread. Holds kernels to that while any of a worker's tasks runs."""

    lock, n_tasks, limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if _OneThread.n_tasks == 0:
                self.limit.enter_context(thread_limit(1))
            _OneThread.n_tasks += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            _OneThread.n_tasks -= 1
            if _OneThread.n_tasks == 0:
                self.limit.close()


class _Shared:
    """Work that travels as the bytes it was first pickled to.

    One worker sends it to another while a task is filling its caches. Pickling it anew would then
    fail, and Dask would retry for ever.
    """

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _Shared, (self.pickled,)

    @functools.cached_property
    def work(self) -> Callable[[Catalog, Path], None]:
        return pickle.loads(self.pickled)


def _task(shared: _Shared, part: Catalog, record: Path) -> None:
    if not record.with_name(_MANIFEST).exists():
        raise InputError(f"A worker cannot see {record.parent}; use a shared file system.")
    with _OneThread():
        shared.work(part, record)


def _empty(folder: Path) -> None:
    """Remove what runs write, and nothing else."""
    for pattern in ("_part-*", "part-*.parquet", _LEFTOVERS, _MANIFEST):
        for file in folder.glob(pattern):
            file.unlink()


def _claim(folder: Path, catalog: Catalog, identity: str, overwrite: bool) -> None:
    """Make `folder` this run's: new, or left by the same work on the same files."""
    files = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in catalog.paths]
    digest = hashlib.sha256(json.dumps([__version__, identity, files]).encode()).hexdigest()
    manifest = folder / _MANIFEST
    if any(folder.resolve() in (file.resolve(), *file.resolve().parents) for file in catalog.paths):
        raise InputError(f"The output {folder} is or holds an input; choose another name.")
    if manifest.is_file():
        if manifest.read_text() == digest:
            return
        if not overwrite:
            raise InputError(
                f"{folder} is from a run with another model, options or input files, so it cannot "
                "be resumed; add --overwrite to start again."
            )
        _empty(folder)
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not the folder of a run; choose another name.")
    folder.mkdir(exist_ok=True)
    with replacing(manifest) as temporary:
        temporary.write_text(digest)


def _records(folder: Path, catalog: Catalog) -> list[Path]:
    """For each file, the name of the record that marks it as done."""
    return [folder.resolve() / f"_part-{number:06}" for number in range(len(catalog.paths))]


def _run(
    client: Any,
    work: Callable[[Catalog, Path], None],
    catalog: Catalog,
    folder: Path,
    progress: Progress | None,
) -> list[Path]:
    """``work(part, record)`` for each file that has no record yet. Gives all the records."""
    from distributed import KilledWorker, as_completed
    from distributed.protocol.pickle import dumps

    records = _records(folder, catalog)
    todo = [(part, r) for part, r in zip(catalog.parts, records, strict=True) if not r.exists()]
    if len(todo) < len(records):
        log.info("Resuming: %d of %d files are done.", len(records) - len(todo), len(records))
    # It is sent once, and rebuilt if its worker dies.
    shared = client.submit(_Shared, dumps(work), pure=False)
    futures = {client.submit(_task, shared, *task, pure=False): task[0] for task in todo}
    done = catalog.n_rows - sum(part.n_rows for part, _ in todo)
    for future in as_completed(futures, loop=client.loop):
        try:
            future.result()
        except KilledWorker:
            raise InputError(
                f"Workers keep dying on {futures[future]}; give them more memory and run again."
            ) from None
        done += futures[future].n_rows
        if progress:
            progress(done, catalog.n_rows)
    for file in folder.glob(_LEFTOVERS):
        file.unlink(missing_ok=True)
    return records


def _output_of(record: Path) -> Path:
    return record.with_name(f"{record.name[1:]}.parquet")


def _extend_part(columns: Sequence[str], compute: Compute, part: Catalog, record: Path) -> None:
    extend, manifest = Extension(part, columns, compute), record.with_name(_MANIFEST)

    def batches() -> Iterator[pa.RecordBatch]:
        run = manifest.read_text()
        yield from map(extend, part.batches())
        if manifest.read_text() != run:  # a task can outlive the client that sent it
            raise InputError(f"Another run has taken over {record.parent}.")

    write_batches(_output_of(record), extend.schema, batches())
    with replacing(record) as temporary:
        temporary.write_text(json.dumps([extend.summary.n_rows, extend.summary.counts]))


def stream_on_cluster(
    inputs: Inputs,
    output: str | os.PathLike[str],
    columns: Sequence[str],
    compute: Compute,
    *,
    identity: str,
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """`stream` on Dask, into a folder with a Parquet file for each input file, in their order.

    A folder left by a killed run is resumed if the files and `identity`, any text that stands for
    what `compute` does, are the same. Otherwise it is refused, or with `overwrite` started again.
    """
    catalog, folder = open_catalog(inputs), Path(output)
    if extension(folder) not in ("", ".parquet", ".pq"):
        raise InputError(f"On Dask the output is a folder of Parquet files; rename {folder}.")
    summary = Extension(catalog, columns, compute).summary
    _claim(folder, catalog, identity, overwrite)
    for record in _records(folder, catalog):
        if not _output_of(record).exists():
            record.unlink(missing_ok=True)
    with connect(scheduler, workers) as client:
        work = functools.partial(_extend_part, columns, compute)
        for record in _run(client, work, catalog, folder, progress):
            n_rows, counts = json.loads(record.read_text())
            summary.n_rows = summary.n_written = summary.n_rows + n_rows
            for name, count in counts.items():
                summary.counts[name] += Counter(count)
    return summary


def _search_part(search: Search, part: Catalog, record: Path) -> None:
    found = search(part)
    rows = pa.BufferOutputStream()
    with pa.ipc.new_stream(rows, found.rows.schema) as writer:
        writer.write_table(found.rows)
    with replacing(record) as temporary, temporary.open("wb") as file:
        counts = np.array([found.n_rows, found.n_bad])
        np.savez(file, *found.pairs, found.shift, np.frombuffer(rows.getvalue(), np.uint8), counts)


def _read_found(record: Path) -> Found:
    with np.load(record) as file:
        *pairs, shift, rows, counts = file.values()
    return Found(Pairs(*pairs), shift, pa.ipc.open_stream(rows).read_all(), *counts.tolist())


def _identity(search: Search, catalog: Catalog) -> str:
    side, held = search.streamed, hashlib.sha256()
    for array in search.held:
        held.update(array.data)
    radius = side.radius and (side.radius.expression.source, side.radius.scale)
    return repr((held.hexdigest(), side.position, side.names, radius, catalog.schema, search.keep))


@contextmanager
def searching(client: Any, output: Path, progress: Progress | None) -> Iterator[Runner]:
    """Search on Dask. Each file's pairs wait in a hidden folder beside `output` until success."""
    folders: list[Path] = []

    def run(search: Search, catalog: Catalog) -> Found:
        if len(catalog.paths) < 2:
            return search(catalog, progress)
        folders.append(output.with_name(f".{output.name}.pairs{len(folders)}"))
        _claim(folders[-1], catalog, _identity(search, catalog), overwrite=True)
        work = functools.partial(_search_part, search)
        found, n_pairs = [], 0
        for record in _run(client, work, catalog, folders[-1], progress):
            found.append(_read_found(record))
            check_pair_count(n_pairs := n_pairs + len(found[-1].shift))
        return Found.joined(found)

    yield run
    for folder in folders:
        _empty(folder)
        folder.rmdir()

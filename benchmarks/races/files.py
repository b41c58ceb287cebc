"""Files: reading, writing, and the whole ``lvqsvm classify`` process."""

import functools
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet as pq

import lvqsvm
from benchmarks.race import Absent, Agreement, Race, peer, race, same_labels
from benchmarks.races.svm import INTELEX, intel_svc
from benchmarks.timing import peak_resident
from lvqsvm.study.simulate import simulate_catalog, simulate_workload

_NAMES = [f"x{number}" for number in range(10)]
_ASTROPY_FORMATS = {"csv": "ascii.csv", "fits": "fits", "parquet": "parquet", "vot": "votable"}


@race
class Classify(Race):
    """Whole processes, imports included: an identifier and ten features in, four columns added."""

    train_rows: int = 2773

    @functools.cached_property
    def training(self):
        X, y = simulate_workload(self.train_rows)
        return X, np.array(["other", "AGN"])[y]

    @functools.cached_property
    def input(self):
        X, _ = simulate_workload(self.rows, seed=1)
        table = pa.table({"id": np.arange(self.rows), **dict(zip(_NAMES, X.T, strict=True))})
        pq.write_table(table, self.folder / "in.parquet", use_dictionary=False)
        return self.folder / "in.parquet"

    def _process(self, output, *arguments):
        def call(wait=psutil.Popen.wait):
            output.unlink(missing_ok=True)
            limits = {f"{name}_NUM_THREADS": str(self.threads) for name in ("NUMBA", "OMP")}
            with open(self.folder / "log.txt", "w") as log:
                command = [sys.executable, *arguments, output]
                streams = {"stdout": log, "stderr": subprocess.STDOUT}
                process = psutil.Popen(command, env=os.environ | limits, **streams)
            wait(process)
            assert process.returncode == 0, Path(log.name).read_text()
            return output

        return call

    def ours(self):
        from astropy.table import Table

        X, y = self.training
        table = Table([*X.T, y], names=[*_NAMES, "class"])
        model = self.folder / "svm.lvqsvm"
        lvqsvm.save(lvqsvm.SourceClassifier(_NAMES, lvqsvm.SVM()).fit(table, label="class"), model)
        command = ("-m", "lvqsvm", "classify", model, self.input, "-o")
        return self._process(self.folder / "ours.parquet", *command)

    @peer("pyarrow + intelex", INTELEX[1])
    def script(self):
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import cross_val_predict
        from sklearn.preprocessing import StandardScaler

        scaler, svc = StandardScaler(), intel_svc(self.threads)
        X, y = scaler.fit_transform(self.training[0]), self.training[1]
        scores = cross_val_predict(svc, X, y, method="decision_function")
        parts = (_NAMES, scaler, svc.fit(X, y), LogisticRegression().fit(scores[:, None], y))
        (self.folder / "svm.pickle").write_bytes(pickle.dumps(parts))
        script = Path(__file__).with_name("classify_script.py")
        arguments = (script, self.folder / "svm.pickle", self.input)
        return self._process(self.folder / "theirs.parquet", *arguments)

    def peak_memory(self, call):
        peaks = []
        call(wait=lambda process: peaks.append(peak_resident(process, process.wait)))
        return peaks[0]

    def agreement(self, ours, theirs):
        columns = (pq.read_table(path, columns=["predicted_class"])[0] for path in (ours, theirs))
        ours, theirs = (pa.compute.equal(c.cast(pa.string()), "AGN").to_numpy() for c in columns)
        return same_labels(ours, theirs, 0.99)


@race
class _FileRace(Race):
    """A simulated catalogue of twelve columns, between a file and an astropy Table."""

    suffix: str

    @functools.cached_property
    def table(self):
        return simulate_catalog(self.rows)

    def path(self, name):
        return self.folder / f"{name}.{self.suffix}"

    def for_arrow(self, **by_suffix):
        if self.suffix not in by_suffix:
            raise Absent("pyarrow does not know this format")
        return by_suffix[self.suffix]

    def agreement(self, ours, theirs):
        same = all(
            np.array_equal(ours[n], np.asarray(theirs[n], ours[n].dtype)) for n in ours.colnames
        )
        return Agreement(same and len(ours) == self.rows, "same cells" if same else "other cells")


@race
class Read(_FileRace):
    def ours(self):
        self.table.write(self.path("in"), format=_ASTROPY_FORMATS[self.suffix])
        return functools.partial(lvqsvm.catalogs.read_catalog, self.path("in"))

    @peer("astropy")
    def astropy(self):
        return lambda: type(self.table).read(self.path("in"), format=_ASTROPY_FORMATS[self.suffix])

    @peer("pyarrow")
    def pyarrow(self):
        read = self.for_arrow(csv=pa.csv.read_csv, parquet=pq.read_table)

        def call():
            rows = read(self.path("in"))
            columns = [
                c.to_numpy().astype(str) if c.type == "string" else c.to_numpy() for c in rows
            ]
            return type(self.table)(columns, names=rows.column_names, copy=False)

        return call


@race
class Write(_FileRace):
    def _writing(self, name, write):
        def call():
            write(self.path(name))
            return self.path(name)

        return call

    def ours(self):
        return self._writing("ours", functools.partial(lvqsvm.catalogs.write_catalog, self.table))

    @peer("astropy")
    def astropy(self):
        options = {"format": _ASTROPY_FORMATS[self.suffix], "overwrite": True}
        return self._writing("astropy", functools.partial(self.table.write, **options))

    @peer("pyarrow")
    def pyarrow(self):
        plain = functools.partial(pq.write_table, use_dictionary=["class"], write_statistics=False)
        write = self.for_arrow(csv=pa.csv.write_csv, parquet=plain)
        columns = {name: np.asarray(column) for name, column in self.table.items()}
        return self._writing("pyarrow", lambda path: write(pa.table(columns), path))

    def agreement(self, ours, theirs):
        return super().agreement(*map(lvqsvm.catalogs.read_catalog, (ours, theirs)))

"""What is timed: the targets, the sweep over other shapes, and the SVM's growth with size."""

from typing import NamedTuple

from benchmarks.race import Race
from benchmarks.races.files import Classify, Read, Write
from benchmarks.races.kalman import KalmanForward, KalmanGaps, KalmanRegression
from benchmarks.races.lvq import LvqFit, LvqPredict
from benchmarks.races.perceptron import MlpFit, MlpPredict, SlpFit, SlpPredict
from benchmarks.races.pipelines import (
    ClassifyTable,
    Expressions,
    Probabilities,
    Resample,
    SourceFit,
)
from benchmarks.races.rbf import RbfFit, RbfPredict
from benchmarks.races.sky import Crossmatch
from benchmarks.races.svm import LinearSvmFit, OneRow, SvmFit, SvmPredict, SvmSolvers


class Case(NamedTuple):
    title: str
    race: Race
    target: float  # the least ratio to the fastest peer
    headline: bool = False  # shown in the README
    most_mb: int | None = None


_NO_LIBSVM = {"without": ("scikit-learn",)}

# fmt: off
TARGETS = [
    Case("SVM fit, RBF, 2,773 rows", SvmFit(rows=2773), 4),
    Case("SVM fit, RBF, 20,000 rows", SvmFit(rows=20_000), 4, headline=True),
    Case("SVM fit, RBF, 100,000 rows", SvmFit(rows=100_000, **_NO_LIBSVM), 5, most_mb=1000),
    Case("SVM fit, MAGIC, C = 1", SvmFit(rows=19_020, source="magic"), 4),
    Case("SVM fit, MAGIC, C = 30", SvmFit(rows=19_020, source="magic", C=30), 4),
    Case("SVM fit, linear, 20,000 rows", LinearSvmFit(rows=20_000), 10),
    Case("SVM decision_function, about 1,750 vectors",
         SvmPredict(rows=80_000, train_rows=20_000, method="decision_function"), 3.5),
    Case("SVM predict, about 1,750 vectors",
         SvmPredict(rows=80_000, train_rows=20_000), 6, headline=True),
    Case("OLVQ1 training, 200 vectors", LvqFit(rows=2773), 20, headline=True),
    Case("LVQ predict, 200 x 10, float32",
         LvqPredict(rows=1_000_000, dtype="float32"), 3, headline=True),
    Case("LVQ predict, the same with vote=7", LvqPredict(rows=300_000, dtype="float32", vote=7), 4),
    Case("SLP training, one update a row", SlpFit(rows=2773), 2.5, headline=True),
    Case("SLP predict, 100,000 rows", SlpPredict(rows=100_000), 2.5),
    Case("SLP predict, 2,000,000 rows", SlpPredict(rows=2_000_000), 2.5),
    Case("MLP training, 16 units, batches of 32", MlpFit(rows=2773, epochs=50), 3),
    Case("MLP predict, 16 units", MlpPredict(rows=100_000), 3),
    Case("Kalman filter, 1,000 x 3,000", KalmanForward(rows=1000), 5, headline=True),
    Case("Kalman filter, gaps and a variance a pixel", KalmanGaps(rows=1000), 100),
    Case("Kalman regression, 500 x 1,000", KalmanRegression(rows=500, pixels=1000), 10),
    Case("RBF network fit, 20,000 rows, 200 centres", RbfFit(rows=20_000), 3),
    Case("RBF network predict, 200 centres", RbfPredict(rows=200_000), 3),
    Case("Cross-match, 125,000 x 3,000,000", Crossmatch(rows=3_000_000), 10, headline=True),
    Case("One row from Python, SVM of about 360 vectors", OneRow(rows=1000), 8, headline=True),
    Case("lvqsvm classify, 5 M rows, Parquet to Parquet",
         Classify(rows=5_000_000), 3, headline=True, most_mb=500),
]

# Each changes one thing from the usual case.
_SHAPES = [
    *({"source": "blobs", "features": n} for n in (2, 37, 500)),
    *({"source": "blobs", "classes": n} for n in (3, 20)),
    {"dtype": "float32"},
    {"strings": True},
]
_SIZES = (10, 1000)

WIDTH = [
    *(SvmFit(rows=n) for n in (10, 300, 7000)),
    *(SvmFit(rows=2000, **shape) for shape in _SHAPES),
    *(SvmFit(rows=2000, **other) for other in ({"kernel": "poly"}, {"C": 0.01}, {"C": 1000})),
    SvmFit(rows=20_000, source="sdss", **_NO_LIBSVM),
    SvmFit(rows=5000, source="magic"),
    *(SvmFit(rows=n, source="blobs", features=d, **_NO_LIBSVM)
      for n, d in ((8000, 300), (15_000, 500), (25_000, 200))),
    *(kind(rows=4000, source="noise", features=3) for kind in (SvmFit, LinearSvmFit)),
    SvmFit(rows=1962, source="speech"),
    *(LinearSvmFit(rows=n) for n in (10, 300)),
    *(LinearSvmFit(rows=1000, **shape) for shape in _SHAPES[:5]),
    *(SvmPredict(rows=n) for n in _SIZES),
    *(SvmPredict(rows=3000, train_rows=1500, **shape) for shape in _SHAPES),
    *(SvmPredict(rows=10_000, kernel=kernel) for kernel in ("linear", "poly")),
    SvmPredict(rows=3000, train_rows=1500, source="blobs", classes=5, method="decision_function"),
    *(LvqFit(rows=2773, steps=20_000, **shape) for shape in _SHAPES[:6]),
    *(LvqFit(rows=20_000, steps=20_000, vectors=n) for n in (10, 5000)),
    *(LvqFit(rows=n, steps=5000, choose=True) for n in (2773, 10_000)),
    *(LvqPredict(rows=n) for n in (*_SIZES, 100_000)),
    *(LvqPredict(rows=20_000, **shape) for shape in _SHAPES),
    *(LvqPredict(rows=20_000, train_rows=20_000, vectors=n, vote=vote)
      for n in (10, 5000) for vote in (1, 7)),
    *(kind(rows=n, epochs=10) for kind in (SlpFit, MlpFit) for n in (300, 30_000)),
    *(kind(rows=2000, epochs=20, **shape) for kind in (SlpFit, MlpFit) for shape in _SHAPES),
    MlpFit(rows=2773, epochs=50, batch=256),
    *(kind(rows=n) for kind in (SlpPredict, MlpPredict, RbfPredict) for n in _SIZES),
    *(kind(rows=30_000, **shape)
      for kind in (SlpPredict, MlpPredict, RbfPredict) for shape in _SHAPES),
    *(RbfFit(rows=3000, **shape) for shape in _SHAPES),
    RbfFit(rows=300, centers=10),
    RbfFit(rows=5000, centers=1000),
    *(KalmanForward(rows=n, pixels=pixels) for n, pixels in ((1, 3000), (10, 3000), (10_000, 100))),
    KalmanForward(rows=300, dtype="float32"),
    KalmanGaps(rows=100, pixels=1000, smooth=True),
    *(KalmanRegression(rows=n, pixels=p) for n, p in ((10, 1000), (5000, 20), (2000, 300))),
    *(Crossmatch(rows=n, sources=sources) for n, sources in ((10, 10), (10_000, 300_000))),
    Crossmatch(rows=300_000, sources=2000, arcsec=3600),
    *(SourceFit(rows=2773, method=method) for method in ("svm", "slp")),
    *(kind(rows=n, method=method) for kind in (Probabilities, ClassifyTable)
      for n in (10, 100_000) for method in ("svm", "slp")),
    *(Expressions(rows=n) for n in (10, 1_000_000)),
    *(Resample(rows=n) for n in (1, 500)),
    *(kind(rows=n, suffix=suffix) for kind in (Read, Write)
      for n, suffix in ((10, "csv"), (50_000, "csv"), (300_000, "fits"), (300_000, "parquet"),
                        (3000, "vot"))),
]

GROWTH = [
    *(SvmSolvers(rows=n) for n in (300, 1000, 2000, 7000, 20_000)),
    *(SvmSolvers(rows=n, **_NO_LIBSVM) for n in (60_000, 200_000)),
]
# fmt: on

"""Input past a stated limit is refused before it can fill the memory."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from astropy.io import fits

_CAPPED = """
import resource, sys
import numpy as np, psutil, lvqsvm
import astropy.table, pyarrow.csv
from lvqsvm import RBFNetwork, SVM, catalogs, spectra
from lvqsvm.models.expression import parse

X = np.random.default_rng(0).normal(size=(124_735, 2))
cap = psutil.Process().memory_info().data + 2**30
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for attempt in sys.argv[1:]:
    try:
        print(eval(attempt))
    except lvqsvm.InputError as refusal:
        print(refusal)
"""

REFUSALS = {
    "catalogs.read_catalog('line.csv.gz')": "a line of over",
    "catalogs.read_catalog('wide.csv')": "the limit is 20,000",
    "catalogs.read_catalog('rows.fits')": "cut short",
    "catalogs.read_catalog('wide.dat')": "wide.dat",
    "catalogs.read_codebook('wide.dat')": "wide.dat",
    "spectra.read_spectra('line.txt')": "MiB",
    "lvqsvm.load('packed.model')": "it is compressed",
    "parse('(' * 900 + 'J' + ')' * 900)": "nested more than 50",
    "parse('J+' * 10**6 + 'J')": "100,000",
    "SVM(solver='dense').fit(X, X[:, 0] > 0)": "needs about 622,353 MB",
    "RBFNetwork('all').fit(X, X[:, 0] > 0)": "10,000",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's RLIMIT_DATA")
def test_refusals_under_a_cap_of_one_gigabyte(tmp_path):
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"1" * 2**24) * 256)  # 4 GiB unpacked
    with open(tmp_path / "line.txt", "wb") as file:
        file.truncate(2**32)
    (tmp_path / "wide.csv").write_text(("a," * 30_000 + "\n") * 2)
    (tmp_path / "wide.dat").write_text("2000000000\n1 2 A\n")
    fits.BinTableHDU(np.zeros(3, [("J", float)])).writeto(tmp_path / "few.fits")
    count, claim = (b"NAXIS2  = %20d" % n for n in (3, 10**12))
    (tmp_path / "rows.fits").write_bytes((tmp_path / "few.fits").read_bytes().replace(count, claim))
    with zipfile.ZipFile(tmp_path / "packed.model", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", " " * 2**24)

    command = [sys.executable, "-c", _CAPPED, *REFUSALS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    for line, expected in zip(done.stdout.splitlines(), REFUSALS.values(), strict=True):
        assert expected in line

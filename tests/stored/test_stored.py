"""Model files of every released format must open and answer as they did."""

import pkgutil
import re
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import lvqsvm
from lvqsvm import models
from lvqsvm.models.base import Model
from lvqsvm.models.file import FORMAT_VERSION
from tests.stored.make import answers

FILES = sorted(Path(__file__).parent.glob("format*/*.model"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_gives_its_stored_answers(path):
    given, expected = (dict(np.load(path.with_suffix(f".{n}.npz"))) for n in ("given", "answers"))
    found = answers(lvqsvm.load(path), given)
    assert expected
    for name, values in expected.items():
        if values.dtype.kind == "f":  # spectra pass through float32, whose sums vary with the CPU
            tolerance = 1e-3 if path.stem == "spectral" else 1e-9
            np.testing.assert_allclose(found[name], values, rtol=tolerance, atol=1e-12)
        else:
            np.testing.assert_array_equal(found[name], values)


def test_every_kind_of_model_is_stored():
    for module in pkgutil.iter_modules(models.__path__):
        import_module(f"{models.__name__}.{module.name}")
    current = [path for path in FILES if path.parent.name == f"format{FORMAT_VERSION}"]
    headers = "".join(zipfile.Path(path, "model.json").read_text() for path in current)
    assert set(re.findall(r'"kind": "(.*)"', headers)) == set(Model.kinds)

import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data. A file missing from it is a failure."""
    if "LVQSVM_DATA" not in os.environ:
        pytest.skip("set LVQSVM_DATA to the folder of real data")
    return Path(os.environ["LVQSVM_DATA"]).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(0)

import os
from pathlib import Path
from typing import NamedTuple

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


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run_cli(capsys):
    """Run ``lvqsvm`` in this process, and check its exit status: 0 unless `status` says so."""
    from lvqsvm.cli.main import main

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run

import pandas as pd
import pytest

from lvqsvm.study.simulate import simulate_catalog

FIVE = "B+2.5*log10(CR),J+2.5*log10(CR),B-V,J-H,H-Ks"


@pytest.fixture(scope="session")
def rosat_file(data):
    return data / "catalogs/rosat-labelled/rosat_labelled.csv"


@pytest.fixture(scope="session")
def rosat(rosat_file):
    """The 1,773 real rows that have all of `FIVE`."""
    return pd.read_csv(rosat_file).dropna(subset=["B", "V"]).reset_index(drop=True)


@pytest.fixture
def simulated():
    return simulate_catalog(600)

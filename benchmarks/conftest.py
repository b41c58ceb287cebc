"""Options, and the tables printed at the end of a run."""

import json
import os
from pathlib import Path

import pytest

from benchmarks import tables
from benchmarks.tables import GROUPS

_RECORDS = pytest.StashKey[list]()


def pytest_addoption(parser):
    group = parser.getgroup("lvqsvm benchmarks")
    group.addoption("--groups", help=f"of {','.join(GROUPS)}; by default the first three")
    group.addoption("--threads", default="all", help="all (the default), 1, or 1,all")
    group.addoption("--quick", action="store_true", help="tiny sizes: check that everything works")
    group.addoption("--save", type=Path, help="write the results to this JSON file")
    group.addoption("--against", type=Path, help="fail where a ratio is well below this file's")


def pytest_configure(config):
    config.stash[_RECORDS] = []
    for name in GROUPS:
        config.addinivalue_line("markers", f"{name}: a group of benchmarks")


def pytest_generate_tests(metafunc):
    if "threads" in metafunc.fixturenames:
        from lvqsvm.kernels.threads import thread_count

        words = metafunc.config.getoption("--threads").split(",")
        counts = dict.fromkeys(thread_count() if word == "all" else int(word) for word in words)
        metafunc.parametrize("threads", counts, ids=lambda count: f"cores{count}")


def pytest_collection_modifyitems(config, items):
    default = GROUPS if config.getoption("--quick") else GROUPS[:3]
    chosen = set((config.getoption("--groups") or ",".join(default)).split(","))
    if not chosen <= set(GROUPS):
        raise pytest.UsageError(f"--groups takes any of {','.join(GROUPS)}")
    left_out = set(GROUPS) - chosen
    dropped = [item for item in items if left_out & {mark.name for mark in item.iter_markers()}]
    config.hook.pytest_deselected(items=dropped)
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture(scope="session")
def quick(pytestconfig):
    return pytestconfig.getoption("--quick")


@pytest.fixture(scope="session")
def saved(pytestconfig):
    """The records of the run named by ``--against``."""
    path = pytestconfig.getoption("--against")
    return json.loads(path.read_text())["records"] if path else []


@pytest.fixture
def record(request):
    """Keep one result for the closing tables and for ``--save``."""
    group = next(mark.name for mark in request.node.iter_markers() if mark.name in GROUPS)

    def keep(**facts):
        request.config.stash[_RECORDS].append({"group": group, **facts})
        return request.config.stash[_RECORDS][-1]

    return keep


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    records = config.stash[_RECORDS]
    for title, table in tables.all_tables(records).items():
        terminalreporter.section(title)
        terminalreporter.line(table)
    if config.getoption("--quick"):
        terminalreporter.line("A quick run uses tiny data: its figures say nothing about speed.")
    if path := config.getoption("--save"):
        run = {"machine": tables.machine(), "quick": config.getoption("--quick")}
        path.write_text(json.dumps({**run, "records": records}, indent=1) + os.linesep)

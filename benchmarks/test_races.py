"""Run every case: time lvqsvm and its peers, and check that their answers agree."""

import dataclasses
import warnings

import pytest
from threadpoolctl import threadpool_limits

import lvqsvm
from benchmarks import cases
from benchmarks.race import Absent
from benchmarks.tables import dropped_from
from benchmarks.timing import Budget, best_time

_THOROUGH, _BRISK, _ONCE = Budget(1.0, 4.0), Budget(0.1, 0.5), Budget(0.0, 0.0)


@pytest.fixture
def run(benchmark, record, saved, quick, threads, tmp_path):
    def run_race(race, budget, **facts):
        name = benchmark.group = race.name
        race = dataclasses.replace(
            race.shrunk() if quick else race, threads=threads, folder=tmp_path
        )
        budget = _ONCE if quick else budget
        with lvqsvm.thread_limit(threads):
            try:
                call = race.ours()
            except Absent as absent:
                pytest.skip(str(absent))
            with threadpool_limits(threads):
                answer, seconds = best_time(call, budget, benchmark)
                memory = race.peak_memory(call) if "target" in facts else None
            peers = list(_time_peers(race, budget, answer))
        rivals = [peer["seconds"] for peer in peers if peer["counts"]]
        result = record(
            name=name,
            threads=threads,
            count=race.count,
            unit=race.unit,
            seconds=seconds,
            memory=memory,
            peers=peers,
            ratio=min(rivals) / seconds if rivals else None,
            **facts,
        )
        benchmark.extra_info.update(result)
        assert not [peer for peer in peers if peer["counts"] and not peer["agrees"]]
        before = dropped_from(result, saved)
        assert before is None, f"the ratio fell from {before:.2f} to {result['ratio']:.2f}"

    return run_race


def _time_peers(race, budget, our_answer):
    for name, package, counts, prepare in race.peers():
        with warnings.catch_warnings(action="ignore"):  # such as a peer's fixed number of epochs
            try:
                call = prepare()
                with threadpool_limits(race.threads):  # after the peer has loaded its libraries
                    answer, seconds = best_time(call, budget)
            except (Absent, ModuleNotFoundError):
                continue
            agrees, agreement = race.agreement(our_answer, answer)
        yield {
            "name": name,
            "version": lvqsvm.__version__ if package == "lvqsvm" else race.version(package),
            "counts": counts,
            "seconds": seconds,
            "agrees": agrees,
            "agreement": agreement,
        }


@pytest.mark.targets
@pytest.mark.parametrize("case", cases.TARGETS, ids=lambda case: case.race.name)
def test_target(run, case):
    run(case.race, _THOROUGH, **{k: v for k, v in case._asdict().items() if k != "race"})


def pytest_generate_tests(metafunc):
    races = {"test_width": cases.WIDTH, "test_growth": cases.GROWTH}.get(metafunc.function.__name__)
    if races:
        option = metafunc.config.getoption
        if option("--quick") and not option("--groups"):  # one case of each class
            races = list({type(race): race for race in reversed(races)}.values())
        metafunc.parametrize("race", races, ids=lambda race: race.name)


@pytest.mark.width
def test_width(run, race):
    run(race, _BRISK)


@pytest.mark.growth
def test_growth(run, race):
    run(race, _BRISK)

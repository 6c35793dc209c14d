"""The benchmarks check their own results, so running every case once is a test. Their times are ignored."""

import importlib
from xml.etree import ElementTree

import pytest

from harness import SOURCE, belay, program


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(SOURCE / "bench")
    return importlib.import_module


@pytest.mark.parametrize("ranks", [2, 3])
def test_every_case_gives_right_results(bench, ranks):
    groups = bench("speed_groups")
    listed = groups.MESSAGES + groups.DATATYPES + groups.COLLECTIVES + groups.COMMUNICATORS + groups.ONE_SIDED
    cases = [case for case in listed + groups.FILES if int(case.partition(":")[2] or 0) <= 2**21]
    lines = belay("run", "-n", ranks, program("bench_micro"), 0, "single", *cases).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [*cases, "done"]


def test_the_floors_run(bench):
    groups = bench("speed_groups")
    cases = sorted({*groups.FLOORS.values(), *groups.CROWDED_FLOORS.values()})
    lines = belay("run", "-n", 2, program("bench_micro"), 0, "single", *cases).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [*cases, "done"]


def test_a_ratio_is_the_median_against_each_rounds_faster_baseline(bench):
    times = {"Belay": iter([1, 4, 9]), "a": iter([10, 5, 20]), "b": iter([5, 10, 18])}
    contenders = {name: lambda each=each: {"case": next(each)} for name, each in times.items()}
    (row,) = bench("results").compare(contenders, 3)
    assert (row.ratio, row.values) == (0.5, {"Belay": 4, "a": 10, "b": 10})


def test_a_missed_target_is_reported_and_plotted(bench):
    results, report = bench("results"), bench("report")
    rows = [results.Row("latency:1024", {"Belay": 2e-7}, 0.1), results.Row("a < b", {"Belay": 1.5}, 1.6)]
    table = results.Table("Some & more", rows, mean_limit=0.5, case_limit=1.05)
    assert "| 0.40 | 1.60 | a < b | mean ≤ 0.5, each ≤ 1.05 | missed (each) |" in report.summary([table])
    assert "| latency, 1 KiB | 200 ns | 0.10 |" in report.details(table)
    assert len(ElementTree.fromstring(report.plot([table])).findall("{*}circle")) == 2

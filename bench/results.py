"""Interleaved rounds, and what is concluded from them."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Optional

from libraries import Values


def hopeless(times: Values, rival: Values) -> bool:
    """Whether a baseline is too slow to be the one that counts, and to be worth waiting for again."""
    return all(times[case] > max(10 * rival[case], 0.004) for case in rival)


@dataclass
class Row:
    case: str
    values: dict[str, float]  # the median of the rounds, by contender
    ratio: Optional[float] = None
    unit: str = "s"


@dataclass
class Table:
    title: str
    rows: list[Row] = field(default_factory=list)
    note: str = ""
    # Limits to the ratios' geometric mean and to each ratio.
    mean_limit: Optional[float] = None
    case_limit: Optional[float] = None
    curves: bool = False  # whether the rows are also drawn, across the columns
    summarised: bool = True  # whether its ratios belong in the summary and the plot

    def ratios(self) -> list[float]:
        return [row.ratio for row in self.rows if row.ratio is not None]

    def mean(self) -> float:
        return statistics.geometric_mean(self.ratios())


def interleave(contenders: Mapping[str, Callable[[], Values]], rounds: int) -> list[dict[str, Values]]:
    """Runs every contender once in each round, starting with another each time. The first is the one under test."""
    active = list(contenders)
    measured = []
    for number in range(rounds):
        first = number % len(active)
        latest = {name: contenders[name]() for name in active[first:] + active[:first]}
        measured.append(latest)
        for name in active[1:]:
            if any(hopeless(latest[name], latest[rival]) for rival in active[1:]):
                active.remove(name)
    return measured


def rows_of(measured: list[dict[str, Values]], unit: str = "s") -> list[Row]:
    """A case's ratio is the median, over the rounds, of the first contender's value to the least of the others'."""
    subject, *baselines = measured[0]
    rows = []
    for case in measured[0][subject]:
        values = {
            name: statistics.median(each[name][case] for each in measured if name in each) for name in measured[0]
        }
        ratio = None
        if baselines:
            ratio = statistics.median(
                each[subject][case] / min(each[name][case] for name in baselines if name in each) for each in measured
            )
        rows.append(Row(case, values, ratio, unit))
    return rows


def compare(contenders: Mapping[str, Callable[[], Values]], rounds: int, unit: str = "s") -> list[Row]:
    return rows_of(interleave(contenders, rounds), unit)

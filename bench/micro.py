"""Runs the micro-benchmarks. The jobs under comparison are alive together and take turns, case by case."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from libraries import Command, Running, Values, fresh_directory
from results import Row, compare


@dataclass
class Job:
    launcher: Command
    program: Path
    ranks: int = 2


class Waiting:
    """A job whose ranks sleep on named pipes until they are given a case."""

    def __init__(self, running: Running, pipes: list[int]) -> None:
        self.running = running
        self.pipes = pipes

    def tell(self, line: str) -> None:
        for pipe in self.pipes:
            os.write(pipe, f"{line}\n".encode())

    def run(self, case: str, label: str = "") -> Values:
        self.tell(case)
        self.running.read_until(f"{case} ")
        return {label or case: float(self.running.lines[-1].split()[1])}


@contextlib.contextmanager
def started(job: Job, name: str, milliseconds: float, threads: bool) -> Iterator[Waiting]:
    with contextlib.ExitStack() as stack:
        pipes = []
        for rank in range(job.ranks):
            os.mkfifo(f"{name}.{rank}")
            pipes.append(os.open(f"{name}.{rank}", os.O_RDWR))
            stack.callback(os.close, pipes[-1])
        arguments: Command = [milliseconds, "multiple" if threads else "single", f"@{Path(name).resolve()}"]
        waiting = Waiting(stack.enter_context(Running([*job.launcher, job.program, *arguments])), pipes)
        waiting.run("barrier")
        yield waiting
        waiting.tell("")
        waiting.running.read_until("done")
        waiting.running.allow_to_end()


def uses_threads(cases: Sequence[str]) -> bool:
    return any("thread" in case for case in cases)


def measure(
    jobs: Mapping[str, Job], cases: Sequence[str], rounds: int, milliseconds: float, floors: Mapping[str, str] = {}
) -> list[Row]:
    """`floors` names for some cases another, which the first job runs as a further contender."""
    rows = []
    with fresh_directory(), contextlib.ExitStack() as stack:
        waiting = {
            name: stack.enter_context(started(job, f"cases-{number}", milliseconds, uses_threads(cases)))
            for number, (name, job) in enumerate(jobs.items())
        }
        for case in cases:
            contenders = {name: partial(job.run, case) for name, job in waiting.items()}
            if case in floors:
                contenders["floor"] = partial(next(iter(waiting.values())).run, floors[case], case)
            rows += compare(contenders, rounds)
    return rows

"""The groups that time whole jobs on one host."""

import json
import math
import os
import shutil
import signal
import time
from functools import partial
from pathlib import Path
from typing import Any

from libraries import (
    NAMES,
    PROGRAMS,
    Command,
    Failure,
    Running,
    Unavailable,
    Values,
    fresh_directory,
    output_of,
    seconds_of,
    values_of,
)
from results import Row, Table, compare
from speed_groups import Bench

JOB = "ck"


def status_of(bench: Bench) -> Any:
    return json.loads(output_of([bench.libraries.belay, "status", JOB, "--json"]))


def start_up(bench: Bench) -> list[Table]:
    def hello(library: str, ranks: int) -> Command:
        return [*bench.libraries.launcher(library, ranks), bench.libraries.program("hello", library)]

    def seconds(library: str, ranks: int) -> Values:
        return {f"{ranks} ranks": seconds_of(hello(library, ranks))}

    def memory(library: str, ranks: int) -> Values:
        return {f"{ranks} ranks": values_of([*hello(library, ranks), "memory"])["memory"]}

    times, sizes = [], []
    for ranks in (2,) if bench.quick else (2, 8):
        times += compare({NAMES[each]: partial(seconds, each, ranks) for each in NAMES}, bench.rounds)
        sizes += compare({NAMES[each]: partial(memory, each, ranks) for each in NAMES}, 1, unit="B")
    return [
        Table("Hello world, start to exit", times, case_limit=0.25),
        Table("Memory per rank", sizes, "The largest proportional set size after a barrier."),
    ]


def checkpoint_cycle(bench: Bench, mib: int) -> Values:
    """Two checkpoints, a kill and a restart. The program checks its memory afterwards."""
    belay = bench.libraries.belay
    values = {}

    def checkpoint(name: str) -> None:
        start = time.perf_counter()
        output_of([belay, "checkpoint", JOB])
        values[f"{name}: until committed"] = time.perf_counter() - start
        newest = max(status_of(bench)["checkpoints"], key=lambda each: int(each["id"]))
        values[f"{name}: pause"] = newest["pause_ms"] / 1000
        values[f"{name}: size"] = newest["bytes"]

    with fresh_directory():
        with Running([*bench.belay("--dir", JOB), bench.libraries.program("state", "belay"), mib]) as job:
            job.read_until("ready")
            checkpoint("first")
            Path("touch").touch()
            job.read_until("touched")
            checkpoint("after a change to 1% of pages")
            output_of([belay, "stop", JOB])
            job.process.wait()
        Path("finish").touch()
        with Running([belay, "restart", JOB]) as job:
            values["restart: until the program runs"] = job.read_until("finishing")
            job.read_until("done")
            job.finish()
    return values


def checkpoints(bench: Bench) -> list[Table]:
    large = 32 if bench.quick else 512
    small_rows = compare({"2 small ranks": partial(checkpoint_cycle, bench, 0)}, bench.rounds)
    large_rows = compare({f"2 × {large} MiB": partial(checkpoint_cycle, bench, large)}, min(bench.rounds, 3))
    rows = [
        Row(small.case, small.values | big.values, unit="B" if small.case.endswith("size") else "s")
        for small, big in zip(small_rows, large_rows)
    ]
    return [Table("Checkpoint and restart", rows, "The large job's data is incompressible.")]


def kill_and_await_return(bench: Bench, rank: int) -> None:
    before = status_of(bench)["ranks"][rank]
    os.kill(before["pid"], signal.SIGKILL)
    deadline = time.monotonic() + 30
    while (now := status_of(bench))["state"] != "running" or now["ranks"][rank]["restarts"] == before["restarts"]:
        if time.monotonic() > deadline:
            raise Failure(f"rank {rank} did not come back")
        time.sleep(0.005)


def faults(bench: Bench) -> list[Table]:
    steps = 4_000 if bench.quick else 16_000
    heat: Command = [bench.libraries.program("heat", "belay"), 400, steps]
    answers = set()

    def wait_for_fault(job: Running, kill: int, kills: int) -> None:
        """Faults follow lines of progress, from the second to the eighth of ten. Some lines get two in a row."""
        line = f"step {steps // 10 * (2 + kill * 7 // kills)} "
        if not job.lines or not job.lines[-1].startswith(line):
            job.read_until(line)

    def run(options: list[str], kills: int) -> tuple[float, float]:
        """The seconds from start to exit, and the CPU seconds of all processes."""
        before = os.times()
        with fresh_directory(), Running([*bench.belay(*options), *heat]) as job:
            for kill in range(kills):
                wait_for_fault(job, kill, kills)
                kill_and_await_return(bench, kill % 2)
            job.read_until("checksum")
            answers.add(job.lines[-1])
            seconds = job.finish()
        after = os.times()
        return seconds, after.children_user + after.children_system - before.children_user - before.children_system

    plain_seconds, plain_cpu = run([], 0)
    times = [Row("no checkpoints", {"0 faults": plain_seconds})]
    lost = []
    for recovery in ("job", "node", "rank"):
        options = ["--dir", JOB, "--recovery", recovery, "--every", "0.1s"]
        runs = {f"{kills} faults": run(options, kills) for kills in ((0, 2) if bench.quick else range(0, 11, 2))}
        times.append(Row(f"`--recovery {recovery}`", {name: seconds for name, (seconds, _) in runs.items()}))
        lost.append(Row(f"`--recovery {recovery}`", {name: max(cpu - plain_cpu, 0) for name, (_, cpu) in runs.items()}))
    if len(answers) != 1:
        raise Failure(f"the runs disagree: {sorted(answers)}")
    note = (
        "The heat example on two ranks of one host, so that a `node` is the whole job, with a checkpoint every 0.1 s."
        " A fault is a SIGKILL for one rank. One run each."
    )
    return [
        Table("Run time against faults", times, note, curves=True),
        Table("CPU time lost to faults", lost, "Beyond that of the run without checkpoints."),
    ]


def applications(bench: Bench) -> list[Table]:
    if not shutil.which("lmp"):
        raise Unavailable("LAMMPS is not installed")
    steps = 200 if bench.quick else 1000
    lammps: Command = ["lmp", "-in", PROGRAMS / "in.crystal", "-log", "none", "-var", "steps", steps]
    energies = []

    def run(case: str, launcher: Command) -> Values:
        with fresh_directory(), Running(["env", "OMP_NUM_THREADS=1", *launcher, *lammps]) as job:
            job.read_until("done")
            energies.append(job.values()["energy"])
            return {case: job.finish()}

    rows = []
    ways: dict[str, list[str]] = {"LAMMPS": [], "LAMMPS, a checkpoint every second": ["--dir", JOB, "--every", "1s"]}
    for case, options in ways.items():
        launchers = {"Belay": bench.belay(*options), "its own MPI": bench.libraries.launcher("openmpi", 2)}
        rows += compare({name: partial(run, case, each) for name, each in launchers.items()}, min(bench.rounds, 3))
    if not math.isclose(min(energies), max(energies), rel_tol=1e-7):
        raise Failure(f"the energies disagree: {energies}")
    return [Table("Packaged applications", rows, "From start to exit.", case_limit=1.0)]

"""The groups that time whole jobs on one host."""

import json
import math
import mmap
import os
import shutil
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
from results import Row, Table, compare, interleave, rows_of
from speed_groups import Bench

JOB = "ck"
MIB = 1 << 20
SCALAPACK_LU = Path("/usr/lib/x86_64-linux-gnu/scalapack/mpich-tests/xdlu")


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


def plain_cycle(mib: int) -> Values:
    """What two ranks would do by themselves: write that much to a file and sync it, then read it into new memory."""
    noise = os.urandom(MIB)
    held = []  # so that freeing the memory is not timed

    def write(name: str) -> None:
        with open(name, "wb", buffering=0) as file:
            for _ in range(mib):
                file.write(noise)
            os.fsync(file.fileno())

    def read(name: str) -> None:
        memory = mmap.mmap(-1, mib * MIB, mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_HUGEPAGE)
        with open(name, "rb", buffering=0) as file:
            file.readinto(memory)
        held.append(memory)

    def seconds(action: Callable[[str], None]) -> float:
        start = time.perf_counter()
        with ThreadPoolExecutor(2) as ranks:
            list(ranks.map(action, ["a", "b"]))
        return time.perf_counter() - start

    with fresh_directory():
        return {"first: until committed": seconds(write), "restart: until the program runs": seconds(read)}


def checkpoints(bench: Bench) -> list[Table]:
    large = 32 if bench.quick else 512
    few = min(bench.rounds, 3)
    small_rows = compare({"2 small ranks": partial(checkpoint_cycle, bench, 0)}, bench.rounds)
    tenth_rows = compare({f"2 × {large // 10} MiB": partial(checkpoint_cycle, bench, large // 10)}, few)
    name, plain = f"2 × {large} MiB", "plain files"
    measured = interleave({name: partial(checkpoint_cycle, bench, large), plain: partial(plain_cycle, large)}, few)
    large_rows = rows_of([{name: each[name]} for each in measured])
    rows = [
        Row(small.case, small.values | tenth.values | big.values, unit="B" if small.case.endswith("size") else "s")
        for small, tenth, big in zip(small_rows, tenth_rows, large_rows)
    ]
    shared = [{name: {case: each[name][case] for case in each[plain]}, plain: each[plain]} for each in measured]
    note = "Two threads write as many bytes and sync them, and then read them from the page cache into new huge pages."
    return [
        Table("Checkpoint and restart", rows, "The jobs' data is incompressible."),
        Table("Checkpoints against plain files", rows_of(shared), note),
    ]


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


def lammps(bench: Bench, launcher: Command) -> tuple[float, float]:
    """The seconds from start to exit, and a result."""
    steps = 200 if bench.quick else 1000
    with Running([*launcher, "lmp", "-in", PROGRAMS / "in.crystal", "-log", "none", "-var", "steps", steps]) as job:
        job.read_until("done")
        return job.finish(), job.values()["energy"]


def scalapack(_bench: Bench, launcher: Command) -> tuple[float, float]:
    """The same. The result is the number of systems that it solved within its limit to the residual."""
    shutil.copy(PROGRAMS / "LU.dat", ".")
    with Running([*launcher, SCALAPACK_LU]) as job:
        job.read_until("END OF TESTS")
        if any(line.endswith("FAILED") for line in job.lines):
            raise Failure("ScaLAPACK's residuals are too large")
        return job.finish(), sum(line.endswith("PASSED") for line in job.lines)


def applications(bench: Bench) -> list[Table]:
    if not shutil.which("lmp") or not SCALAPACK_LU.exists():
        raise Unavailable("LAMMPS or ScaLAPACK's tests are not installed")

    def rows_for(name: str, library: str, program: Callable[[Bench, Command], tuple[float, float]]) -> list[Row]:
        results = []

        def run(launchers: dict[str, Command]) -> Values:
            times = {}
            for case, launcher in launchers.items():
                with fresh_directory():
                    times[case], result = program(bench, ["env", "OMP_NUM_THREADS=1", *launcher])
                results.append(result)
            return times

        ways = {name: bench.belay(), f"{name}, a checkpoint every second": bench.belay("--dir", JOB, "--every", "1s")}

        def run_own() -> Values:
            return dict.fromkeys(ways, run({name: bench.libraries.launcher(library, 2)})[name])

        rows = compare({"Belay": partial(run, ways), "its own MPI": run_own}, min(bench.rounds, 3))
        if not min(results) or not math.isclose(min(results), max(results), rel_tol=1e-7):
            raise Failure(f"the results of {name} disagree: {results}")
        return rows

    rows = rows_for("LAMMPS", "openmpi", lammps) + rows_for("ScaLAPACK's LU test", "mpich", scalapack)
    note = "From start to exit. Debian built LAMMPS for Open MPI, and this ScaLAPACK for MPICH."
    return [Table("Packaged applications", rows, note, case_limit=1.0)]

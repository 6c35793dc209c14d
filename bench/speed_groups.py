"""The groups that time MPI calls on one host."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import micro
from libraries import NAMES, PROGRAMS, STOCK, Command, Libraries, values_of
from results import Row, Table, compare

KIB = 1024
MIB = 1024 * KIB
PYTHON = "/usr/bin/python3"


def cases(names: str, *sizes: int) -> list[str]:
    return [f"{name}:{size}" for name in names.split() for size in sizes]


MESSAGES = cases("latency exchange", 0, 8, 100, 1000, 4 * KIB, 20_000, 64 * KIB, 300_000, MIB, 5_000_000, 64 * MIB)
MESSAGES += cases("stream", 0, 8, 100, 1000, 4 * KIB, 20_000, 64 * KIB, 300_000, 4 * MIB)
DATATYPES = cases("strided-doubles strided-rows indexed", KIB, 48_000, MIB)
COLLECTIVES = ["barrier", "ibarrier"]
COLLECTIVES += cases("bcast reduce allreduce allgather alltoall", 8, 1000, 16 * KIB, 200_000, 2 * MIB)
COLLECTIVES += cases("allreduce-in-place reduce-scatter scan gather scatter alltoallv", 8, 10_000, MIB)
COLLECTIVES += cases("ibcast ireduce iallreduce iallgather ialltoall", 8, 100_000)
COMMUNICATORS = ["comm-dup", "comm-split", "comm-cart"]
ONE_SIDED = [
    case
    for memory in ("allocated", "created")
    for case in [
        *cases(f"put-{memory} get-{memory} accumulate-{memory} fence-{memory}", 8, 100_000),
        f"fetch-add-{memory}",
    ]
]
FILES = cases("file-independent file-collective file-strided", 4 * KIB, MIB)
CROWDED = ["barrier", "comm-split", *cases("exchange bcast allreduce alltoall", 8, 10_000, 400_000)]
CROWDED += [*cases("reduce allgather", 8, 10_000), "iallreduce:8"]
FLOORS = {case: "floor-line" for case in ["barrier", *cases("latency allreduce", 8)]}
FLOORS |= {f"{name}:{size}": f"floor-copy:{size}" for name in ("latency", "exchange") for size in (MIB, 64 * MIB)}
CROWDED_FLOORS = {case: "floor-turn" for case in ["barrier", "allreduce:8"]}
SAMPLE = ["barrier", *cases("latency stream exchange bcast allreduce alltoall", 8, 1000, 20_000, MIB)]
SHORT = ["barrier", *cases("latency stream exchange bcast allreduce", 8, 1000, 20_000)]


@dataclass
class Bench:
    libraries: Libraries
    rounds: int
    milliseconds: float  # for one case in one round
    quick: bool

    def belay(self, *options: str) -> Command:
        return [*self.libraries.launcher("belay", 2), *options]

    def job(self, built_for: str, launcher: Command, ranks: int = 2) -> micro.Job:
        return micro.Job(launcher, self.libraries.program("micro", built_for), ranks)

    def native(self, library: str, ranks: int = 2, crowded: bool = False) -> micro.Job:
        return self.job(library, self.libraries.launcher(library, ranks, crowded), ranks)

    def measure(self, jobs: Mapping[str, micro.Job], chosen: Sequence[str]) -> list[Row]:
        return micro.measure(jobs, chosen, self.rounds, self.milliseconds)

    def against_stock(self, chosen: Sequence[str], ranks: int = 2) -> list[Row]:
        crowded = any(case.startswith("two-threads") for case in chosen)
        return self.measure({NAMES[each]: self.native(each, ranks, crowded) for each in NAMES}, chosen)


def built_in(title: str, *launches: Sequence[str]) -> Callable[[Bench], list[Table]]:
    def group(bench: Bench) -> list[Table]:
        rows = [row for chosen in launches for row in bench.against_stock(chosen)]
        return [Table(title, rows, mean_limit=0.5, case_limit=1.05)]

    return group


def crowded(bench: Bench) -> list[Table]:
    return [
        Table(f"{ranks} ranks", bench.against_stock(CROWDED, ranks), mean_limit=0.5)
        for ranks in ((4,) if bench.quick else (3, 4, 8, 16))
    ]


def floors(bench: Bench) -> list[Table]:
    def against_floors(ranks: int, chosen: dict[str, str], libraries: Sequence[str]) -> list[Row]:
        jobs = {NAMES[each]: bench.native(each, ranks) for each in libraries}
        return micro.measure(jobs, list(chosen), bench.rounds, bench.milliseconds, chosen)

    rows = against_floors(2, FLOORS, list(NAMES))
    for ranks in (4,) if bench.quick else (4, 16):
        crowded_rows = against_floors(ranks, CROWDED_FLOORS, ["belay", "openmpi"])
        rows += [replace(row, case=f"{ranks} ranks, {row.case}") for row in crowded_rows]
    note = "Here the ratio is Belay's time to the floor's, or to a library's if that is less."
    return [Table("Floors", rows, note, summarised=False)]


def backends(bench: Bench) -> list[Table]:
    tables = []
    for library in STOCK:
        jobs = {"Belay": bench.job("belay", bench.belay("--mpi", library)), NAMES[library]: bench.native(library)}
        title = f"All traffic over {NAMES[library]}"
        tables.append(Table(title, bench.measure(jobs, SAMPLE), mean_limit=1.0, case_limit=1.5))
    return tables


def logging(bench: Bench) -> list[Table]:
    jobs = {"Belay": bench.job("belay", bench.belay("--recovery", "rank", "--dir", "ck"))}
    jobs |= {NAMES[library]: bench.native(library) for library in STOCK}
    note = "Belay runs with `--recovery rank`; the others log nothing."
    return [Table("Message logging", bench.measure(jobs, SHORT), note, mean_limit=1.0)]


def scaling(bench: Bench) -> list[Table]:
    rows = []
    chosen = cases("pending-receives unexpected-messages comm-dup", 10_000, 100)
    measured = bench.measure({"Belay": bench.native("belay")}, chosen)
    for many, few in zip(measured[::2], measured[1::2]):
        values = {"among 10,000": many.values["Belay"], "among 100": few.values["Belay"]}
        rows.append(Row(many.case.partition(":")[0], values, many.values["Belay"] / few.values["Belay"]))
    return [Table("Long queues", rows, "Belay alone: the time of one operation among many of its kind.", case_limit=2)]


def interfaces(bench: Bench) -> list[Table]:
    libraries = bench.libraries
    chosen = ["empty-call", "latency:8"]
    programs: list[tuple[str, str, Command]] = [("mpi4py", "openmpi", [PYTHON, PROGRAMS / "mpi4py_calls.py"])]
    for each in NAMES:
        c: Command = [libraries.program("micro", each), bench.milliseconds, "single", *chosen]
        programs.append((f"C for {NAMES[each]}", each, c))
        programs.append((f"Fortran for {NAMES[each]}", each, [libraries.program("calls", each)]))

    empty_calls, messages = [], []
    for name, library, command in programs:
        launchers = {"Belay": bench.belay()}
        if library != "belay":
            launchers["its own MPI"] = libraries.launcher(library, 2)
        runs = {label: partial(values_of, [*launcher, *command]) for label, launcher in launchers.items()}
        for row in compare(runs, bench.rounds):
            if row.case == "empty-call":
                empty_calls.append(Row(name, row.values))
            elif library != "belay":
                messages.append(replace(row, case=f"{name}, {row.case}"))
    note = "A send to `MPI_PROC_NULL`. What exceeds C for Belay is the cost of a skin, or of the `mpi_f08` layer."
    return [Table("An empty call", empty_calls, note), Table("Existing binaries", messages, case_limit=1.0)]

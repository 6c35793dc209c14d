"""The groups that time MPI calls on one host."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from libraries import NAMES, PROGRAMS, STOCK, Command, Libraries, Values, fresh_directory, values_of
from results import Row, Table, compare, interleave, rows_of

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
SAMPLE = ["barrier", *cases("latency stream exchange bcast allreduce alltoall", 8, 1000, 20_000, MIB)]
SHORT = ["barrier", *cases("latency stream exchange bcast allreduce", 8, 1000, 20_000)]


@dataclass
class Bench:
    libraries: Libraries
    rounds: int
    milliseconds: float  # for one case in one round
    quick: bool

    def micro(self, launcher: Command, built_for: str, chosen: Sequence[str]) -> Callable[[], Values]:
        program = self.libraries.program("micro", built_for)

        def run() -> Values:
            with fresh_directory():
                return values_of([*launcher, program, self.milliseconds, *chosen])

        return run

    def native(self, library: str, chosen: Sequence[str], ranks: int = 2) -> Callable[[], Values]:
        crowded = any(case.startswith("two-threads") for case in chosen)
        return self.micro(self.libraries.launcher(library, ranks, crowded), library, chosen)

    def belay(self, *options: str) -> Command:
        return [*self.libraries.launcher("belay", 2), *options]

    def against_stock(self, chosen: Sequence[str], ranks: int = 2) -> list[Row]:
        return compare({NAMES[each]: self.native(each, chosen, ranks) for each in NAMES}, self.rounds)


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


def backends(bench: Bench) -> list[Table]:
    tables = []
    for library in STOCK:
        contenders = {
            "Belay": bench.micro(bench.belay("--mpi", library), "belay", SAMPLE),
            NAMES[library]: bench.native(library, SAMPLE),
        }
        title = f"All traffic over {NAMES[library]}"
        tables.append(Table(title, compare(contenders, bench.rounds), mean_limit=1.0, case_limit=1.5))
    return tables


def logging(bench: Bench) -> list[Table]:
    contenders = {"Belay": bench.micro(bench.belay("--recovery", "rank", "--dir", "ck"), "belay", SHORT)}
    contenders |= {NAMES[library]: bench.native(library, SHORT) for library in STOCK}
    note = "Belay runs with `--recovery rank`; the others log nothing."
    return [Table("Message logging", compare(contenders, bench.rounds), note, mean_limit=1.0)]


def scaling(bench: Bench) -> list[Table]:
    def with_backlog(count: int) -> Values:
        measured = bench.native("belay", cases("pending-receives unexpected-messages comm-dup", count))()
        return {case.partition(":")[0]: seconds for case, seconds in measured.items()}

    rows = compare({f"among {count:,}": partial(with_backlog, count) for count in (10_000, 100)}, bench.rounds)
    return [Table("Long queues", rows, "Belay alone: the time of one operation among many of its kind.", case_limit=2)]


def interfaces(bench: Bench) -> list[Table]:
    chosen = ["empty-call", "latency:8"]
    libraries = bench.libraries
    ways = {"C, standard ABI": bench.native("belay", chosen)}
    ways |= {f"C, built for {NAMES[each]}": bench.micro(bench.belay(), each, chosen) for each in STOCK}
    for each in NAMES:
        ways[f"Fortran, built for {NAMES[each]}"] = partial(values_of, [*bench.belay(), libraries.program("calls", each)])
    # One at a time, since none of them is a baseline that could be dropped.
    rounds = [{way: run() for way, run in ways.items()} for _ in range(bench.rounds)]
    medians = {row.case: row.values for row in rows_of(rounds)}
    layers = [Row(way, {case: medians[case][way] for case in chosen}) for way in ways]
    note = "Belay alone. The empty call is a send to `MPI_PROC_NULL`; Fortran uses `mpi_f08`."

    def foreign(name: str, library: str, command: Command) -> list[Row]:
        launchers = {"Belay": bench.belay(), "its own MPI": libraries.launcher(library, 2)}
        runs = {label: partial(values_of, [*launcher, *command]) for label, launcher in launchers.items()}
        rows = rows_of(interleave(runs, bench.rounds))
        return [replace(row, case=f"{name}, {row.case}") for row in rows if row.case != "empty-call"]

    rows = foreign("mpi4py", "openmpi", [PYTHON, PROGRAMS / "mpi4py_calls.py"])
    for each in STOCK:
        rows += foreign(f"C for {NAMES[each]}", each, [libraries.program("micro", each), bench.milliseconds, *chosen])
        rows += foreign(f"Fortran for {NAMES[each]}", each, [libraries.program("calls", each)])
    return [Table("Interfaces", layers, note), Table("Existing binaries", rows, case_limit=1.0)]

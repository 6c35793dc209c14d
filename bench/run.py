"""Measures Belay beside the installed MPICH and Open MPI, and prints the ratios. docs/performance.md has the method."""

import argparse
import dataclasses
import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import host_groups
import job_groups
import report
import speed_groups as speed
from libraries import CORES, SOURCE, Failure, Libraries, Unavailable, fresh_directory, output_of
from results import Row, Table

GROUPS: dict[str, Callable[[speed.Bench], list[Table]]] = {
    "messages": speed.built_in("Point to point", speed.MESSAGES),
    "datatypes": speed.built_in("Datatypes", speed.DATATYPES),
    "collectives": speed.built_in("Collectives", speed.COLLECTIVES),
    "communicators": speed.built_in("Communicators", speed.COMMUNICATORS),
    "one-sided": speed.built_in("One-sided", speed.ONE_SIDED),
    "files": speed.built_in("MPI-IO", speed.FILES),
    "threads": speed.built_in("Threads", ["thread-multiple:8"], ["two-threads:8"]),
    "crowded": speed.crowded,
    "floors": speed.floors,
    "backends": speed.backends,
    "logging": speed.logging,
    "scaling": speed.scaling,
    "interfaces": speed.interfaces,
    "start-up": job_groups.start_up,
    "checkpoints": job_groups.checkpoints,
    "faults": job_groups.faults,
    "applications": job_groups.applications,
    "hosts": host_groups.between_hosts,
    "launch": host_groups.launch,
}
# Built in, on two ranks: these share one target.
BUILT_IN = list(GROUPS)[: list(GROUPS).index("crowded")]

PAGE = SOURCE / "docs" / "performance.md"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"default: all of {', '.join(GROUPS)}")
    parser.add_argument("--quick", action="store_true", help="one short round and smaller jobs")
    parser.add_argument("--rounds", type=int, help="default: 5")
    parser.add_argument("--cases", nargs="+", metavar="CASE:SIZE", help="only these micro-benchmarks")
    parser.add_argument("--ranks", type=int, default=2, help="for --cases")
    parser.add_argument("--build", type=Path, default=SOURCE / "build", help="Belay's build or installation")
    parser.add_argument("--publish", action="store_true", help=f"measure nothing; put the latest results in {PAGE}")
    arguments = parser.parse_args()
    for group in arguments.groups:
        if group not in GROUPS:
            parser.error(f"there is no group '{group}'; the groups are {', '.join(GROUPS)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds needs at least 1")
    return arguments


def machine() -> str:
    cpu = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    processor = f"{cpu['model name']} (family {cpu['cpu family']}, model {cpu['model']})"
    mpich = re.findall(r"Version:\s*(\S+)", output_of(["mpichversion"]))[0]
    openmpi = output_of(["mpirun.openmpi", "--version"]).splitlines()[0].split()[-1]
    kernel = ".".join(os.uname().release.split(".")[:2])
    return f"{CORES} cores of an {processor}, Linux {kernel}, MPICH {mpich}, Open MPI {openmpi}"


def save(path: Path, tables: list[Table]) -> None:
    path.write_text(json.dumps([dataclasses.asdict(table) for table in tables]))


def load(path: Path) -> list[Table]:
    return [Table(**table | {"rows": [Row(**row) for row in table["rows"]]}) for table in json.loads(path.read_text())]


def overview(results: dict[str, list[Table]]) -> list[Table]:
    tables = [table for group in results.values() for table in group if table.summarised]
    if not all(group in results for group in BUILT_IN):
        return tables
    rows = [row for group in BUILT_IN for table in results[group] for row in table.rows]
    return [dataclasses.replace(tables[0], title="Built in, 2 ranks: all cases", rows=rows), *tables]


def write_report(results: dict[str, list[Table]], picture: Path) -> str:
    picture.write_text(report.plot(overview(results)))
    parts = [f"Measured on {machine()}.\n", f"![The ratios]({picture.name})\n", report.summary(overview(results))]
    for name, group in results.items():
        for table in group:
            parts.append(report.details(table))
            if table.curves:
                drawing = picture.with_stem(f"{picture.stem}-{name}")
                drawing.write_text(report.curves(table))
                parts.append(f"![{table.title}]({drawing.name})\n")
    return "\n".join(parts)


def publish(folder: Path) -> None:
    results = {group: load(folder / f"{group}.json") for group in GROUPS if (folder / f"{group}.json").exists()}
    if not results:
        sys.exit(f"bench: {folder} holds no results; run the benchmarks first")
    before, marker, _ = PAGE.read_text().partition("## Results\n")
    PAGE.write_text(f"{before}{marker}\n{write_report(results, PAGE.with_suffix('.svg'))}")


def measure(bench: speed.Bench, groups: list[str], folder: Path) -> bool:
    """A group that fails does not stop the others. Returns whether none did."""
    results = {}
    succeeded = True
    for group in groups:
        start = time.monotonic()
        try:
            with fresh_directory():
                results[group] = GROUPS[group](bench)
        except Unavailable as reason:
            print(f"bench: {group}: left out, since {reason}", file=sys.stderr)
        except Failure as failure:
            print(f"bench: {group}: {failure}", file=sys.stderr)
            succeeded = False
        else:
            save(folder / f"{group}.json", results[group])
            print(*map(report.details, results[group]), sep="\n", flush=True)
            print(f"bench: {group} took {time.monotonic() - start:.0f} s\n", file=sys.stderr)
    (folder / "results.md").write_text(write_report(results, folder / "results.svg"))
    print(report.summary(overview(results)))
    print(f"The report is in {folder / 'results.md'}, and the plot beside it.")
    return succeeded


def main() -> int:
    arguments = parse_arguments()
    libraries = Libraries(arguments.build.resolve())
    folder = libraries.build / "bench"
    if arguments.publish:
        publish(folder)
        return 0
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    rounds = arguments.rounds or (1 if arguments.quick else 5)
    bench = speed.Bench(libraries, rounds, 4 if arguments.quick else 10, arguments.quick)
    if arguments.cases:
        print(report.details(Table(f"{arguments.ranks} ranks", bench.against_stock(arguments.cases, arguments.ranks))))
        return 0
    return 0 if measure(bench, [group for group in GROUPS if group in (arguments.groups or GROUPS)], folder) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, Unavailable) as error:
        sys.exit(f"bench: {error}")

"""The groups that run across hosts: the tests' network namespaces, each with a real sshd."""

import importlib
import os
import shutil
import sys
from typing import Any

from libraries import NAMES, SOURCE, STOCK, Command, Unavailable
from results import Row, Table
from speed_groups import MIB, Bench, cases

BETWEEN_HOSTS = cases("latency stream", 8, 20_000, MIB) + cases("allreduce", 8, MIB)


def needing_cluster(bench: Bench, module: str) -> Any:
    """Imports a module that uses the tests' cluster, which no other group should depend on."""
    if os.geteuid() != 0 or not shutil.which("sshd", path="/usr/sbin"):
        raise Unavailable("network namespaces as hosts need root and sshd")
    os.environ["BELAY_BUILD"] = str(bench.libraries.build)
    sys.path.append(str(SOURCE / "tests"))
    return importlib.import_module(module)


def between_hosts(bench: Bench) -> list[Table]:
    tables = []
    with needing_cluster(bench, "cluster.hosts").Cluster(2) as cluster:
        # Each host gets a core of its own; else every launcher would bind all their ranks to the first.
        for host, core in zip(cluster.hosts, sorted(os.sched_getaffinity(0))):
            sshd = cluster.command("cat", "/run/sshd.pid", on=host).stdout
            os.sched_setaffinity(int(sshd), {core})
        hosts = ",".join(cluster.hosts)
        launchers: dict[str, Command] = {
            "belay": [bench.libraries.belay, "run", "--hosts", hosts],
            "mpich": ["mpiexec.mpich", "-launcher", "ssh", "-hosts", hosts],
            "openmpi": ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "--host", hosts],
        }
        for library in STOCK:
            jobs = {
                "Belay": bench.job("belay", [*cluster.on(), *launchers["belay"], "-n", 2, "--mpi", library]),
                NAMES[library]: bench.job(library, [*cluster.on(), *launchers[library], "-n", 2]),
            }
            rows = bench.measure(jobs, BETWEEN_HOSTS)
            tables.append(Table(f"Two hosts, over {NAMES[library]}", rows, case_limit=1.05))
            cluster.reset()
    return tables


def launch(bench: Bench) -> list[Table]:
    hosts = 4 if bench.quick else 32
    seconds = needing_cluster(bench, "launch_time").launch_seconds(hosts, min(bench.rounds, 3))
    row = Row(f"{hosts} hosts", seconds, seconds["Belay"] / min(seconds["Hydra"], seconds["Open MPI"]))
    note = "One `true` on each host, from start to exit. The hosts share this machine's cores."
    return [Table("Launch over ssh", [row], note, case_limit=0.5)]

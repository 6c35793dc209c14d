"""The groups that run across hosts: the tests' network namespaces, each with a real sshd."""

import importlib
import os
import shutil
import sys
from functools import partial
from typing import Any

from libraries import NAMES, SOURCE, STOCK, Command, Running, Unavailable, Values
from results import Row, Table, compare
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
        hosts = ",".join(cluster.hosts)
        launchers: dict[str, Command] = {
            "belay": [bench.libraries.belay, "run", "--hosts", hosts],
            "mpich": ["mpiexec.mpich", "-launcher", "ssh", "-hosts", hosts],
            "openmpi": ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "--host", hosts],
        }

        def run(library: str, *options: str) -> Values:
            program: Command = [bench.libraries.program("micro", library), bench.milliseconds, *BETWEEN_HOSTS]
            with Running([*cluster.on(), *launchers[library], "-n", 2, *options, *program]) as job:
                job.read_until("done")
                cluster.reset()  # MPICH often hangs in MPI_Finalize on such hosts
                return job.values()

        for library in STOCK:
            contenders = {"Belay": partial(run, "belay", "--mpi", library), NAMES[library]: partial(run, library)}
            rows = compare(contenders, min(bench.rounds, 3))
            tables.append(Table(f"Two hosts, over {NAMES[library]}", rows, case_limit=1.05))
    return tables


def launch(bench: Bench) -> list[Table]:
    hosts = 4 if bench.quick else 32
    seconds = needing_cluster(bench, "launch_time").launch_seconds(hosts, min(bench.rounds, 3))
    row = Row(f"{hosts} hosts", seconds, seconds["Belay"] / min(seconds["Hydra"], seconds["Open MPI"]))
    note = "One `true` on each host, from start to exit. The hosts share this machine's cores, and all must pay for ssh."
    return [Table("Launch over ssh", [row], note, case_limit=0.5)]

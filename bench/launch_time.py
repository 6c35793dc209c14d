"""Times a job of one rank on each of many hosts, from start to exit, under Belay, Hydra and Open MPI.

    python3 bench/launch_time.py [HOSTS [RUNS]]

The hosts are network namespaces of this machine with a real sshd each, so it needs root. The ranks run `true`, which
leaves the launchers' own work. The row "ssh alone" is one ssh to every host at once, which all of them must pay.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from cluster.hosts import Cluster
from harness import BELAY

LAUNCHERS = {
    "Belay": [str(BELAY), "run", "--hostfile", "hosts", "true"],
    "Hydra": ["mpiexec.mpich", "-f", "hosts", "true"],
    "Open MPI": ["mpirun.openmpi", "--allow-run-as-root", "--hostfile", "hosts", "--map-by", "ppr:1:node", "true"],
    "ssh alone": ["xargs", "--arg-file", "hosts", "--max-procs", "0", "-I", "HOST", "ssh", "-x", "HOST", "true"],
}


def launch_seconds(hosts: int = 32, runs: int = 5) -> dict[str, float]:
    """The median for each launcher, from alternating runs. Empty for a user other than root."""
    if os.geteuid() != 0:
        return {}
    samples: dict[str, list[float]] = {name: [] for name in LAUNCHERS}
    with Cluster(hosts) as cluster, tempfile.TemporaryDirectory() as folder:
        Path(folder, "hosts").write_text("\n".join(cluster.hosts) + "\n")
        for _ in range(runs):
            for name, words in LAUNCHERS.items():
                start = time.perf_counter()
                cluster.command(*words, cwd=folder)
                samples[name].append(time.perf_counter() - start)
                cluster.reset()
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def main() -> None:
    medians = launch_seconds(*map(int, sys.argv[1:]))
    if not medians:
        sys.exit("network namespaces as hosts need root")
    for name, seconds in medians.items():
        print(f"{name:<10} {seconds * 1000:6.0f} ms")


if __name__ == "__main__":
    main()

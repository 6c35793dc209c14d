"""What a seed decides about a job before it starts."""

import random

from harness import TRANSPORTS

HOSTS = 4


def some_library(chance):
    library = chance.choices(TRANSPORTS, (5, 2, 1))[0]
    return ["--mpi", library, *(["--shm"] if library != "auto" and chance.random() < 0.3 else [])]


class Plan:
    def __init__(self, seed):
        chance = random.Random(f"plan {seed}")
        self.seed = seed
        self.ranks = chance.choices((1, 2, 3, 4, 5, 7, 12), (3, 12, 12, 8, 4, 3, 1))[0]
        self.library = some_library(chance)
        self.recovery = chance.choice(("job", "job", "job", "rank", "rank", "rank", "node", "off"))
        self.logging = self.recovery in ("rank", "node")
        self.replayable = chance.random() < (0.75 if self.logging else 0.1)
        self.on_cluster = chance.random() < (0.7 if self.recovery == "node" else 0.2)
        self.on_small_disk = chance.random() < 0.6
        self.staged = chance.random() < 0.15
        self.single_copy = chance.random() < 0.8
        self.faults = chance.randint(8, 30)
        self.host_timeout = chance.choice((10, 10, 4))
        self.options = [
            *("--recovery", self.recovery, "--keep", chance.randint(1, 3)),
            *("--every", chance.choice(("off", "off", "2s", "500ms", "150ms"))),
            *("--fanout", chance.choice((1, 2, 32)), "--host-timeout", self.host_timeout),
            *chance.choice(([], *(["--log-limit", size] for size in ("4M", "1M", "256K")))),
        ]

    def some_hosts(self, chance, cluster):
        """Any that get no rank are spares."""
        hosts = chance.sample(cluster.hosts, chance.randint(2, HOSTS))
        slots = -(-self.ranks // chance.randint(2, len(hosts)))
        return ["--hosts", ",".join(f"{host}:{slots}" for host in hosts)]

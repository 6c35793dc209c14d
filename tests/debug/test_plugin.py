"""The plug-in, loaded as a debugger loads it."""

import re
from pathlib import Path

from debug.troubles import TROUBLED, deadlock
from harness import SOURCE, belay, command


def test_the_plugin_reads_queues_and_handles_before_and_after_a_restart(job):
    includes = command("mpicc.openmpi", "--showme:compile").stdout.split()
    command("g++", *includes, "-I", SOURCE / "src", Path(__file__).with_name("queue_host.cpp"), "-o", "queue_host")

    def queues():
        deadlock(job)
        orders = ["-ex", "info address belay_debug_layout", "-ex", "info address mpimsgq_dll_locations"]
        found = belay("debug", job.folder, "--rank", 1, "--", "-nx", "-batch", *orders).stdout
        symbols = [f"{name}={address}" for name, address in re.findall(r'Symbol "(\w+)".* (0x[0-9a-f]+)', found)]
        return command("./queue_host", job.pids()[1], *symbols).stdout.splitlines()

    expected = [
        "MPI_COMM_WORLD: rank 1 of 2, first 0",
        "MPI_COMM_SELF: rank 0 of 1, first 1",
        "solver: rank 1 of 2, first 0",
        "  send: peer 0, tag 12, 4 bytes",
        "  receive: peer -1, tag 11, 20 bytes",
        "  unexpected: peer 0, tag 12, 4 bytes",
        "grid: rank 1 of 2, first 0",
        "handle MPI_COMM_NULL: flags 129, last -1",
        "handle MPI_COMM_WORLD: flags 1, last 1",
        "handle MPI_COMM_SELF: flags 1, last 1",
        "request: flags 1",
        "handle solver: flags 0, last 1",
        "request: flags 0",
        "request: flags 0",
        "handle grid: flags 2, last 1",
        "  dimension: 2, period 0",
        "  dimension: 1, period 1",
        "  attribute: holds its keyval 1",
        "MPI_ERRORS_ARE_FATAL",
    ]
    job.run("-n", 2, TROUBLED, "queues")
    assert queues() == expected
    job.checkpoint("--stop")
    job.wait(75)
    job.restart()
    assert queues() == expected

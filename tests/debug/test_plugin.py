"""The plug-in, loaded as a debugger loads it."""

import re
from pathlib import Path

import pytest

from debug.troubles import TROUBLED, deadlock, why
from harness import SOURCE, belay, command


@pytest.fixture(scope="module")
def read_rank_1(tmp_path_factory):
    host = tmp_path_factory.mktemp("plugin") / "queue_host"
    includes = command("mpicc.openmpi", "--showme:compile").stdout.split()
    command("g++", *includes, "-I", SOURCE / "src", Path(__file__).with_name("queue_host.cpp"), "-o", host)

    def read(job):
        orders = ["-ex", "info address belay_debug_layout", "-ex", "info address mpimsgq_dll_locations"]
        found = belay("debug", job.folder, "--rank", 1, "--", "-nx", "-batch", *orders).stdout
        symbols = [f"{name}={address}" for name, address in re.findall(r'Symbol "(\w+)".* (0x[0-9a-f]+)', found)]
        return command(host, job.pids()[1], *symbols).stdout.splitlines()

    return read


def test_the_plugin_reads_queues_and_handles_before_and_after_a_restart(job, read_rank_1):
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
        "status at 0: flags 1",
        "status at 0x10000: flags 0",
    ]
    deadlock(job.run("-n", 2, TROUBLED, "queues"))
    assert read_rank_1(job) == expected
    job.checkpoint("--stop")
    job.wait(75)
    deadlock(job.restart())
    assert read_rank_1(job) == expected


def test_a_matched_receive_shows_its_message(job, read_rank_1):
    job.run("-n", 2, TROUBLED, "stall")
    why(job, lambda answer: answer["ranks"][1].get("waited_ms") and [m["tag"] for m in answer["ranks"][1]["receives"]] == [13])
    assert f"    matched: peer 0, tag 13, {4 << 20} bytes" in read_rank_1(job)

"""Checkpoints and restarts in the middle of one-sided communication."""

import os
import re
from pathlib import Path

import pytest

from harness import BELAY, TRANSPORTS, belay, program, wait_until

FLAVORS = ["create", "allocate", "shared"]


def start(job, mode, flavor):
    job.run("-n", 3, program("epochs"), mode, flavor)
    wait_until(lambda: "ready" in job.stdout, "the program to be ready")


def finish(job):
    (job.workspace / "go").touch()
    assert job.wait().endswith("right\n")


def assert_cases_pass(ranks, *words, **options):
    assert re.fullmatch(r"[1-9]\d* cases passed\n", belay("run", "-n", ranks, program("mpi_rma"), *words, **options).stdout)


@pytest.mark.parametrize("flavor", FLAVORS)
def test_restart_in_an_open_lock_epoch(job, flavor):
    start(job, "hold", flavor)
    job.checkpoint()
    job.kill()
    job.restart()
    finish(job)


@pytest.mark.parametrize("flavor", FLAVORS)
def test_restarts_at_any_instant_over_every_transport(job, flavor):
    start(job, "churn", flavor)
    for transport in reversed(TRANSPORTS):
        job.checkpoint()
        job.checkpoint()
        job.kill()
        job.restart("--mpi", transport)
    finish(job)


def test_a_get_that_waits_for_its_lock_ends_where_its_origin_cannot_copy(job):
    start(job, "hold", "create")
    job.checkpoint()
    job.kill()
    job.restart("--mpi", "mpich")
    finish(job)


def test_copies_between_processes_may_be_forbidden():
    environment = dict(os.environ, BELAY_NO_SINGLE_COPY="1")
    assert_cases_pass(2, env=environment)


@pytest.mark.skipif(len(Path("/proc/swaps").read_text().splitlines()) > 1, reason="swapped pages look like unused ones")
def test_a_sparse_window_stays_sparse(job):
    job.run("-n", 2, program("sparse_window"))
    wait_until(lambda: job.stdout.count("ready") == 2, "the program to be ready")
    job.checkpoint()
    job.kill()
    (job.workspace / "go").touch()
    assert job.spawn(BELAY, "restart", job.folder).wait().endswith("right, sparse\n" * 2)


def test_more_ranks_than_a_fence_addresses_directly():
    assert_cases_pass(10, "--gtest_filter=*Fence*:*Flood*")

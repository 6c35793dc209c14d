"""The main job: checkpoint at any instant, kill, restart over another transport, same answer."""

import random
import time
from pathlib import Path

import pytest

from harness import TRANSPORTS, belay, program, wait_until

CYCLES = 50


def undisturbed(ranks, result):
    """What `busy` prints when it is left alone for as many steps as `result` says."""
    Path("steps").write_text(result.split()[0])
    return belay("run", "-n", ranks, program("busy"), "steps").stdout


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
def test_many_cycles_over_changing_transports_change_no_bit(job, ranks):
    Path("steps").touch()
    instants = random.Random(ranks)
    sizes = []
    job.run("-n", ranks, program("busy"), "steps")
    for cycle in range(CYCLES):
        time.sleep(instants.uniform(0, 0.02))
        job.checkpoint()
        sizes.append(job.status()["checkpoints"][-1]["bytes"])
        job.kill()
        job.restart("--mpi", TRANSPORTS[(cycle + 1) % len(TRANSPORTS)])
    Path("steps").write_text("0")
    result = job.wait()
    assert int(result.split()[0]) > 0
    assert result == undisturbed(ranks, result)
    # An image's size follows the step that it falls in, up to the program's largest buffers and the library's copies.
    assert max(sizes) < ranks * (3 << 20)


def test_the_images_of_a_program_that_stands_still_do_not_grow(job):
    sizes = []
    job.run("-n", 2, program("stuck"))
    for cycle in range(24):
        job.checkpoint()
        sizes.append(job.status()["checkpoints"][-1]["bytes"])
        job.kill()
        job.restart("--mpi", TRANSPORTS[(cycle + 1) % len(TRANSPORTS)])
    # The first image is whole, and over a backend it holds a little more.
    assert max(sizes[-6:]) <= 1.2 * max(sizes[:6])


@pytest.mark.parametrize("library", TRANSPORTS)
def test_a_checkpoint_does_not_wait_for_a_rank_that_computes(job, library):
    job.run("-n", 3, "--mpi", library, program("stuck"))
    job.checkpoint()
    job.kill()
    job.restart()
    Path("go").touch()
    assert job.wait() == "sum 3\n"


@pytest.mark.parametrize("before, after", [("auto", "mpich"), ("openmpi", "auto")])
def test_features_that_were_half_done_finish_after_a_restart(job, before, after):
    job.run("-n", 2, "--mpi", before, program("midway"))
    wait_until(lambda: "midway" in job.stdout, "the program to get midway")
    job.checkpoint()
    job.kill()
    job.restart("--mpi", after)
    Path("go").touch()
    assert job.wait() == "midway\nall finished\n"


@pytest.mark.parametrize("library", TRANSPORTS)
def test_checkpoints_back_to_back_disturb_no_message(job, library):
    def run_is_checkpointed():
        output = belay("run", "-n", 3, "--mpi", library, "--dir", job.folder, "--every", "5ms", program("mpi_p2p")).stdout
        assert "cases passed" in output
        return job.status().get("checkpoints")

    wait_until(run_is_checkpointed, "a run that lasts until its first checkpoint is on disk")

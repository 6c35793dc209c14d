"""Local recovery on one host: only the rank that dies goes back."""

import os
import random
import signal
import time
from pathlib import Path

import pytest

from harness import belay, program, wait_until

RANKS = 3
STEPS_PER_KILL = 6


def kill_and_await_return(job, rank):
    before = job.status()["ranks"][rank]
    os.kill(before["pid"], signal.SIGKILL)

    def is_back():
        assert job.launcher.poll() is None, job.stderr
        status = job.status()
        return status["state"] == "running" and status["ranks"][rank]["restarts"] > before["restarts"]

    wait_until(is_back, f"rank {rank} to come back")


def restarts(job):
    return [rank["restarts"] for rank in job.status()["ranks"]]


def await_more_answers(count=5):
    def answered():
        return sum(path.stat().st_size for path in Path().glob("answered-*"))

    start = answered()
    wait_until(lambda: answered() >= start + count, "the workers to get answers")


@pytest.mark.parametrize("library", ["auto", "mpich"])
def test_a_master_with_wildcards_and_failed_probes_comes_back_alone(job, library):
    job.run("-n", RANKS, "--mpi", library, "--recovery", "rank", "--every", "200ms", program("master"))
    workers = job.pids()[1:]
    for _ in range(8):
        await_more_answers()
        kill_and_await_return(job, 0)
    await_more_answers()
    assert job.pids()[1:] == workers
    Path("go").touch()
    assert job.wait() == "0 disagreements\n"
    assert restarts(job) == [8, 0, 0]


def test_a_rank_that_cannot_be_replayed_takes_the_job_back_and_says_why(job):
    job.run("-n", RANKS, "--recovery", "rank", program("master"), "pid")
    await_more_answers()
    kill_and_await_return(job, 0)
    wait_until(lambda: min(restarts(job)) > 0, "the whole job to go back")
    Path("go").touch()
    assert job.wait() == "0 disagreements\n"
    assert "differ from those that it sent before" in job.stderr


def test_a_rank_that_dies_inside_a_long_copy_comes_back_alone(job):
    job.run("-n", 2, "--recovery", "rank", "--log-limit", "64M", program("flood"))
    for _ in range(12):
        await_more_answers()
        kill_and_await_return(job, 1)
    Path("go").touch()
    assert job.wait() == "0 wrong messages\n"
    assert restarts(job) == [0, 12]


def ledgers():
    return [Path(f"ledger-{rank}").read_text() for rank in range(RANKS)]


def test_logs_stay_near_their_limit(job):
    steps = 1500  # each rank sends some 30 MB
    Path("allowed").write_text("." * (steps - 1))
    job.run("-n", RANKS, "--recovery", "rank", "--log-limit", "1M", program("ledger"), steps)
    sizes = []

    def nearly_done():
        sizes.extend(rank["log_bytes"] for rank in job.status()["ranks"])
        return f"step {steps - 1} " in job.stdout and max(sizes) > 0

    wait_until(nearly_done, "the last step")
    assert max(sizes) < 3 << 20
    Path("allowed").write_text("." * steps)
    job.wait()


def test_a_checkpoint_of_all_ranks_leaves_out_the_logs_that_it_makes_needless(job):
    def advance(step):
        Path("allowed").write_text("." * step)
        wait_until(lambda: f"step {step} " in job.stdout, f"step {step}")

    Path("allowed").write_text("." * 1000)
    output = belay("run", "-n", RANKS, program("ledger"), 1000).stdout
    Path("allowed").write_text("")
    job.run("-n", RANKS, "--recovery", "rank", program("ledger"), 1000)
    advance(500)
    wait_until(lambda: min(rank["log_bytes"] for rank in job.status()["ranks"]) > 8 << 20, "the logs' sizes")
    job.checkpoint()
    assert job.status()["checkpoints"][-1]["bytes"] < RANKS << 20

    # The second replay reads a log that was written into the memory that the image left out.
    for step, victim in (700, 0), (900, 1):
        advance(step)
        kill_and_await_return(job, victim)
    Path("allowed").write_text("." * 1000)
    assert job.wait() == output
    assert restarts(job) == [1, 1, 0]


# A backend boots anew at each recovery, so CI kills less often over one. BELAY_KILLS sets the count for all.
@pytest.mark.parametrize("library, kills", [("auto", 100), ("mpich", 25), ("openmpi", 12)])
def test_a_solver_survives_random_kills_with_the_same_files_and_output(job, library, kills):
    kills = int(os.environ.get("BELAY_KILLS", kills))
    steps = (kills + 1) * STEPS_PER_KILL
    Path("allowed").write_text("." * steps)
    output = belay("run", "-n", RANKS, program("ledger"), steps).stdout
    files = ledgers()

    Path("allowed").write_text("")
    chance = random.Random(kills)
    victims = [chance.randrange(RANKS) for _ in range(kills)]
    job.run("-n", RANKS, "--mpi", library, "--recovery", "rank", "--log-limit", "1M", program("ledger"), steps)
    for victim in victims:
        with open("allowed", "a") as allowed:
            allowed.write("." * STEPS_PER_KILL)
        time.sleep(chance.uniform(0, 0.01))
        kill_and_await_return(job, victim)
    Path("allowed").write_text("." * steps)
    assert job.wait() == output
    assert ledgers() == files
    assert restarts(job) == [victims.count(rank) for rank in range(RANKS)]

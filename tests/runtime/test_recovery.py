"""A job that loses a rank and goes on by itself."""

import os
import signal

import pytest

from harness import TRANSPORTS, belay, wait_until
from runtime.jobs import JOB, advance, await_recovery, checkpoints, finish, finish_solver, kill_rank, messages, restarts


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_the_whole_job_goes_back_and_prints_no_line_twice(job, transport):
    advance(job.run("-n", 3, "--mpi", transport, JOB, "solver")).checkpoint()
    for rank in (1, 0):
        kill_rank(advance(job), rank)
    assert restarts(job) == [2, 2, 2]
    finish_solver(job, 3)


def test_a_rank_under_a_wrapper_and_a_daemon_are_recovered(job):
    advance(job.run("-n", 2, "sh", "-c", f"{JOB} solver; echo the wrapper goes on >&2")).checkpoint()
    kill_rank(advance(job), 1)
    os.kill(advance(job).status()["hosts"][0]["pid"], signal.SIGKILL)
    await_recovery(job, 2)
    finish_solver(job, 2)


@pytest.mark.parametrize("name, status", [("abort", 9), ("exit", 9)])
def test_the_programs_own_end_is_never_recovered(job, name, status):
    job.run("-n", 2, JOB, name, status).checkpoint()
    finish(job, status)
    assert restarts(job) == [0, 0]


def test_recovery_follows_a_folder_that_has_moved_since_the_checkpoint(job):
    advance(job.run("-n", 2, JOB, "solver")).checkpoint()
    job.folder = job.folder.rename(job.workspace / "renamed")
    finish_solver(kill_rank(advance(job), 1), 2)


def test_recovery_can_be_turned_off(job):
    job.run("-n", 2, "--recovery", "off", JOB, "solver").checkpoint()
    os.kill(job.pids()[0], signal.SIGKILL)
    job.wait(137)
    assert "belay restart" in job.stderr


@pytest.mark.parametrize("scope", ["job", "rank"])
def test_a_crash_that_repeats_ends_the_job_but_kills_never_do(job, scope):
    job.run("-n", 2, "--recovery", scope, JOB, "crash").checkpoint()
    for _ in range(4):
        kill_rank(job, 1)
    finish(job, 139)
    assert "crash 3 since the same checkpoint" in job.stderr


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_rank_comes_back_alone(job, transport):
    advance(job.run("-n", 3, "--mpi", transport, "--recovery", "rank", "--every", "100ms", JOB, "solver"))
    survivor = job.pids()[2]
    for rank in (1, 0, 1):
        kill_rank(advance(job), rank)
    assert restarts(job) == [1, 2, 0] and job.pids()[2] == survivor, job.stderr
    finish_solver(job, 3)


def test_a_master_with_wildcards_and_probes_comes_back_alone(job):
    job.run("-n", 3, "--recovery", "rank", "--every", "100ms", JOB, "master")
    for _ in range(8):
        kill_rank(advance(job, 20), 0)
    lines = finish(advance(job)).splitlines()
    assert restarts(job) == [8, 0, 0], job.stderr
    assert lines[-1] == "agreed" and [line.split()[1] for line in lines[:-1]] == list(map(str, range(len(lines) - 1)))


@pytest.mark.parametrize("scope", ["job", "node", "rank"])
def test_chaos(job, scope):
    """BELAY_KILLS asks for a longer run, and BELAY_TRANSPORT for another transport."""
    kills = int(os.environ.get("BELAY_KILLS", 15))
    transport = os.environ.get("BELAY_TRANSPORT", "auto")
    job.run("-n", 3, "--mpi", transport, "--recovery", scope, "--every", "30ms", JOB, "solver")
    victims = belay("chaos", job.folder, "--every", "20ms", "--seed", 5, "--count", kills).stdout
    await_recovery(job, kills)
    expected = [victims.count(f"killed rank {rank}") if scope == "rank" else kills for rank in range(3)]
    assert restarts(job) == expected, job.stderr
    # This waits for the replays, which would differ if they found the file that ends the solver.
    job.checkpoint()
    finish_solver(job, 3)


def test_a_full_log_brings_on_the_receivers_checkpoint(job):
    advance(job.run("-n", 2, "--recovery", "rank", "--log-limit", "2M", JOB, "solver", 8192), 200)
    assert all(rank["log_bytes"] <= 3 << 20 for rank in job.status()["ranks"])
    assert checkpoints(job) == [1] and max(map(int, os.listdir(job.folder / "checkpoints"))) > 5
    kill_rank(job, 1)
    assert restarts(job) == [0, 1], job.stderr
    finish_solver(job, 2)


def test_a_replay_that_differs_takes_the_job_back_to_its_anchor(job):
    advance(job.run("-n", 2, "--recovery", "rank", JOB, "random"))
    kill_rank(job, 1)
    await_recovery(job, 2)
    (line,) = [line for line in messages(job.stderr) if "the whole job goes back" in line]
    assert "cannot be replayed" in line
    steps = [line.split()[1] for line in finish(advance(job)).splitlines()]
    assert steps == list(map(str, range(len(steps))))


def test_a_restart_keeps_local_recovery(job):
    advance(job.run("-n", 2, "--recovery", "rank", JOB, "solver")).checkpoint("--stop")
    job.wait(75)
    kill_rank(advance(job.restart()), 0)
    assert restarts(job) == [1, 0], job.stderr
    finish_solver(job, 2)


def test_a_groups_checkpoint_does_not_push_out_the_anchor(job):
    advance(job.run("-n", 2, "--recovery", "rank", "--log-limit", "1M", JOB, "solver", 8192)).checkpoint("--stop")
    job.wait(75)
    first, last = checkpoints(job)
    job.restart("--from", first, "--keep", 1)
    wait_until(lambda: max(map(int, os.listdir(job.folder / "checkpoints"))) > last + 2, "the groups' checkpoints")
    assert checkpoints(job) == [first, last]

"""What a daemon that is frozen or killed leaves running, and leaves on its host's disk."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import pytest

from harness import belay, command, family, parent_of, wait_until
from runtime.jobs import JOB, advance, await_death, await_recovery, checkpoints, finish_solver, restarts

HOSTS = 2

# Sends datagrams that are not the token to a port.
STRANGER = """
import os, socket, sys
for data in (b"", b"0" * 64, os.urandom(32).hex().encode(), os.urandom(1000)):
    socket.socket(type=socket.SOCK_DGRAM).sendto(data, (sys.argv[1], int(sys.argv[2])))
"""


def daemon_of(job, host=0):
    return job.status()["hosts"][host]["pid"]


def test_the_ranks_of_a_frozen_host_die_when_it_is_given_up(cluster, tmp_path):
    a, b = cluster.hosts
    job = cluster.job(tmp_path)
    job.run("--hosts", f"{a},{b}", "--host-timeout", "2s", "--recovery", "node", "sh", "-c", f"{JOB} solver; true")
    (listener,) = [line for line in cluster.command("ss", "-Hlunp", on=b).stdout.splitlines() if '"belay"' in line]
    cluster.command(sys.executable, "-c", STRANGER, b, listener.split()[3].rpartition(":")[2])
    advance(job).checkpoint()
    assert restarts(job) == [0, 0]

    keeper, *doomed = family(parent_of(daemon_of(job, 1)))
    rank = job.pids()[1]
    for pid in keeper, *doomed:
        with contextlib.suppress(ProcessLookupError):  # the writer of the image may just have ended
            os.kill(pid, signal.SIGSTOP)
    await_death([rank])
    await_recovery(job, 1)
    os.kill(keeper, signal.SIGCONT)
    finish_solver(job, 2)


def test_a_ranks_children_die_although_the_keeper_is_killed_with_the_daemon(job):
    job.run("-n", 1, "sh", "-c", f"sleep 1000 & {JOB} solver")
    daemon = daemon_of(job)
    keeper, processes = parent_of(daemon), family(daemon)
    os.kill(keeper, signal.SIGSTOP)
    try:
        os.kill(daemon, signal.SIGKILL)
        await_death(processes)
    finally:
        os.kill(keeper, signal.SIGCONT)


@pytest.mark.parametrize("victim", ["launcher", "keeper", "daemon"])
def test_a_kill_leaves_no_needless_image_on_the_hosts_disk(job, victim):
    job.run("-n", 1, "--recovery", "off", "--local-dir", "local", JOB, "solver").checkpoint()
    assert list(Path("local").glob("*/checkpoints/1/rank-0"))
    launcher, keeper, daemon, *_ = processes = family(job.launcher.pid)
    os.kill({"launcher": launcher, "keeper": keeper, "daemon": daemon}[victim], signal.SIGKILL)
    await_death(processes)
    assert os.listdir("local") == []
    finish_solver(job.restart(), 1, repeats=True)


def test_a_copy_of_a_job_is_refused_the_images_of_the_one_that_runs(job):
    job.run("-n", 1, "--local-dir", "local", JOB, "half-line").checkpoint("--stop")
    job.wait(75)
    command("cp", "-a", job.folder, "copy")
    job.restart().checkpoint()
    assert "another --local-dir" in belay("restart", "copy", status=1).stderr
    assert list(Path("local").glob("*/checkpoints/2/rank-0"))


def test_two_names_of_one_host_need_no_partner(job):
    job.run("--hosts", "localhost,127.0.0.1", "--local-dir", "local", JOB, "solver").checkpoint()
    finish_solver(job, 2)
    assert os.listdir("local") == []


def checkpointed_on_own_disks(cluster, workspace):
    """A job whose launcher and daemons each have their own fault points."""
    ssh = workspace / "ssh"
    ssh.write_text('#!/bin/bash\nexec ssh "${@:1:$#-1}" "export BELAY_FAULTS=/run/faults; ${!#}"\n')
    ssh.chmod(0o755)
    job = cluster.job(workspace)
    options = "--hosts", ",".join(cluster.hosts), "--ssh", ssh, "--local-dir", "/run/local"
    advance(job.run(*options, JOB, "solver", env={**os.environ, "BELAY_FAULTS": "/run/faults"})).checkpoint()
    wait_until(lambda: len(list(job.folder.glob("checkpoints/1/rank-*"))) == 2, "the images to reach the job's folder")
    return job


def arm(cluster, host, point, fault):
    cluster.command("sh", "-c", f"mkdir -p /run/faults; printf {fault} >/run/faults/{point}", on=host)


def test_a_checkpoint_that_never_reached_the_folder_pushes_out_no_whole_one(cluster, tmp_path):
    job = checkpointed_on_own_disks(cluster, tmp_path)
    job.belay("migrate", "--mpi", "auto")  # which waits for the pruning
    # Neither the rank's host nor its partner can rename its copy into place.
    (job.folder / "checkpoints/2").mkdir(0o700)
    (job.folder / "checkpoints/2/rank-1").touch()
    job.checkpoint()
    wait_until(lambda: "has not reached the job's folder" in job.stderr, "the copies to fail")
    (job.folder / "checkpoints/2/rank-1").unlink()
    job.checkpoint("--stop")
    job.wait(75)
    assert checkpoints(job) == [1, 3]


def test_a_copy_from_a_failed_checkpoint_is_not_taken_for_one_of_the_same_number(cluster, tmp_path):
    job = checkpointed_on_own_disks(cluster, tmp_path)
    arm(cluster, cluster.head, "commit-sync", "full")
    advance(job).checkpoint(status=1)
    wait_until(lambda: not (job.folder / "checkpoints/2").exists(), "the failed checkpoint to be removed")
    # As at a power cut, none of them gets to clear up.
    for host in range(2):
        daemon = daemon_of(job, host)
        for pid in parent_of(daemon), daemon:
            os.kill(pid, signal.SIGSTOP)
    cluster.crash()

    arm(cluster, cluster.hosts[1], "stage-publish", "kill")
    advance(job.restart(), 30).checkpoint()
    await_recovery(job, 1)
    assert "goes back to checkpoint 2" in job.stderr and checkpoints(job) == [1, 2]
    finish_solver(job, 2, repeats=True)

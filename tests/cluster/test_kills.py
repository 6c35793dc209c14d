"""Whatever is killed, and whenever, nothing of the job stays on any host."""

import contextlib
import os
import signal

import pytest

from cluster.halves import TWO_HALVES, open_gate, undisturbed, wait_halfway
from harness import BELAY, PATIENCE, parent_of, wait_until


def daemon_and_keeper(cluster, host):
    """The keeper is the daemon's parent, which cleans up after it."""
    ours = [pid for pid, line in cluster.processes(host).items() if line == f"{BELAY} daemon"]
    for pid in ours:
        if (keeper := parent_of(pid)) in ours and parent_of(keeper) not in ours:
            return [pid, keeper]
    return []


def rank_on(cluster, host):
    """With the clone that writes its image, if there is one."""
    return [pid for pid, line in cluster.processes(host).items() if line.startswith(str(TWO_HALVES[0]))]


def kill(cluster, job, victim, host):
    find = {
        "launcher": lambda: [job.launcher.pid],
        "daemon": lambda: daemon_and_keeper(cluster, host)[:1],
        "keeper": lambda: daemon_and_keeper(cluster, host)[1:],
        "rank": lambda: rank_on(cluster, host),
    }
    for pid in wait_until(find[victim], f"the {victim}"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.fixture
def chain(cluster):
    """Options for three daemons in a line, of which the middle one is killed."""
    return "--hosts", ",".join(cluster.hosts[:3]), "--fanout", 1, "--recovery", "off"


@pytest.mark.parametrize("victim", ["launcher", "daemon"])
def test_while_a_host_is_still_being_reached(cluster, tmp_path, chain, victim):
    _, inner, last, *_ = cluster.hosts
    stall = f'sh -c \'test "$1" != {last} || exec sleep 1000; exec ssh "$@"\' sh'
    job = cluster.job(tmp_path).spawn(BELAY, "run", *chain, "--ssh", stall, *TWO_HALVES)
    wait_until(lambda: "sleep 1000" in cluster.processes(inner).values(), "the last hop")
    kill(cluster, job, victim, inner)
    assert job.launcher.wait(PATIENCE) != 0
    cluster.assert_idle()


@pytest.mark.parametrize("victim", ["launcher", "daemon", "keeper", "rank"])
@pytest.mark.parametrize("phase", ["starting", "running", "checkpointing", "restarting"])
def test_in_each_phase(cluster, tmp_path, chain, phase, victim):
    inner = cluster.hosts[1]
    job = cluster.job(tmp_path)
    job.spawn(
        BELAY,
        "run",
        "--dir",
        job.folder,
        *chain,
        *(("--every", "1ms") if phase == "checkpointing" else ()),
        *TWO_HALVES,
    )
    if phase != "starting":
        wait_halfway(job)
    if phase == "checkpointing":
        wait_until(lambda: job.status()["checkpoints"], "a checkpoint")
    if phase == "restarting":
        job.checkpoint("--stop")
        job.wait(75)
        job.spawn(BELAY, "restart", job.folder)
    wait_until(lambda: rank_on(cluster, inner), "a rank")
    kill(cluster, job, victim, inner)
    assert job.launcher.wait(PATIENCE) != 0
    cluster.assert_idle()


def test_the_job_outlives_an_inner_host(cluster, tmp_path):
    a, b, c, spare, _ = cluster.hosts
    job = cluster.job(tmp_path).run("-n", 3, "--hosts", f"{a},{b},{c},{spare}", "--fanout", 1, *TWO_HALVES)
    wait_halfway(job).checkpoint()
    cluster.crash(b)
    wait_until(lambda: job.hosts() == [a, spare, c] or job.launcher.poll() is not None, "the spare to take over")
    open_gate()
    assert job.wait() == undisturbed(3)
    cluster.assert_idle()

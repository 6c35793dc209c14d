"""Jobs on several hosts: commands from afar, migration, lost hosts, and images on the hosts' own disks."""

import json
import signal
import time

import pytest

from harness import alive, stopped, wait_until
from runtime.jobs import JOB, advance, await_death, await_recovery, checkpoints, finish, finish_solver, restarts


def hosts_of(job):
    return [rank["host"] for rank in job.status()["ranks"]]


def in_a_chain(hosts):
    return ["--hosts", ",".join(hosts), "--fanout", 1]


def test_commands_work_from_another_host(cluster, tmp_path):
    job = advance(cluster.job(tmp_path).run("-n", 2, JOB, "solver"))
    elsewhere = cluster.hosts[0]
    assert json.loads(cluster.belay("status", "ck", "--json", on=elsewhere).stdout)["state"] == "running"
    assert "checkpoint 1" in cluster.belay("checkpoint", "ck", on=elsewhere).stdout
    cluster.belay("stop", "ck", on=elsewhere)
    job.wait(143)
    cluster.assert_idle()


def test_migration_to_other_hosts_and_back_from_bad_ones(cluster, tmp_path):
    a, b, c, d, e = cluster.hosts
    job = advance(cluster.job(tmp_path).run("-n", 4, "--hosts", f"{a}:2,{b}:2", JOB, "solver"))
    cluster.belay("migrate", "ck", "--hosts", f"{c}:1,{d}:3", "--mpi", "openmpi")
    assert hosts_of(job) == [c, d, d, d] and not cluster.processes(a, b)
    assert "no-such-host" in cluster.belay("migrate", "ck", "--hosts", f"{e},no-such-host", status=1).stderr
    assert hosts_of(job) == [c, d, d, d]
    finish_solver(job, 4)
    cluster.assert_idle()


@pytest.mark.parametrize("scope", ["job", "node"])
def test_a_lost_inner_host_goes_to_a_spare_and_then_to_a_survivor(cluster, tmp_path, scope):
    a, b, c, d, spare = cluster.hosts
    job = cluster.job(tmp_path).run("-n", 4, *in_a_chain(cluster.hosts), "--recovery", scope, JOB, "solver")
    advance(job).checkpoint()
    cluster.crash(b)
    assert hosts_of(advance(await_recovery(job, 1))) == [a, spare, c, d]
    assert [host["parent"] for host in job.status()["hosts"][2:]] == [None, c, d], "the orphan is adopted"
    # The event logger of the spare.
    cluster.crash(d)
    advance(await_recovery(job, 2))
    assert hosts_of(job)[3] in (a, c, spare)
    assert restarts(job) == ([2, 2, 2, 2] if scope == "job" else [0, 1, 0, 1]), job.stderr
    finish_solver(job, 4)
    wait_until(lambda: not cluster.processes(), "the job's processes to end")


def test_a_master_survives_its_logger_and_then_its_own_host(cluster, tmp_path):
    logger, master = cluster.hosts[:2]
    job = cluster.job(tmp_path)
    advance(job.run("-n", 3, *in_a_chain(cluster.hosts), "--recovery", "rank", JOB, "master", 1), 20)
    cluster.crash(logger)
    advance(await_recovery(job, 1), 20)
    cluster.crash(master)
    advance(await_recovery(job, 2), 20).checkpoint()
    assert finish(job).endswith("agreed\n") and restarts(job) == [1, 1, 0], job.stderr


def test_a_host_that_is_cut_off_ends_its_ranks_before_they_are_replaced(cluster, tmp_path):
    a, b, c = cluster.hosts[:3]
    job = cluster.job(tmp_path)
    job.run("-n", 3, *in_a_chain([a, b, c]), "--host-timeout", "4s", "--recovery", "node", JOB, "solver")
    victim = advance(job).pids()[1]
    doomed = [victim, job.status()["hosts"][1]["pid"]]
    with cluster.cut_off(b):
        await_recovery(job, 1)
        assert stopped(victim) or not alive(victim)
        assert f"host {b} is lost" in job.stderr and restarts(job) == [0, 1, 0], job.stderr
        finish_solver(job, 3)
        await_death(doomed)


def test_a_job_outlasts_a_stalled_launcher_but_not_one_that_is_cut_off(cluster, tmp_path):
    a, b, c = cluster.hosts[:3]
    # The job's output then fills the launcher's socket at once, and its kernel acknowledges only ever rarer probes.
    with cluster.small_sockets(c):
        job = cluster.job(tmp_path).run("-n", 2, *in_a_chain([a, b]), "--host-timeout", "2s", JOB, "solver", on=c)
        advance(job).launcher.send_signal(signal.SIGSTOP)
    time.sleep(3)
    job.launcher.send_signal(signal.SIGCONT)
    cluster.belay("checkpoint", "ck", on=c)
    assert advance(job).stderr == ""

    job.launcher.send_signal(signal.SIGSTOP)
    with cluster.cut_off(c):
        await_death([pid for pid, line in cluster.processes(a, b).items() if line.startswith(str(JOB))])


def test_a_lost_host_loses_no_checkpoint_that_is_on_its_own_disk(cluster, tmp_path):
    a, b, c = cluster.hosts[:3]
    ssh = tmp_path / "ssh"
    ssh.write_text('#!/bin/bash\nexec ssh "${@:1:$#-1}" "export BELAY_FAULTS=/run/faults; ${!#}"\n')
    ssh.chmod(0o755)
    job = cluster.job(tmp_path)
    job.run("-n", 3, "--hosts", f"{a},{b},{c}", "--ssh", ssh, "--local-dir", "/run/local", JOB, "solver")
    advance(job).checkpoint()
    wait_until(lambda: len(list(job.folder.glob("checkpoints/1/rank-*"))) == 3, "the images to reach the job's folder")
    assert len(cluster.command("find", "/run/local", "-name", "rank-*", on=c).stdout.split()) == 2, "its own and a copy"

    # One daemon dies after the commit, before it has copied its image to the job's folder.
    cluster.command("sh", "-c", "mkdir /run/faults; printf kill >/run/faults/stage-publish", on=b)
    advance(job).checkpoint()
    await_recovery(job, 1)
    assert "goes back to checkpoint 2" in job.stderr and checkpoints(job) == [1, 2]
    job.belay("verify")
    finish_solver(job, 3)
    assert cluster.command("ls", "/run/local", on=c).stdout == ""

"""Starting daemons along the tree, over real ssh."""

import os
from pathlib import Path

import pytest

from cluster.halves import TWO_HALVES, open_gate, undisturbed, wait_halfway
from cluster.hosts import Cluster
from harness import BELAY, program, wait_until

WHERE = ("sh", "-c", 'echo "$BELAY_RANK $(uname -n)"')


def script(path, text):
    path.write_text("#!/bin/sh\n" + text + "\n")
    path.chmod(0o755)
    return path


def placement(done):
    return [host for _, host in sorted((int(rank), host) for rank, host in map(str.split, done.stdout.splitlines()))]


def test_ranks_fill_the_slots_and_wrap_round(cluster, tmp_path):
    a, b, *_ = cluster.hosts
    (tmp_path / "hosts").write_bytes(f"\ufeff# two hosts\r\n\r\n{a}\tslots=2\r\n{b}  # one slot\r\n".encode())
    assert placement(cluster.belay("run", "-n", 5, "--hostfile", "hosts", *WHERE)) == [a, a, b, a, a]
    cluster.assert_idle()


def test_the_launchers_own_host_needs_no_ssh_wherever_it_is_listed(cluster, tmp_path):
    a = cluster.hosts[0]
    ssh = script(tmp_path / "only-a", f'test "$1" = {a} && exec ssh "$@"')
    done = cluster.belay("run", "--hosts", f"{a},localhost", "--fanout", 1, "--ssh", ssh, *WHERE)
    assert (placement(done), done.stderr) == ([a, cluster.head], "")


def test_words_stay_text(cluster, tmp_path):
    text = "a b 'c' \"d\" $(e) `f` \\ ! * ;"
    folder = tmp_path / text
    folder.mkdir()
    hosts = ("--hosts", ",".join(cluster.hosts[:2]), "--fanout", 1)
    show = ("sh", "-c", 'printf "%s|%s|%s\\n" "$1" "$TEXT" "${PWD##*/}"', "sh", text)
    done = cluster.belay("run", *hosts, *show, cwd=folder, env={**os.environ, "TEXT": text})
    assert done.stdout == 2 * f"{text}|{text}|{text}\n"


def test_ssh_leaves_the_jobs_input_alone(cluster):
    lines = "".join(f"line {number}\n" for number in range(20000))
    assert cluster.belay("run", "--hosts", ",".join(cluster.hosts[:3]), "cat", input=lines).stdout == lines


def test_seventy_daemons_are_each_started_by_their_parent(tmp_path):
    with Cluster(70) as cluster:
        ssh = script(tmp_path / "logged-ssh", 'echo "$1 $(uname -n)" >>hops; exec ssh "$@"')
        (tmp_path / "hosts").write_text("\n".join(cluster.hosts))
        job = cluster.job(tmp_path)
        wait = ("sh", "-c", "uname -n; test $BELAY_RANK != 0 || until test -e gate; do sleep 0.1; done")
        job.spawn(BELAY, "run", "--dir", job.folder, "--hostfile", "hosts", "--fanout", 4, "--ssh", ssh, *wait)
        wait_until(lambda: len(job.stdout.split()) == 70 or job.launcher.poll() is not None, "all ranks to start")
        assert job.stderr == ""

        hops = [line.split() for line in Path("hops").read_text().splitlines()]
        parents = {host["name"]: host["parent"] or cluster.head for host in job.status()["hosts"]}
        assert len(hops) == 70 and dict(hops) == parents
        assert max(list(parents.values()).count(host) for host in parents.values()) == 4
        assert not any(cluster.hosts[0] in line and cluster.hosts[-1] in line for line in cluster.processes().values())
        open_gate()
        assert sorted(job.wait().split()) == sorted(cluster.hosts)
        cluster.assert_idle()


def test_a_failed_hop_is_named_and_the_start_goes_on_flat(cluster):
    a, b, c, d, _ = cluster.hosts
    with cluster.replaced(a, "/run/cluster/known_hosts", by="/dev/null"):
        done = cluster.belay("run", "--hosts", f"{a},{b},{c},{d}", "--fanout", 1, *WHERE)
    assert placement(done) == [a, b, c, d]
    [line] = done.stderr.splitlines()
    assert f"{a} cannot start the daemon on {b}" in line and "Host key verification failed" in line and "flat" in line
    cluster.assert_idle()


def test_a_daemon_that_never_reports_is_named_with_its_parent(cluster, tmp_path):
    a, b, *_ = cluster.hosts
    ssh = script(tmp_path / "stuck", "exec sleep 1000")
    done = cluster.belay(
        "run", "--hosts", f"{a},{b}", "--fanout", 1, "--ssh", ssh, "--start-timeout", "300ms", "true", status=1
    )
    assert f"daemon on {a}, below {cluster.head}: it did not report within 0.3 s" in done.stderr
    cluster.assert_idle()


def test_hydra_starts_the_daemons(cluster, tmp_path):
    hosts = cluster.hosts[:3]
    ssh = script(tmp_path / "logged-ssh", 'echo "$@" >>hops; exec ssh "$@"')
    how = ("--hosts", ",".join(hosts), "--launcher", "hydra", "--fanout", 1)
    assert placement(cluster.belay("run", *how, "--ssh", ssh, *WHERE)) == hosts
    assert Path("hops").read_text().count("hydra_pmi_proxy") == 3
    assert cluster.belay("run", *how, program("two_halves"), "/").stdout == undisturbed(3)
    cluster.assert_idle()


def test_restart_in_other_shapes(cluster, tmp_path):
    a, b, c, d, e = cluster.hosts
    job = wait_halfway(cluster.job(tmp_path).run("--hosts", f"{a}:2,{b}:2,{c}:2,{d}:2", *TWO_HALVES))
    for shape in ({e: 4, a: 4}, {b: 8}, {c: 3, d: 5}):
        job.checkpoint("--stop")
        job.wait(75)
        job.restart("--hosts", ",".join(f"{host}:{slots}" for host, slots in shape.items()))
        assert job.hosts() == [host for host, slots in shape.items() for _ in range(slots)]
    open_gate()
    assert job.wait() == undisturbed(8)


@pytest.mark.parametrize("first, second", [("mpich", "openmpi"), ("openmpi", "mpich")])
def test_restart_on_other_hosts_under_another_library(cluster, tmp_path, first, second):
    a, b, c, d, e = cluster.hosts
    job = wait_halfway(cluster.job(tmp_path).run("--hosts", f"{a}:2,{b}:2", "--mpi", first, *TWO_HALVES))
    cluster.belay("checkpoint", job.folder, on=e)
    job.kill()
    cluster.assert_idle()

    job.restart("--hosts", f"{c}:2,{d},{e}", "--mpi", second, "--fanout", 1, cwd="/")
    assert job.hosts() == [c, c, d, e]
    assert job.status()["mpi"].lower().replace(" ", "").startswith(second)
    open_gate()
    assert job.wait() == undisturbed(4)
    cluster.assert_idle()

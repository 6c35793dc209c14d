"""`belay launch` under the launchers of MPICH and Open MPI."""

import os
from pathlib import Path

import pytest

from cluster.halves import TWO_HALVES, open_gate, undisturbed, wait_halfway
from harness import BELAY, command, program

HYDRA = ("mpiexec.mpich",)
OPEN_MPI = ("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe")
LAUNCHERS = pytest.mark.parametrize("launcher", [HYDRA, OPEN_MPI], ids=lambda words: words[0])


@LAUNCHERS
def test_restart_on_other_hosts_under_another_library(cluster, tmp_path, launcher):
    a, b, c, d, e = cluster.hosts
    job = cluster.job(tmp_path)
    job.spawn(
        *launcher, "-n", 4, "-host", f"{a}:2,{b}:2", BELAY, "launch", "--dir", job.folder, "--mpi", "mpich", *TWO_HALVES
    )
    assert wait_halfway(job).hosts() == [a, a, b, b]
    job.checkpoint()
    cluster.crash()
    job.launcher.wait()

    job.restart("--hosts", f"{c}:2,{d},{e}", "--mpi", "openmpi")
    assert job.hosts() == [c, c, d, e]
    open_gate()
    assert job.wait() == undisturbed(4)


def test_one_line_starts_and_resumes(cluster, tmp_path):
    a, b, c, *_ = cluster.hosts
    job = cluster.job(tmp_path)
    line = ("-n", 3, BELAY, "launch", "--dir", job.folder, "--resume", *TWO_HALVES)
    wait_halfway(job.spawn(*HYDRA, "-hosts", f"{a},{b}", *line)).checkpoint("--stop")
    job.wait(75)
    assert job.spawn(*HYDRA, "-hosts", f"{c},{b},{a}", *line).wait_running().hosts() == [c, b, a]
    open_gate()
    assert job.wait() == undisturbed(3)
    cluster.assert_idle()


@LAUNCHERS
def test_on_one_host_no_port_is_opened(cluster, tmp_path, launcher):
    job = cluster.job(tmp_path)
    wait_halfway(job.spawn(*launcher, "-n", 3, BELAY, "launch", "--dir", job.folder, *TWO_HALVES))
    # Hydra lets its children inherit its own port.
    sockets = cluster.command("ss", "-Htuanp").stdout.splitlines()
    assert not [line for line in sockets if '"belay"' in line and launcher[0] not in line]
    open_gate()
    assert job.wait() == undisturbed(3)


def test_killing_the_launcher_ends_the_job(cluster, tmp_path):
    job = cluster.job(tmp_path)
    wait_halfway(
        job.spawn(*HYDRA, "-hosts", ",".join(cluster.hosts[:2]), BELAY, "launch", "--dir", job.folder, *TWO_HALVES)
    )
    job.launcher.kill()
    cluster.assert_idle()


def test_a_folder_that_is_not_shared_is_named(cluster, tmp_path):
    a, b, *_ = cluster.hosts
    with cluster.replaced(b, tmp_path):
        done = cluster.command(
            *HYDRA, "-hosts", f"{a},{b}", BELAY, "launch", "--start-timeout", "300ms", "true", status=None
        )
    assert done.returncode != 0 and "a file system that all hosts share" in done.stderr
    assert list(tmp_path.iterdir()) == []


@LAUNCHERS
def test_ranks_get_what_the_launcher_gave_them(cluster, tmp_path, launcher):
    def rank(name):
        show = 'echo "$BELAY_RANK $0 $OWN $(cat) ${PMI_FD-closed}"'
        return "-n", 1, "env", f"OWN={name}", BELAY, "launch", "sh", "-c", show, name

    done = cluster.command(*launcher, *rank("first"), ":", *rank("second"), input="input\n")
    assert sorted(done.stdout.splitlines()) == ["0 first first input closed", "1 second second  closed"]
    assert list(tmp_path.iterdir()) == []


def test_ranks_keep_the_launchers_binding(cluster):
    if len(cpus := sorted(os.sched_getaffinity(0))) < 2:
        pytest.skip("one CPU is the only binding")

    def rank(cpu):
        return "-n", 1, "taskset", "-c", cpu, BELAY, "launch", "sh", "-c", "echo $BELAY_RANK $(taskset -cp $$)"

    lines = cluster.command(*HYDRA, *rank(cpus[1]), ":", *rank(cpus[0])).stdout.splitlines()
    assert [int(line.split()[-1]) for line in sorted(lines)] == [cpus[1], cpus[0]]


@LAUNCHERS
def test_a_bare_program_is_refused_rather_than_run_as_jobs_of_one_rank(cluster, launcher):
    done = cluster.command(*launcher, "-n", 2, program("two_halves"), "/", status=None)
    assert done.returncode != 0 and "belay launch" in done.stderr and "1 ranks give" not in done.stdout


def test_without_a_launcher_it_is_one_rank():
    assert command(BELAY, "launch", program("two_halves"), "/").stdout == undisturbed(1)
    assert list(Path().iterdir()) == []

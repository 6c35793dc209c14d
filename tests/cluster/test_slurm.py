"""Belay inside a real Slurm."""

import os
from pathlib import Path

import pytest

from cluster.halves import TWO_HALVES, open_gate, undisturbed, wait_halfway
from harness import BELAY, PATIENCE, SOURCE, program, wait_until


def allocation(hosts, ranks):
    return "salloc", "--quiet", "--nodelist", ",".join(hosts), "--nodes", len(hosts), "--ntasks", ranks


def test_restart_in_another_allocation_under_another_library(slurm, cluster, tmp_path):
    a, b, c, d, e = cluster.hosts
    job = cluster.job(tmp_path)
    job.spawn(
        *allocation([a, b], 4), BELAY, "run", "--dir", job.folder, "--mpi", "mpich", *TWO_HALVES, env=slurm.environment
    )
    assert set(wait_halfway(job).hosts()) == {a, b}
    assert slurm.command("squeue", "--steps", "--noheader", "--format=%j").stdout.split() == ["belay"]
    assert not [line for line in cluster.processes().values() if "ssh" in line]
    job.checkpoint()
    slurm.command("scancel", "--partition=all", "--signal=KILL")
    job.launcher.wait(PATIENCE)
    slurm.wait_idle()
    cluster.crash(a, b)

    job.spawn(
        *allocation([c, d, e], 4),
        BELAY,
        "restart",
        job.folder,
        "--mpi",
        "openmpi",
        "--fanout",
        1,
        env=slurm.environment,
    )
    assert set(job.wait_running().hosts()) == {c, d, e}
    open_gate()
    assert job.wait() == undisturbed(4)
    cluster.assert_idle()


@pytest.mark.parametrize("pmi", ["pmi2", "pmix"])
def test_srun_starts_belay_launch(slurm, cluster, tmp_path, pmi):
    job = cluster.job(tmp_path)
    line = ("--ntasks", 3, BELAY, "launch", "--dir", job.folder, "--resume", *TWO_HALVES)
    wait_halfway(job.spawn("srun", "--nodes", 2, *line, env=slurm.environment)).checkpoint("--stop")
    job.wait(75)
    open_gate()
    assert job.spawn("srun", "--nodes", 3, "--mpi", pmi, *line, env=slurm.environment).wait() == undisturbed(3)
    cluster.assert_idle()


def test_srun_of_a_bare_program_is_refused(slurm):
    done = slurm.command("srun", "--ntasks", 2, program("two_halves"), "/", status=None)
    assert done.returncode != 0 and "belay launch" in done.stderr and done.stdout == ""


def test_a_node_without_belay_is_named(slurm, cluster):
    a, b, *_ = cluster.hosts
    with cluster.replaced(b, BELAY.parent):
        done = slurm.command(*allocation([a, b], 2), BELAY, "run", "true", status=1)
    assert f"daemon on {b}" in done.stderr and "install Belay" in done.stderr


@pytest.mark.parametrize(
    "limit, seconds", [("30", 1800), ("5:00:00", 18000), ("2-01:00:00", 176400), ("UNLIMITED", -1)]
)
def test_the_time_limit_is_known(slurm, limit, seconds):
    left = int(slurm.command("salloc", "--time", limit, program("slurm_time_left")).stdout)
    assert max(seconds - PATIENCE, -1) <= left <= seconds


class Batch:
    """examples/slurm/requeue.sh, running two_halves."""

    def __init__(
        self,
        slurm,
        *sbatch_options,
    ):
        self.slurm = slurm
        export = ",".join(["ALL", f"PATH={BELAY.parent}:{os.environ['PATH']}"])
        self.id = slurm.submit(
            *("--nodes", 2, "--ntasks", 3, "--output", "out", "--error", "err", "--export", export, *sbatch_options),
            *(SOURCE / "examples/slurm/requeue.sh", *TWO_HALVES),
        )
        self.job = slurm.cluster.job(Path.cwd(), f"checkpoints-{self.id}")

    def wait_halfway(self):
        wait_until(lambda: Path("out").exists() and "halfway" in Path("out").read_text(), "the first half")

    def wait_state(self, *states):
        return wait_until(lambda: (s := self.slurm.show(self.id))["JobState"] in states and s, f"the state {states}")

    def finish_after_requeue(self):
        wait_until(lambda: self.slurm.show(self.id)["Restarts"] != "0", "the requeue")
        self.wait_state("PENDING", "RUNNING")
        assert self.job.status()["checkpoints"], Path("err").read_text()
        open_gate()
        assert self.wait_state("COMPLETED", "FAILED")["ExitCode"] == "0:0", Path("err").read_text() + self.slurm.logs()
        assert Path("out").read_text() == undisturbed(3)


def test_the_script_requeues_itself_when_the_job_stops_at_a_checkpoint(slurm):
    batch = Batch(slurm, "--time", 60)
    batch.wait_halfway()
    batch.job.checkpoint("--stop")
    batch.finish_after_requeue()


def test_a_preempted_job_checkpoints_and_comes_back(slurm):
    batch = Batch(slurm)
    batch.wait_halfway()
    slurm.command("scontrol", "requeue", batch.id)  # which signals as preemption does
    batch.finish_after_requeue()


def test_a_cancelled_job_checkpoints_and_stays_cancelled(slurm, cluster):
    batch = Batch(slurm)
    batch.wait_halfway()
    slurm.command("scancel", batch.id)
    assert batch.wait_state("CANCELLED", "PENDING")["Restarts"] == "0"
    assert batch.job.status()["checkpoints"], Path("err").read_text()
    cluster.assert_idle()

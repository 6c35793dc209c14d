"""Files roll back with memory: after any restart the working directory ends as an undisturbed run's does."""

import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest

from cluster.hosts import Cluster
from harness import BUILD, belay, command, program, wait_until

HERE = Path(__file__).parent
SCRIBE = ["-n", 2, program("scribe"), 8, "children"]
NO_LIMIT = -1


def contents(folder):
    def state(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode, path.is_dir() or path.read_bytes()

    return {str(path.relative_to(folder)): state(path) for path in folder.rglob("*")}


class Scribe:
    """A job that runs one of the scribe programs in a folder of its own, up to a step that the test sets."""

    def __init__(self, job, words):
        self.job = job
        self.words = words
        self.work = job.workspace / "work"
        self.faults = job.workspace / "faults"
        self.environment = dict(os.environ, BELAY_FAULTS=str(self.faults))
        for folder in self.work, self.faults, job.workspace / "plain":
            folder.mkdir()
        self.set_limit(NO_LIMIT)
        belay("run", *words, cwd=job.workspace / "plain")
        self.undisturbed = contents(job.workspace / "plain")

    def set_limit(self, step):
        self.printed = len(self.job.stdout) if self.job.launcher else 0
        (self.job.workspace / "limit.new").write_text(f"{step}\n")
        (self.job.workspace / "limit.new").replace(self.job.workspace / "limit")

    def await_step(self, step):
        def reached():
            assert self.job.launcher.poll() is None, self.job.stderr
            return f"step {step}\n" in self.job.stdout[self.printed :]

        wait_until(reached, f"step {step}")

    def run_to(self, step):
        self.set_limit(step)
        self.await_step(step)

    def start(self, *options, to):
        self.set_limit(to)
        self.job.run("--recovery", "off", *options, *self.words, cwd=self.work, env=self.environment)
        self.await_step(to)

    def checkpoint(self):
        self.job.checkpoint()
        return contents(self.work)

    def lose_work(self, *options):
        """Checkpoints at step 2 and is killed at step 6. Returns the files as they were at the checkpoint."""
        self.start(*options, to=2)
        saved = self.checkpoint()
        self.run_to(6)
        self.job.kill()
        return saved

    def restart_and_hold(self, step, *options):
        self.set_limit(step)
        self.job.restart(*options, env=self.environment)

    def finish(self, *options):
        self.set_limit(NO_LIMIT)
        done = belay("restart", self.job.folder, *options, env=self.environment)
        assert contents(self.work) == self.undisturbed
        return done.stderr


def test_restarts_from_one_checkpoint_an_older_one_and_a_newer_one(job):
    scribe = Scribe(job, SCRIBE)
    scribe.start(to=1)
    first = scribe.checkpoint()
    scribe.run_to(4)
    second = scribe.checkpoint()
    scribe.run_to(6)
    for checkpoint, step, files in [(2, 4, second), (2, 4, second), (1, 1, first), (2, 4, second)]:
        job.kill()
        scribe.restart_and_hold(step, "--from", checkpoint)
        assert contents(scribe.work) == files
        scribe.run_to(step + 1)
    job.kill()
    scribe.finish()
    scribe.finish("--from", 1)


def test_what_is_taken_away_is_reported_and_kept(job):
    scribe = Scribe(job, SCRIBE)
    scribe.lose_work()
    taken = job.folder / "taken" / "1"
    assert f"more to checkpoint 1; what that took away is kept in {taken}\n" in scribe.finish()
    assert Path(f"{taken}/changed{scribe.work}/reopened.1.from-6").read_text() == "3\n4\n5\n6\n"
    assert Path(f"{taken}/removed{scribe.work}/dump.0.6/data").read_text() == "6\n"


def test_checkpoints_and_kills_at_random_instants(job):
    steps = 120
    scribe = Scribe(job, ["-n", 3, program("scribe"), steps])
    scribe.start(to=0)
    scribe.set_limit(steps - 1)
    chance = random.Random(1)
    for _ in range(5):
        for _ in range(chance.randint(1, 2)):
            job.checkpoint()
        job.kill()
        job.restart(env=scribe.environment)
    job.kill()
    scribe.finish()


def test_recovery_rolls_files_back_too(job):
    scribe = Scribe(job, SCRIBE)
    scribe.start("--recovery", "job", to=2)
    scribe.checkpoint()
    scribe.run_to(6)
    os.kill(job.pids()[1], 9)
    scribe.set_limit(NO_LIMIT)
    job.wait()
    assert contents(scribe.work) == scribe.undisturbed


def test_a_job_folder_on_another_file_system(job):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        job.folder = Path(other) / "ck"
        scribe = Scribe(job, SCRIBE)
        scribe.lose_work()
        scribe.finish()
        scribe.finish("--from", 1)


def test_ranks_on_several_hosts_share_files_and_restart_on_others(tmp_path):
    with Cluster(3) as cluster:
        first, second, third = cluster.hosts
        scribe = Scribe(cluster.job(tmp_path), SCRIBE)
        scribe.lose_work("--hosts", f"{first},{second}")
        scribe.set_limit(NO_LIMIT)
        cluster.belay("restart", scribe.job.folder, "--hosts", f"{third},{first}")
        assert contents(scribe.work) == scribe.undisturbed


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_fault_at_each_step_of_rolling_back(job, fault):
    scribe = Scribe(job, SCRIBE)
    scribe.lose_work()
    for point in ["take", "name", "keep", "bytes", "length"]:
        (scribe.faults / f"rollback-{point}").write_text(fault)
        done = belay("restart", job.folder, env=scribe.environment, status=None)
        assert done.returncode != 0 and not list(scribe.faults.iterdir())
        assert fault == "kill" or "No space left on device" in done.stderr
    scribe.finish()


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_fault_at_each_step_of_logging(job, fault):
    scribe = Scribe(job, SCRIBE[:-1])
    scribe.lose_work()
    for point in ["note", "keep", "seal", "sealed"]:
        scribe.restart_and_hold(2, "--from", 1)
        (scribe.faults / f"undo-{point}").write_text(fault)
        scribe.set_limit(NO_LIMIT)
        job.wait(128 + 9 if fault == "kill" else 0)
        assert not list(scribe.faults.iterdir())
        assert fault == "kill" or contents(scribe.work) == scribe.undisturbed
    scribe.finish("--from", 1)


def test_a_file_that_someone_else_replaced_is_refused_with_a_way_on(job):
    scribe = Scribe(job, SCRIBE)
    scribe.lose_work()
    log = scribe.work / "log.1"
    shutil.move(log, "log.saved")
    log.write_text("my own notes, which are longer than the job's log\n")
    before = contents(scribe.work)
    refusal = belay("restart", job.folder, status=1).stderr
    assert f"{log} cannot be rolled back to checkpoint 1" in refusal and "--force" in refusal
    assert contents(scribe.work) == before

    scribe.set_limit(NO_LIMIT)
    assert f"{log} is not rolled back" in belay("restart", job.folder, "--force").stderr
    assert log.read_text().startswith("my own notes")
    shutil.move("log.saved", log)
    scribe.finish("--from", 1)


def test_excluded_files_stay_as_they_are(job):
    scribe = Scribe(job, SCRIBE)
    scribe.lose_work("--exclude", "reopened.*")
    scribe.set_limit(NO_LIMIT)
    belay("restart", job.folder)
    assert (scribe.work / "reopened.0").read_text().split() == list("0123456" "34567")
    assert contents(scribe.work)["common.log"] == scribe.undisturbed["common.log"]


def test_fortran(job):
    command(BUILD / "bin" / "mpifort", HERE / "scribe.f90", "-o", "scribe")
    scribe = Scribe(job, ["-n", 1, job.workspace / "scribe"])
    scribe.lose_work()
    scribe.finish()


def test_python_with_sqlite_and_hdf5(job):
    scribe = Scribe(job, ["-n", 1, "/usr/bin/python3", HERE / "scribe.py"])
    scribe.lose_work()
    scribe.finish()

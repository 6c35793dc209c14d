"""Files roll back with memory: after any restart the working directory ends as an undisturbed run's does."""

import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest

from cluster.hosts import Cluster
from files.scribes import NO_LIMIT, Scribe, contents
from harness import BUILD, belay, command, program, wait_until

HERE = Path(__file__).parent
SCRIBE = ["-n", 2, program("scribe"), 8, "children"]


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


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_fault_while_an_old_log_is_removed(job, fault):
    scribe = Scribe(job, SCRIBE[:-1])
    scribe.start("--keep", 1, to=1)
    scribe.checkpoint()
    scribe.run_to(3)
    (scribe.faults / "undo-prune").write_text(fault)
    job.checkpoint(status=None)
    wait_until(lambda: not list(scribe.faults.iterdir()), "the fault")
    if fault == "full":
        scribe.run_to(5)
        job.kill()
    job.wait(-9)
    scribe.finish()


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


def test_what_a_batch_script_appends_to_open_files_does_not_stop_the_requeued_job(job):
    scribe = Scribe(job, SCRIBE[:-1])
    scribe.start(to=2)
    job.checkpoint("--stop")
    job.wait(75)
    names = ["log.0", "trajectory.0", "table.0"]
    for name in names:
        with open(scribe.work / name, "a") as file:
            file.write("requeued\n")
    scribe.set_limit(NO_LIMIT)
    belay("run", "--dir", job.folder, "--resume", *scribe.words, cwd=scribe.work)
    assert contents(scribe.work) == scribe.undisturbed
    for name in names:
        (kept,) = Path(f"{job.folder}/taken/1/changed{scribe.work}").glob(f"{name}*")
        assert kept.read_text() == "requeued\n"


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

"""Checkpoints, restarts, the store, and a job's life in a batch system."""

import fcntl
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BELAY, PATIENCE, Job, belay, command, family, wait_until
from runtime.jobs import JOB, advance, await_death, checkpoints, finish, finish_solver, messages

SILENT = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)


def stop(job):
    job.checkpoint("--stop")
    job.wait(75)


def test_a_job_goes_through_every_transport(job):
    advance(job.run("-n", 3, "--mpi", "openmpi", JOB, "solver"))
    assert "Open MPI" in job.status()["mpi"]
    job.checkpoint()
    advance(job).kill()
    assert job.status()["state"] == "killed"
    stop(advance(job.restart("--mpi", "mpich")))
    assert job.status()["state"] == "stopped"
    assert "MPICH" in job.restart().status()["mpi"], "a restart keeps the options"
    pids = job.pids()
    for transport, name in [("openmpi", "Open MPI"), ("auto", "built-in")]:
        belay("migrate", job.folder, "--mpi", transport)
        assert name in advance(job).status()["mpi"]
    assert "/no/such" in belay("migrate", job.folder, "--mpi", "/no/such", status=1).stderr
    assert job.pids() == pids and checkpoints(job) == [1, 2], "a change of library writes no image"
    finish_solver(job, 3, repeats=True)
    assert job.status()["state"] == "finished"


def test_a_checkpoint_waits_for_no_call_and_keeps_the_newest(job):
    job.run("-n", 2, "--keep", 3, JOB, "spin")
    for _ in range(5):
        job.checkpoint()
    assert checkpoints(job) == [3, 4, 5] and sorted(os.listdir(job.folder / "checkpoints")) == ["3", "4", "5"]
    assert all(each["bytes"] > 0 and each["pause_ms"] > 0 for each in job.status()["checkpoints"])


def test_a_refused_checkpoint_leaves_the_job_running(job):
    job.run("-n", 2, JOB, "socket")
    wait_until(lambda: "holding" in job.stdout, "the socket")
    (line,) = messages(job.checkpoint("--stop", status=1).stderr)
    assert "rank 1" in line and "socket" in line and checkpoints(job) == []
    Path("release").touch()
    wait_until(lambda: "released" in job.stdout, "the socket to be closed")
    job.checkpoint()
    finish(job)


def test_a_checkpoint_that_times_out_is_called_off(job):
    advance(job.run("-n", 2, JOB, "solver"))
    os.kill(job.pids()[1], signal.SIGSTOP)
    assert "timeout" in job.checkpoint("--stop", "--timeout", "200ms", status=1).stderr
    os.kill(job.pids()[1], signal.SIGCONT)
    advance(job).checkpoint()
    finish_solver(job, 2)


def test_an_unfinished_line_is_printed_whole_by_the_next_launcher(job):
    job.run("-n", 2, JOB, "half-line")
    wait_until(lambda: job.stderr.count("begun") == 2, "the lines to begin")
    stop(job)
    assert sorted(finish(job.restart()).splitlines()) == ["0 begins and ends", "1 begins and ends"]


def test_output_that_a_slow_reader_had_not_taken_outlives_the_launcher(job):
    text = "".join(f"{number}\n" for number in range(40_000))
    Path("input").write_text(text)
    Path("copy").touch()
    words = [BELAY, "run", "-n", "1", "--dir", job.folder, JOB, "copy"]
    with open("input") as source, subprocess.Popen(words, stdin=source, stdout=subprocess.PIPE, text=True) as launcher:
        try:
            wait_until(Path("copied").exists, "the rank to write it all")
            job.checkpoint()
        finally:
            launcher.kill()
        first = launcher.stdout.read()
    rest = finish(job.restart())
    assert text.startswith(first) and text.endswith(rest) and len(first) < len(text) <= len(first + rest)
    assert belay("restart", job.folder, "--from", 1).stdout == "", "it is printed once"


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_input_that_was_not_read_yet_is_not_lost(job, source):
    text = "".join(f"{number}\n" for number in range(5000 if source == "pipe" else 500_000))
    Path("input").write_text(text)
    with open("input") as file:
        job.run("-n", 2, JOB, "copy", 10, stdin=subprocess.PIPE if source == "pipe" else file)
    if source == "pipe":
        job.launcher.stdin.write(text.encode())
        job.launcher.stdin.close()
    wait_until(lambda: job.stdout == text[:10], "the first lines")
    stop(job)
    job.restart()
    Path("copy").touch()
    wait_until(lambda: len(job.stdout) >= len(text), "the rest")
    os.kill(job.pids()[0], signal.SIGKILL)
    wait_until(lambda: job.status()["recoveries"] == 1, "the recovery")
    assert finish(job) == text


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_a_restart_that_would_cut_the_input_short_is_refused(job, source):
    text = "".join(f"{number}\n" for number in range(200_000))
    Path("input").write_text(text)
    with open("input") as file:
        job.run("-n", 1, JOB, "copy", 10, stdin=subprocess.PIPE if source == "pipe" else file)
    if source == "pipe":
        # This returns once the launcher has read all but what the pipe holds.
        fcntl.fcntl(job.launcher.stdin, fcntl.F_SETPIPE_SZ, 1 << 16)
        os.write(job.launcher.stdin.fileno(), text[: (2 << 16) + 4096].encode())
    wait_until(lambda: job.stdout == text[:10], "the first lines")
    stop(job)
    Path("input").rename("moved")
    refusal = belay("restart", job.folder, status=1).stderr
    for name in ("copy", "finish"):
        Path(name).touch()
    if source == "pipe":
        done = belay("restart", job.folder, input=text[int(re.search(r"tail -c \+(\d+)", refusal)[1]) - 1 :])
    else:
        assert "input is gone" in refusal
        with open("moved") as file:
            done = belay("restart", job.folder, stdin=file)
    assert done.stdout == text[10:]


def test_restart_after_the_folder_or_the_working_directory_has_moved(tmp_path):
    (tmp_path / "first").mkdir()
    job = Job(tmp_path)
    job.folder = tmp_path / "first/ck"
    try:
        advance(job.run("-n", 2, JOB, "solver", cwd=tmp_path / "first"))
        job.folder = job.folder.rename(tmp_path / "first/renamed")
        stop(job)
        (tmp_path / "first").rename(tmp_path / "second")
        job.folder = tmp_path / "second/renamed"
        stop(advance(job.restart(cwd="/")))
        job.folder = Path(shutil.move(job.folder, tmp_path / "apart"))
        (tmp_path / "second").rename(tmp_path / "third")
        assert "--wdir" in belay("restart", job.folder, status=1).stderr
        finish_solver(job.restart("--wdir", "third"), 2, directory=tmp_path / "third")
    finally:
        job.close()


def largest_file(folder):
    return max((path for path in folder.iterdir() if path.stat().st_nlink == 1), key=lambda path: path.stat().st_size)


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.chmod(0o600)
    path.write_bytes(content)


def truncate(path):
    path.chmod(0o600)
    os.truncate(path, path.stat().st_size // 2)


DAMAGE = {
    "truncated image": lambda checkpoint: truncate(largest_file(checkpoint / "rank-1")),
    "flipped bit": lambda checkpoint: flip_bit(largest_file(checkpoint / "rank-1")),
    "missing image": lambda checkpoint: shutil.rmtree(checkpoint / "rank-1"),
    "flipped manifest": lambda checkpoint: flip_bit(checkpoint / "manifest"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_passed_over(job, damage):
    advance(job.run("-n", 2, JOB, "solver")).checkpoint()
    stop(advance(job))
    assert belay("verify", job.folder).stdout == "checkpoint 1: ok\ncheckpoint 2: ok\n"
    DAMAGE[damage](job.folder / "checkpoints/2")
    assert belay("verify", job.folder, status=1).stdout == "checkpoint 1: ok\ncheckpoint 2: damaged\n"
    assert "checkpoint 2 is damaged" in belay("restart", job.folder, "--from", 2, status=1).stderr
    advance(job.restart()).checkpoint()
    assert "checkpoint 2 is damaged" in job.stderr and "older checkpoint 1" in job.stderr
    assert checkpoints(job) == [1, 3], "a damaged checkpoint must not push out a whole one"
    finish_solver(job, 2, repeats=True)


FAULT_POINTS = "checkpoint-prepare commit-sync commit-manifest commit-renamed prune-manifest prune-images".split()


@pytest.mark.parametrize("point", FAULT_POINTS)
def test_a_kill_or_a_full_disk_at_any_step_loses_nothing(job, tmp_path, point):
    faults = tmp_path / "faults"
    faults.mkdir()
    environment = {**os.environ, "BELAY_FAULTS": str(faults)}
    advance(job.run("-n", 2, "--keep", 1, "--exclude", faults, JOB, "solver", env=environment))
    job.checkpoint()
    (faults / point).write_text("full")
    done = job.checkpoint(status=0 if point.startswith("prune") else 1)
    assert not (faults / point).exists() and (done.returncode == 0 or "No space" in done.stderr)
    belay("verify", job.folder)

    processes = family(advance(job).launcher.pid)
    (faults / point).write_text("kill")
    job.checkpoint(status=1)
    job.wait(-signal.SIGKILL)
    await_death(processes)
    belay("verify", job.folder)
    advance(job.restart()).checkpoint()
    assert len(os.listdir(job.folder / "checkpoints")) == 1
    finish_solver(job, 2, repeats=True)


def test_a_job_whose_status_finds_no_room_is_still_seen(job):
    """A limit on file size stands in for a full disk. It does not apply to /dev/null."""
    job.launcher = subprocess.Popen([BELAY, "run", "-n", "2", "--dir", job.folder, JOB, "half-line"], **SILENT)
    wait_until(lambda: job.status().get("state") == "running", "the job to run")
    limits = resource.prlimit(job.launcher.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(job.launcher.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    belay("migrate", job.folder, "--mpi", "auto")
    assert not (job.folder / "status").exists() and job.status()["state"] == "running"
    resource.prlimit(job.launcher.pid, resource.RLIMIT_FSIZE, limits)
    wait_until((job.folder / "status").exists, "the status to be written again")
    Path("finish").touch()
    assert job.launcher.wait(PATIENCE) == 0


def test_periodic_checkpoints_that_wait_for_mpi_init_say_so_and_then_begin(job):
    script = f"until [ -e go ]; do sleep 0.1; done; exec {JOB} solver"
    job.spawn(BELAY, "run", "-n", 2, "--dir", job.folder, "--every", "50ms", "sh", "-c", script)
    wait_until(lambda: "no rank has called MPI_Init" in job.stderr, "a word on the missing checkpoints")
    (job.workspace / "go").touch()
    wait_until(lambda: checkpoints(job), "a checkpoint")
    finish_solver(job, 2)
    assert len(messages(job.stderr)) == 1


def test_one_resume_line_serves_every_requeue(job):
    line = ["-n", 2, "--resume", JOB, "solver"]
    for requeue in range(6):
        advance(job.run(*line))
        # As Slurm sends it, to every process; or to the launcher alone.
        for pid in reversed(family(job.launcher.pid)) if requeue % 3 == 0 else [job.launcher.pid]:
            command("kill", "-USR1" if requeue % 3 == 2 else "-TERM", pid, status=None)
        job.wait(75)
    assert "another command" in belay("run", "--dir", job.folder, *line, "1", status=1).stderr
    assert "has 2 ranks, not 3" in belay("restart", job.folder, "-n", 3, status=1).stderr
    assert "--resume" in belay("run", "--dir", job.folder, JOB, "solver", status=1).stderr
    finish_solver(job.run(*line), 2)

    before = command("find", ".", "-printf", "%p %s %T@\n").stdout
    assert belay("run", "--dir", job.folder, *line).stdout == belay("restart", job.folder).stdout == ""
    assert command("find", ".", "-printf", "%p %s %T@\n").stdout == before
    again = belay("restart", job.folder, "--from", checkpoints(job)[0])
    assert "rolled back steps.0" in again.stderr and set(again.stdout.splitlines()) <= set(job.stdout.splitlines())


def test_resume_returns_the_status_of_a_finished_run():
    line = ["run", "-n", 2, "--dir", "ck", "--resume", JOB, "hello", 4]
    assert "hello" in belay(*line, status=4).stdout
    assert belay(*line, status=4).stdout == ""


def test_overwrite_keeps_the_old_checkpoints_until_a_new_one_commits(job):
    stop(job.run("-n", 2, JOB, "half-line"))
    job.run("-n", 1, "--overwrite", JOB, "spin")
    assert checkpoints(job) == [1]
    os.kill(job.pids()[0], signal.SIGKILL)
    job.wait(137)
    job.run("-n", 1, "--overwrite", JOB, "spin").checkpoint()
    assert checkpoints(job) == [2]


def test_stop_after_stops_at_a_checkpoint(job):
    job.spawn(BELAY, "run", "-n", 2, "--dir", job.folder, "--stop-after", "0.4s", JOB, "solver").wait(75)
    finish_solver(job.restart("--stop-after", "off"), 2)


def test_the_automatic_interval_takes_checkpoints(job):
    job.run("-n", 2, "--every", "auto", "--mtbf", "1s", JOB, "solver")
    wait_until(lambda: checkpoints(job)[-1:] >= [2], "two checkpoints")
    finish_solver(job, 2)


def test_checkpoints_back_to_back_make_nothing_grow(job):
    """BELAY_CHECKPOINTS asks for a longer run."""
    count = int(os.environ.get("BELAY_CHECKPOINTS", 100))
    job.run("-n", 2, "--every", "1ms", JOB, "solver")
    processes = [job.launcher.pid, job.status()["hosts"][0]["pid"], *job.pids()]

    def least_usage(until):
        """The least seen, since a checkpoint that is under way holds more."""
        samples = []
        while checkpoints(job)[-1:] < [until] or len(samples) < 20:
            descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in processes)
            pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in processes)
            samples.append((descriptors, pages, sum(len(files) for _, _, files in os.walk(job.folder))))
        return [min(column) for column in zip(*samples[-20:])]

    early, late = least_usage(30), least_usage(30 + count)
    assert late[0] <= early[0] + 8 and late[1] <= early[1] + 1024 and late[2] <= 2 * early[2] + 20
    finish_solver(job, 2)

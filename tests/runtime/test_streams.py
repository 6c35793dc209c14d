"""A job's output and input are whole, or the launcher says that they are not."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import BELAY, PATIENCE, alive, belay, command, family, stopped, wait_until
from runtime.jobs import JOB, advance, checkpoints, finish


def numbers(count):
    return "".join(f"{number}\n" for number in range(count))


def traced(*options):
    """The words that run a command under strace, which then is no parent of it. It records in the file `calls`."""
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    return "strace", "--daemonize", "--follow-forks", "--detach-on=execve", "--output=calls", *options


def test_output_is_synced_before_a_checkpoint_commits(job):
    words = traced("--decode-fds=path", "--trace=fdatasync,rename")
    advance(job.spawn(*words, BELAY, "run", "-n", 1, "--dir", job.folder, JOB, "solver")).checkpoint()
    commit = 'checkpoints/1/manifest"'
    wait_until(lambda: commit in Path("calls").read_text(), "the trace")
    synced = re.findall(r"fdatasync\(\d<.*/(.*)>", Path("calls").read_text().partition(commit)[0])
    assert {"ck.stdout", "ck.stderr"} <= set(synced)
    finish(job)


@pytest.mark.parametrize("occasion", ["checkpoint", "end"])
def test_output_that_cannot_be_synced_fails_the_job(job, occasion):
    """NFS reports a full disk only then."""
    words = traced("--trace-path", job.workspace / "ck.stdout", "--inject=fdatasync:error=EDQUOT")
    advance(job.spawn(*words, BELAY, "run", "-n", 1, "--dir", job.folder, JOB, "solver"))
    if occasion == "checkpoint":
        job.checkpoint(status=1)
    else:
        Path("finish").touch()
    job.wait(1)
    assert "cannot write the job's output: Disk quota exceeded" in job.stderr
    assert job.status()["state"] == "failed" and checkpoints(job) == []


def test_last_lines_that_cannot_be_written_fail_the_job():
    done = command("sh", "-c", '"$0" run -n 2 --dir ck printf unfinished >/dev/full', BELAY, status=1)
    assert done.stderr == "belay: cannot write the job's output: No space left on device\n"
    assert "failed" in belay("status", "ck").stdout


def test_a_filter_that_outlives_its_rank_waits_for_a_slow_reader():
    text = numbers(200_000)
    Path("input").write_text(text)
    words = [BELAY, "run", "-n", "1", "sh", "-c", "cat input & echo $$ >pid.new; mv pid.new pid"]
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as launcher:
        wait_until(lambda: Path("pid").exists() and not alive(int(Path("pid").read_text())), "the rank to end")
        time.sleep(1.2)  # longer than a process is given that merely holds the stream open
        assert launcher.communicate(timeout=PATIENCE)[0] == text


def test_a_late_sigterm_does_not_hide_that_the_job_has_stopped(job):
    text = numbers(40_000)
    Path("input").write_text(text)
    Path("copy").touch()
    words = [BELAY, "run", "-n", "1", "--dir", job.folder, JOB, "copy"]
    with open("input") as source:
        job.launcher = subprocess.Popen(words, stdin=source, stdout=subprocess.PIPE, text=True)
    wait_until(Path("copied").exists, "the rank to write it all")
    job.launcher.terminate()
    wait_until(lambda: job.status()["state"] == "stopped", "the job to stop")
    job.launcher.terminate()
    assert job.launcher.communicate(timeout=PATIENCE)[0] == text and job.launcher.returncode == 75


def test_input_that_is_read_while_a_checkpoint_is_written_is_read_again(job, tmp_path):
    text = numbers(500_000)
    Path("input").write_text(text)
    faults = tmp_path / "faults"
    faults.mkdir()
    environment = {**os.environ, "BELAY_FAULTS": str(faults)}
    with open("input") as source:
        job.run("-n", 1, "--recovery", "off", "--exclude", faults, JOB, "copy", 10, stdin=source, env=environment)
    wait_until(lambda: job.stdout == text[:10], "the first lines")
    job.checkpoint()

    (faults / "image.begin").write_text("stop")
    with subprocess.Popen([BELAY, "checkpoint", job.folder]) as second:
        (writer,) = wait_until(lambda: list(filter(stopped, family(job.launcher.pid))), "the writer of the image")
        Path("copy").touch()
        wait_until(lambda: len(job.stdout) == len(text), "the rest")
        os.kill(writer, signal.SIGCONT)
        assert second.wait(PATIENCE) == 0
    job.kill()
    Path("finish").touch()
    assert belay("restart", job.folder).stdout == text[10:]


def test_input_that_cannot_be_read_is_not_taken_for_its_end():
    with open("/proc/self/mem") as source:  # a file of which the first page is not there
        assert "input /proc/" in belay("run", "-n", 1, "cat", stdin=source, status=1).stderr


def test_resume_takes_only_the_same_piped_input_again(job):
    text = numbers(100)
    line = "-n", 1, "--resume", JOB, "copy", 10
    job.run(*line, stdin=subprocess.PIPE)
    os.write(job.launcher.stdin.fileno(), text[:50].encode())
    wait_until(lambda: job.stdout == text[:10], "the first lines")
    job.checkpoint("--stop")
    job.wait(75)
    job.launcher.stdin.close()
    for name in ("copy", "finish"):
        Path(name).touch()
    for other in text[:49], "1" + text[1:]:
        assert "the 50 bytes" in belay("run", "--dir", job.folder, *line, input=other, status=1).stderr
    assert belay("run", "--dir", job.folder, *line, input=text).stdout == text[10:]


def test_a_restart_is_refused_an_input_file_that_has_become_shorter(job):
    Path("input").write_text(numbers(200_000))
    with open("input") as source:
        job.run("-n", 1, JOB, "copy", 10, stdin=source).checkpoint("--stop")
    job.wait(75)
    os.truncate("input", 100)
    for name in ("copy", "finish"):
        Path(name).touch()
    assert "has become shorter" in belay("restart", job.folder, status=1).stderr

"""Past each limit of docs/limits.md the refusal names it, and comes before time or memory is spent on the input."""

import os
import resource
from pathlib import Path

import pytest

from harness import BUILD, belay, command, program, wait_until

MIB = 1 << 20


def refusal(*words, status=1):
    """The limits are far too small for the input to have been taken in, however slow the machine is."""

    def confine():
        resource.setrlimit(resource.RLIMIT_AS, (512 * MIB, 512 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return command(BUILD / "bin" / words[0], *words[1:], status=status, preexec_fn=confine).stderr


def grow(path, size):
    Path(path).touch()
    os.truncate(path, size)


@pytest.mark.parametrize(
    "line, complaint, status",
    [
        ("belay run -n 100000000", "from 1 to 1000000", 2),
        ("belay run -n 1000000", "the limit for one host is 4096", 1),
        ("belay run -n 4097", "the limit for one host is 4096", 1),
        ("belay run --hosts a:1000000,b:1000000", "more than the limit of 1000000", 1),
        ("belay run --hosts n[1-9999] --per-host 1000000", "more than the limit of 1000000", 1),
        ("belay run --hosts a:99999999999", "from 1 to 1048576", 1),
        ("belay run --hosts node[1-999999999]", "more than 1000000 hosts", 1),
        ("belay run --hosts " + "[0-9]" * 30, "more than 1000000 hosts", 1),
        ("belay run --hosts [1-1000000]" + "[1]" * 300, "longer than 255", 1),
        ("belay run --hosts " + "a" * 256, "is not a host name", 1),
        ("belay run --hostfile /dev/zero", "limit of 64 MiB", 1),
        ("belay run --every 101y", "a hundred years", 2),
        ("mpiexec -n 2000000000 true : -n 2000000000", "more than the limit of 1000000", 1),
        ("mpiexec -bynode -n 2000000000", "more than the limit of 1000000", None),
        ("mpiexec -configfile /dev/zero", "limit of 64 MiB", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_command_line(line, complaint, status):
    assert complaint in refusal(*line.split(), "true", status=status)


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("a " * MIB, "line 1: it is longer than 1 MiB"),
        ("a\nn[1-1000000]" + " slots=1" * 10000, "line 2: it has more than 16 words"),
        ("n[1-600000]\n" * 1000, "line 2: that is more than 1000000 hosts"),
    ],
    ids=["line", "words", "hosts"],
)
def test_hostfile(text, complaint):
    Path("hosts").write_text(text)
    assert complaint in refusal("belay", "run", "--hostfile", "hosts", "true")


def test_a_huge_hostfile_is_not_read():
    grow("hosts", 1 << 40)
    assert "limit of 64 MiB" in refusal("belay", "run", "--hostfile", "hosts", "true")


def test_a_hostfile_may_be_a_pipe():
    assert belay("run", "--hostfile", "/dev/stdin", "echo", "ran", input="localhost:2\n").stdout == "ran\n" * 2


def test_slurms_list_of_nodes(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setenv("SLURM_JOB_NODELIST", "node[1-999999999]")
    assert "more than 1000000 hosts" in refusal("belay", "run", "true")


def test_files_of_a_jobs_folder_that_are_huge_or_never_end(job):
    job.run("-n", 1, program("holder"))
    wait_until(lambda: "ready" in job.stdout, "the program to start")
    job.checkpoint("--stop")
    job.wait(75)
    Path("go").touch()
    checkpoint = job.folder / "checkpoints/1"
    for path, limit in [
        (checkpoint / "manifest", "limit of 256 MiB"),
        (checkpoint / "rank-0/index", "limit of 1024 MiB"),
        (checkpoint / "rank-0/pages.0", "bytes instead of"),
        (next(job.folder.glob("undo/*/log")), "is damaged"),
    ]:
        path.rename("kept")
        os.mkfifo(path, 0o600)
        assert "not a regular file" in refusal("belay", "restart", job.folder)
        path.unlink()
        path.write_bytes(b"garbage")
        grow(path, 1 << 40)
        assert limit in refusal("belay", "restart", job.folder)
        Path("kept").rename(path)
    for name in ("status", "belay.lock"):
        (job.folder / name).unlink()
        os.mkfifo(job.folder / name, 0o600)
    assert job.status()["state"] == "killed"
    (job.folder / "belay.lock").unlink()
    assert belay("restart", job.folder).stdout == "done\n"

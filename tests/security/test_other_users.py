"""Another local user can neither control a job nor read it, nor trick it through a shared temporary folder."""

import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import BELAY, BUILD, TRANSPORTS, Job, belay, command, program, wait_until

OTHER = pwd.getpwnam("nobody")
AS_OTHER = {"user": OTHER.pw_uid, "group": OTHER.pw_gid, "extra_groups": []}

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting as a second user needs root")

# Holds the files that its arguments name, and ends when the file `go` exists.
HOLDER = program("holder")


def other(script, *arguments, **options):
    return command("sh", "-ec", script, "sh", *arguments, **AS_OTHER, **options)


@pytest.fixture
def shared(monkeypatch):
    """A folder like /tmp, which is also the working directory."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o1777)
        monkeypatch.chdir(folder)
        yield Path(folder)


@pytest.fixture
def job(shared):
    started = Job(shared)
    yield started
    started.close()


def stopped(job, *words, **options):
    job.run("-n", 1, *words, **options)
    wait_until(lambda: "ready" in job.stdout, "the program to open its files")
    job.checkpoint("--stop")
    job.wait(75)
    Path("go").touch()


def segments_of(pids):
    """The modes of the System V segments that these processes made, and of the files in /dev/shm that they map."""
    rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
    modes = {f"segment {row[1]}": int(row[2], 8) for row in rows if int(row[4]) in pids}
    for pid in pids:
        for path in map(Path, re.findall(r" (/dev/shm/\S+)$", Path(f"/proc/{pid}/maps").read_text(), re.M)):
            modes[path] = path.stat().st_mode & Path("/dev/shm", path.parts[3]).stat().st_mode
    return modes


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_nothing_of_a_job_is_open_to_others_even_under_umask_0(job, transport):
    stopped(job, "-n", 2, "--mpi", transport, "--local-dir", job.workspace, HOLDER, "notes", umask=0)
    Path("go").unlink()
    with open("notes", "a") as notes:
        notes.write("for the roll-back to take away")
    modes = segments_of(job.restart(umask=0).pids())
    (stage,) = job.workspace.glob("belay-*")
    modes[stage] = stage.stat().st_mode
    job.checkpoint("--stop")
    job.wait(75)
    made = [job.folder, *job.folder.rglob("*")]
    assert {"manifest", "index", "log", "taken", "objects", "status"} <= {path.name for path in made}
    modes |= {path: path.lstat().st_mode for path in made}
    assert {name: oct(mode) for name, mode in modes.items() if mode & 0o077} == {}


# Says what the socket answers to `belay stop`, or to a rank's greeting.
CALLER = """
import contextlib, socket, sys
for name in sys.argv[1:]:
    for message in (b"\\x92\\x02\\x90", b"\\x92\\x00\\x92\\x01\\x00"):
        with socket.socket(socket.AF_UNIX) as link, contextlib.suppress(ConnectionError):
            link.connect("\\0" + name)
            link.sendall(len(message).to_bytes(4, "little") + message)
            sys.stdout.buffer.write(link.recv(100))
"""


def sockets_of(job):
    status = job.status()
    pids = [status["launcher"]["pid"], status["hosts"][0]["pid"]]
    lines = command("ss", "-Hxlp").stdout.splitlines()
    return {line.split()[4][1:] for line in lines if any(f"pid={pid}," in line for pid in pids)}


@needs_root
def test_another_user_cannot_control_or_read_a_job(job, shared):
    job.run("-n", 2, HOLDER).checkpoint()
    theirs = shutil.copytree(BUILD / "bin", shared / "bin", symlinks=True) / "belay"
    for words in (["stop", "ck"], ["stop"], ["checkpoint", "ck"], ["verify", "ck"], ["restart", "ck"], ["status"]):
        command(theirs, *words, status=1, **AS_OTHER)
    other("cat ck/checkpoints/1/rank-0/index", status=1)
    sockets = sockets_of(job)
    assert len(sockets) == 2
    assert command(sys.executable, "-c", CALLER, *sockets, **AS_OTHER).stdout == ""
    assert job.status()["state"] == "running" and len(job.status()["checkpoints"]) == 1
    # The same bytes do end the job when its owner sends them.
    command(sys.executable, "-c", CALLER, *(name for name in sockets if name.startswith("belay-job-")), errors="ignore")
    job.wait(143)


SQUATTER = """
import socket, sys
listener, filler = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
listener.bind("\\0" + sys.argv[1])
listener.listen(0)
filler.connect("\\0" + sys.argv[1])
print(flush=True)
sys.stdin.read()
"""


@needs_root
def test_a_socket_that_only_looks_like_a_jobs_does_not_hang_a_command(job):
    job.run("-n", 1, HOLDER)
    words = [sys.executable, "-c", SQUATTER, f"belay-job-{os.geteuid()}-squat{os.getpid()}"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **AS_OTHER) as squatter:
        assert squatter.stdout.readline() == b"\n"
        assert "running" in belay("status").stdout


@needs_root
@pytest.mark.parametrize(
    "trap, folder",
    [
        ("mkdir -m 777 ck", "ck"),
        ("mkdir -m 777 ck; touch ck/belay.lock", "ck"),
        ("mkdir -m 777 runs", "runs/new/ck"),
        ("ln -s mine ck", "ck"),
        ("ln -s mine runs", "runs/ck"),
        ("ln -s mine/new ck", "ck"),
        ("mkdir runs; ln -s ../mine runs/ck", "runs/ck"),
    ],
)
def test_a_planted_folder_or_link_is_refused_before_anything_is_written(shared, trap, folder):
    Path("mine").mkdir(0o755)
    other(trap)
    before = {path: path.lstat().st_mode for path in shared.rglob("*")}
    for words in (["run", "--dir", folder, "touch", "ran"], ["restart", folder]):
        assert "belongs to another user" in belay(*words, status=1).stderr
    assert {path: path.lstat().st_mode for path in shared.rglob("*")} == before


@needs_root
def test_a_projects_folder_and_ones_own_link_are_no_trap(shared):
    Path("project").mkdir()
    os.chown("project", OTHER.pw_uid, OTHER.pw_gid)
    os.chmod("project", 0o2770)
    Path("link").symlink_to("project")
    belay("run", "-n", 1, "--dir", "link/ck", "true", extra_groups=[OTHER.pw_gid])
    assert Path("project/ck/status").exists()


@needs_root
def test_a_job_whose_folder_is_the_shared_one_takes_its_names_first(job, shared):
    job.folder = shared
    job.spawn(BELAY, "run", "-n", 1, "--dir", shared, HOLDER).wait_running()
    for name in ("checkpoints", "objects", "undo", "taken"):
        other(f"mkdir {name}", status=1)
    other("until touch status.new; do :; done; chmod 666 status.new")
    job.checkpoint("--stop", status=None)
    assert Path("status").stat().st_uid == os.geteuid()


@pytest.mark.parametrize(
    "change, complaint",
    [
        ("chmod 777 ck", "every user can replace"),
        ("chmod 755 ck; chmod 770 ck/checkpoints", "other users can write to"),
        ("chmod -R go+rX ck; chmod o+w ck/checkpoints/1/rank-0/index", "other users can write to"),
        ("chmod -R go+rX ck; chmod g+w ck/undo/*/log", "other users can write to"),
        pytest.param("chown nobody ck", "belongs to another user", marks=needs_root),
        pytest.param("chown -R nobody ck/objects", "belongs to another user", marks=needs_root),
    ],
)
def test_a_checkpoint_that_others_could_have_written_is_not_run(job, change, complaint):
    stopped(job, HOLDER)
    command("sh", "-ec", change)
    assert complaint in belay("restart", "ck", status=1).stderr
    assert complaint in belay("run", "--dir", "ck", "--resume", HOLDER, status=1).stderr
    command("sh", "-ec", f"chown -R {os.geteuid()} ck; chmod -R go-w ck")
    assert belay("restart", "ck").stdout == "done\n"


@needs_root
def test_no_command_goes_to_a_job_by_another_users_link(job):
    job.run("-n", 1, HOLDER)
    other("ln -s ck old")
    assert "belongs to another user" in belay("stop", "old", status=1).stderr
    assert job.status()["state"] == "running"


@needs_root
def test_a_planted_stage_is_refused(job):
    stopped(job, "--local-dir", job.workspace / "local", HOLDER)
    shutil.rmtree("local")
    other("mkdir -m 777 local")
    assert "belongs to another user" in belay("restart", "ck", status=1).stderr
    assert not list(Path("local").iterdir())


@needs_root
@pytest.mark.parametrize("options", [[], ["--exclude", "notes"]], ids=["rolled back", "only reopened"])
@pytest.mark.parametrize("trap", ["mkdir work; cp copy work/notes; chmod 666 work/notes", "ln -s mine work"])
def test_a_restart_does_not_write_to_what_was_planted_in_place_of_its_file(job, options, trap):
    for folder in ("work", "mine"):
        Path(folder).mkdir()
    stopped(job, *options, HOLDER, "work/notes")
    held = Path("work/notes").read_text() + "more"
    for name in ("copy", "mine/notes"):
        Path(name).write_text(held)
        os.chmod(name, 0o644)
    shutil.rmtree("work")
    other(trap)
    assert "another user has put something" in belay("restart", "ck", status=1).stderr
    assert Path("work/notes").read_text() == held


@needs_root
def test_another_users_file_that_the_job_had_open_is_no_trap(job):
    other("echo input > theirs")
    stopped(job, HOLDER, "<theirs")
    assert belay("restart", "ck").stdout == "done\n"


@needs_root
def test_a_restart_does_not_put_its_memory_in_a_planted_segment(job):
    segment = Path("/dev/shm", job.workspace.name)
    try:
        stopped(job, HOLDER, f"={segment}")
        segment.unlink()
        other('touch "$1"; chmod 666 "$1"', segment)
        assert re.search("another user has put something|Permission denied", belay("restart", "ck", status=1).stderr)
        assert segment.read_bytes() == b""
    finally:
        segment.unlink(missing_ok=True)


@needs_root
def test_a_restart_does_not_map_a_planted_copy_of_its_program(job, shared):
    stopped(job, shutil.copy(HOLDER, shared / "solver"))
    Path("go").unlink()
    Path("solver").rename("copy")
    other("cp copy solver")
    maps = Path(f"/proc/{job.restart().pids()[0]}/maps").read_text()
    assert f"{job.folder}/objects/solver-" in maps and f"{shared}/solver" not in maps

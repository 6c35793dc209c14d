"""A checkpoint outlives the build that wrote it. BELAY_OLD_PREFIX names an installed release to write with."""

import ctypes
import os
import shutil
import signal
import tarfile
from pathlib import Path

import pytest

from harness import BUILD, belay, command, program, wait_until

RANKS = 3
STEPS = 10
OLD_PREFIX = os.environ.get("BELAY_OLD_PREFIX")


@pytest.fixture(scope="module")
def this_build(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("this build")
    command("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


@pytest.fixture
def other_build(this_build, tmp_path):
    prefix = tmp_path / "other"
    shutil.copytree(OLD_PREFIX or this_build, prefix, symlinks=True)
    if not OLD_PREFIX:
        for part in program("other").iterdir():
            places = [prefix / folder / part.name for folder in ("bin", "lib", "libexec/belay")]
            (installed,) = filter(Path.is_file, places)
            shutil.copy(part, installed)
    return prefix


def test_the_other_build_differs(this_build, other_build):
    def functions(prefix):
        symbols = command("nm", "--dynamic", "--defined-only", prefix / "lib/libbelay.so.1").stdout.splitlines()
        return {line for line in symbols if " T " in line}

    ours = functions(this_build)
    assert len(ours & functions(other_build)) < len(ours) / 10  # at the same address
    if not OLD_PREFIX:
        assert command(other_build / "bin/belay", "--version").stdout != belay("--version").stdout


def files_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def allow(step):
    Path("allowed").write_text("." * step)


def advance(job, step):
    printed = len(job.stdout)
    allow(step)

    def reached():
        assert job.launcher.poll() is None, job.stderr
        return f"step {step} " in job.stdout[printed:]

    wait_until(reached, f"step {step}")


def kill_and_await_return(job, rank):
    os.kill(job.pids()[rank], signal.SIGKILL)
    wait_until(lambda: job.status()["ranks"][rank]["restarts"] > 0, f"rank {rank} to come back")
    job.wait_running()


@pytest.mark.parametrize(
    "first, second, recovery, replaced",
    [
        ("auto", "auto", "job", False),
        ("auto", "auto", "rank", False),
        ("auto", "openmpi", "job", True),
        ("openmpi", "mpich", "job", False),
        ("mpich", "auto", "rank", True),
    ],
)
def test_restart_with_another_build(job, this_build, other_build, first, second, recovery, replaced):
    """The first build is gone, or `replaced` in its place, as by an update."""
    # Release 0.1.0 has its ranks' children load it from its first path.
    solver = [program("chronicle"), STEPS, *(["children"] if replaced or not OLD_PREFIX else [])]
    for name in "plain", "work":
        Path(name).mkdir()
    allow(STEPS)
    output = belay("run", "-n", RANKS, *solver, cwd="plain").stdout

    allow(0)
    options = ["--dir", job.folder, "-n", RANKS, "--mpi", first, "--recovery", recovery]
    job.spawn(other_build / "bin/belay", "run", *options, *solver, cwd="work").wait_running()
    mapped = {line.split()[-1] for line in Path(f"/proc/{job.pids()[0]}/maps").read_text().splitlines()}
    assert {path for path in mapped if path.endswith("/libbelay.so.1")} == {f"{other_build}/lib/libbelay.so.1"}
    advance(job, 3)
    job.checkpoint()
    advance(job, 5)
    job.kill()
    shutil.rmtree(other_build)
    later = shutil.copytree(this_build, other_build, symlinks=True) if replaced else this_build

    def restart():
        job.spawn(later / "bin/belay", "restart", job.folder, "--mpi", second).wait_running()

    allow(3)
    restart()
    assert all(text.splitlines()[-1].startswith("3 ") for text in files_in(Path("work")).values())
    advance(job, 6)
    job.checkpoint()  # by the old library, for the new daemon
    advance(job, 7)
    kill_and_await_return(job, 1)
    advance(job, 8)
    assert [rank["restarts"] for rank in job.status()["ranks"]] == ([0, 1, 0] if recovery == "rank" else [1, 1, 1])
    job.kill()

    allow(6)
    restart()
    allow(STEPS)
    assert job.wait().endswith(output[output.index("step 7 ") :])
    assert files_in(Path("work")) == files_in(Path("plain"))
    assert all(line.startswith("belay: ") for line in job.stderr.splitlines()), job.stderr
    belay("verify", job.folder)


def test_ranks_of_two_builds_are_refused(other_build):
    mixed = f'[ $BELAY_RANK = 0 ] || export LD_PRELOAD={other_build}/lib/libbelay.so.1 LD_AUDIT=; exec "$0" 1'
    done = belay("run", "-n", 2, "sh", "-c", mixed, program("chronicle"), status=1)
    assert "different builds of Belay" in done.stderr


@pytest.fixture
def stored():
    """A folder of release 0.1.0, and the files of its job as they were some time after the checkpoint.

    A real image would need the libraries of its day. This one has a page in each codec, a page of zeros, a page of an
    object, and a few instructions that print those six."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        archive.extractall()
    return Path("ck")


def test_a_stored_folder_of_format_1_restarts(stored):
    def page(word):
        return (f"{word} " * 4096)[:4095] + "\n"

    assert belay("verify", stored).stdout == "checkpoint 1: ok\n"
    pages = [page("raw"), page("lz4"), page("zstd"), page("shuffled"), "\0" * 4096, page("object")]
    assert belay("restart", stored, "--wdir", "work").stdout == "".join(pages)
    then = {"appended": "first\n", "overwritten": "before\n", "removed": "kept\n", "ready": ""}
    assert files_in(Path("work")) == then


@pytest.mark.parametrize("name", ["manifest", "rank-0/index"])
def test_a_newer_format_is_refused_by_name_and_left_alone(stored, name):
    path = stored / "checkpoints/1" / name
    newer = path.read_bytes()[:8] + (2).to_bytes(4, "little") + b"whatever format 2 holds"
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.restype = ctypes.c_uint64
    path.write_bytes(newer + checksum(newer, ctypes.c_size_t(len(newer))).to_bytes(8, "little"))
    before = files_in(Path("work"))
    for words in ["restart", stored, "--wdir", "work"], ["verify", stored]:
        done = belay(*words, status=1)
        assert f"{name} has format 2" in done.stdout + done.stderr and "damaged" not in done.stdout + done.stderr
    assert path.read_bytes().startswith(newer) and files_in(Path("work")) == before

"""Memory and files that ranks share behind MPI's back. A restart must not quietly give each rank its own."""

import mmap
import os
import signal
import sys
import textwrap
from pathlib import Path

import pytest

from harness import wait_until

HOSTS = 2

PROLOGUE = """
import ctypes, os, sys, time
from mpi4py import MPI
world = MPI.COMM_WORLD
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.POINTER(ctypes.c_char)

def share(path):
    fd = os.open(path, os.O_RDWR | os.O_CREAT)
    os.ftruncate(fd, 8192)
    world.Barrier()
    return fd

def map_shared(fd):  # Python's own would keep a descriptor
    return libc.mmap(None, 8192, 3, 1, fd, 0)

def wait(name="go"):
    world.Barrier()
    print("waiting for", name, flush=True) if world.rank == 0 else None
    while not os.path.exists(name):
        time.sleep(0.002)
"""


def start(job, script, *options):
    Path("script.py").write_text(PROLOGUE + textwrap.dedent(script))
    job.run("-n", 2, *options, sys.executable, "script.py")
    wait_until(lambda: "waiting for go" in job.stdout, "the ranks to share")


@pytest.fixture
def segment():
    path = Path(f"/dev/shm/belay-test-{os.getpid()}")
    yield path
    path.unlink(missing_ok=True)


@pytest.mark.parametrize(
    "holding, letting_go",
    [
        ("memory = map_shared(fd); os.close(fd); memory[4096 * world.rank] = 1", "libc.munmap(memory, 8192)"),
        ("memory = map_shared(fd); memory[0] = 1", "libc.munmap(memory, 8192); os.close(fd)"),
        ("pass", "os.close(fd)"),
    ],
    ids=["mapped with no page in common", "mapped and open", "open"],
)
def test_a_removed_file_that_another_rank_can_write_is_refused(job, holding, letting_go):
    start(job, f"""
        fd = share("common")
        {holding}
        if world.rank == 0: os.unlink("common")
        wait()
        {letting_go}
        wait("end")
    """)
    assert "common (deleted)" in job.checkpoint(status=1).stderr
    Path("go").touch()
    wait_until(lambda: "waiting for end" in job.stdout, "the ranks to let go")
    job.checkpoint()


def test_a_removed_file_that_all_only_read_is_saved(process):
    """Such as a cache that the name service has replaced."""
    process.touch("cache", "names")
    with open(process.folder / "cache") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as ours:
        process.start_python("""
            import ctypes
            libc = ctypes.CDLL(None)
            libc.mmap.restype = ctypes.POINTER(ctypes.c_char)
            with open("cache") as file:
                cache = libc.mmap(None, 5, 1, 1, file.fileno(), 0)
            print(cache[:5])
            wait()
            print(cache[:5])
        """)
        (process.folder / "cache").unlink()
        assert ours[:] == b"names"
        process.save()
    process.restore()
    assert process.finish() == "b'names'\nb'names'\n"


def test_ranks_that_map_one_file_restart_on_one_host(cluster, tmp_path):
    job = cluster.job(tmp_path)
    start(job, 'memory = map_shared(share("common")); wait()', "--hosts", f"{cluster.hosts[0]}:2")
    job.checkpoint("--stop")
    job.wait(75)
    job.restart("--hosts", ",".join(cluster.hosts))
    assert len({rank["host"] for rank in job.status()["ranks"]}) == 1


def test_two_hosts_memory_of_one_name_is_not_merged(cluster, tmp_path):
    job = cluster.job(tmp_path)
    script = """
        fd = share("/dev/shm/mine")
        memory = map_shared(fd)
        os.close(fd)
        memory[0] = world.rank
        wait()
        assert memory[0][0] == world.rank
    """
    start(job, script, "--hosts", ",".join(cluster.hosts))
    job.checkpoint("--stop")
    job.wait(75)
    Path("go").touch()
    merged = cluster.belay("restart", job.folder, "--hosts", f"{cluster.hosts[0]}:2", status=1)
    assert "each had their own /dev/shm/mine" in merged.stderr
    cluster.belay("restart", job.folder, "--hosts", ",".join(reversed(cluster.hosts)))


def test_a_rank_does_not_replay_alone_on_memory_that_another_has_changed(job, segment):
    start(job, f"""
        memory = map_shared(share("{segment}"))
        if world.rank == 0: memory[0] = 0
        world.Barrier()
        if world.rank == 1: memory[0] = memory[0][0] + 1
        wait()
        world.Barrier()
        if world.rank == 0: print("counted", memory[0][0])
    """, "--recovery", "rank")
    os.kill(job.pids()[1], signal.SIGKILL)
    wait_until(lambda: job.status()["ranks"][1]["restarts"] > 0, "the recovery")
    Path("go").touch()
    assert job.wait().endswith("counted 1\n")
    assert "/dev/shm" in job.stderr


def test_a_semaphore_of_its_own_lets_a_rank_survive_another(job):
    start(job, "import multiprocessing; lock = multiprocessing.Lock(); wait(); world.Barrier()", "--recovery", "rank")
    survivor, victim = job.pids()
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: job.status()["ranks"][1]["restarts"] > 0, "the recovery")
    assert job.wait_running().pids()[0] == survivor

"""Each fault of a site is named, with its host, by `belay run` and by `belay doctor`."""

import contextlib
import re
import shutil
from pathlib import Path

import pytest

from harness import BELAY, belay, program


@contextlib.contextmanager
def missing_directory(cluster, host, workspace):
    with cluster.replaced(host, workspace / "work"):
        yield "working directory", f"working directory {workspace}/work/here: No such file"


@contextlib.contextmanager
def missing_program(cluster, host, workspace):
    with cluster.replaced(host, workspace / "bin"):
        yield "program", "needs_private: No such file"


@contextlib.contextmanager
def missing_library(cluster, host, workspace):
    with cluster.replaced(host, program("private")):
        yield "libraries", "libcluster_private.so"


@contextlib.contextmanager
def missing_belay(cluster, host, workspace):
    with cluster.replaced(host, BELAY.parent):
        yield "remote start", f"install Belay as {BELAY}"


@contextlib.contextmanager
def other_version(cluster, host, workspace):
    ours = re.search(r"\d+\.\d+\.\d+", belay("--version").stdout)[0]
    theirs = re.sub(r"\d", "9", ours)
    other = Path(shutil.copy(BELAY, workspace / "other-belay"))
    other.write_bytes(BELAY.read_bytes().replace(f"{ours}\0".encode(), f"{theirs}\0".encode()))
    with cluster.replaced(host, BELAY, by=other):
        yield "remote start", f"is version {theirs} on {host}, but the job runs version {ours}"


@contextlib.contextmanager
def unreachable_host(cluster, host, workspace):
    route = ("unreachable", cluster.addresses[host])
    cluster.command("ip", "route", "add", *route)
    try:
        yield "remote start", "No route to host"
    finally:
        cluster.command("ip", "route", "delete", *route)


@contextlib.contextmanager
def folder_not_shared(cluster, host, workspace):
    with cluster.replaced(host, workspace / "scratch"):
        yield "job folder", "is not shared"


FAULTS = [
    missing_directory,
    missing_program,
    missing_library,
    missing_belay,
    other_version,
    unreachable_host,
    folder_not_shared,
]


@pytest.mark.parametrize("fault", FAULTS)
def test_the_host_and_the_cause_are_named(cluster, tmp_path, fault):
    good, bad, *_ = cluster.hosts
    for folder in ("work/here", "bin", "scratch"):
        (tmp_path / folder).mkdir(parents=True)
    solver = shutil.copy(program("needs_private"), tmp_path / "bin")
    words = ("--hosts", f"{good},{bad}", "--dir", tmp_path / "scratch/ck", solver)
    options = dict(
        cwd=tmp_path / "work/here", env={"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": program("private")}, status=None
    )

    with fault(cluster, bad, tmp_path) as (layer, cause):
        doctor = cluster.belay("doctor", *words, **options)
        assert list((tmp_path / "scratch").iterdir()) == []
        run = cluster.belay("run", *words, **options)

    for done in (run, doctor):
        [line] = done.stderr.splitlines()
        assert (
            done.returncode != 0 and line.startswith("belay: ") and bad in line and cause in line and good not in line
        )
    assert doctor.stdout.splitlines()[-1] == f"FAULT {layer}"
    cluster.assert_idle()


def test_doctor_finds_a_program_that_differs(cluster, tmp_path):
    a, b, *_ = cluster.hosts
    solver = shutil.copy("/bin/true", tmp_path / "solver")
    with cluster.replaced(b, solver, by="/bin/false"):
        done = cluster.belay("doctor", "--hosts", f"{a},{b}", solver, status=1)
    assert f"{b}: {solver} differs from the one on {a}" in done.stderr


def test_doctor_finds_a_full_disk(cluster, tmp_path):
    with cluster.replaced(cluster.head, tmp_path):
        cluster.command("mount", "-o", "remount,size=1m", tmp_path)
        assert "MiB free" in cluster.belay("doctor", status=1).stderr


def test_doctor_passes_a_sound_cluster(cluster, tmp_path):
    done = cluster.belay("doctor", "--hosts", ",".join(cluster.hosts[:2]), "--mpi", "openmpi", program("two_halves"))
    assert re.search(r"ok +MPI library .*libmpi", done.stdout) and re.search(r"ok +restart", done.stdout)
    assert list(tmp_path.iterdir()) == []
    cluster.assert_idle()


def test_doctor_passes_this_host():
    assert belay("doctor").stdout.endswith("All is well.\n")

"""CRIU in place of Belay's own snapshots."""

import os
import shutil
from pathlib import Path

import pytest

from harness import BUILD, belay, command, program
from snapshot.saved_process import DAMAGED

HELPER = BUILD / "libexec/belay/belay-criu"
BROKEN_CRIU = "#!/bin/sh\necho 'Error (criu/parasite.c:1): too old' >&2\nexit 1\n"


@pytest.fixture
def working_criu():
    criu = shutil.which("criu")
    if not criu or int(command(criu, "--version").stdout.split()[1].split(".")[0]) < 4:
        pytest.skip("needs CRIU 4 or later; Debian 12's is too old for recent kernels")
    check = command(HELPER, "check", status=None)
    if check.returncode != 0:
        pytest.skip(check.stderr)


@pytest.fixture
def process(process):
    process.user = {}
    shutil.copy(HELPER, process.folder)
    return process


@pytest.mark.parametrize("case", ["offsets_and_flags", "waits_are_not_interrupted", "clocks_go_on", "pipes"])
def test_state_survives_both_checkpointers(working_criu, process, case):
    process.start_case(case)
    for name, mode in ("first", "criu"), ("second", "criu"), ("third", "clone"):
        process.save(name, mode=mode)
        process.restore(name)
    assert process.finish() == "passed\n"


def test_damage_is_found(working_criu, process):
    process.start_case("held_locks").save(mode="criu")
    with open(process.folder / "image/pages-1.img", "r+b") as pages:
        pages.write(b"damage")
    assert "pages-1.img is damaged" in process.failed_restore(DAMAGED)


def test_failure_of_criu_leaves_the_process_running(process):
    process.touch("criu", BROKEN_CRIU)
    (process.folder / "criu").chmod(0o755)
    process.start_case("offsets_and_flags", PATH=f"{process.folder}:{os.environ['PATH']}")
    assert "`criu dump` failed: too old" in process.ask("save image - criu")
    assert process.finish() == "passed\n"


@pytest.mark.parametrize("before, after", [("auto", "mpich"), ("mpich", "auto")])
def test_job_goes_on_and_restarts_over_another_transport(working_criu, job, before, after):
    job.run("-n", 3, "--mpi", before, "--checkpointer", "criu", program("stuck"))
    for _ in range(2):
        job.checkpoint()
    assert list(job.folder.rglob("pstree.img"))
    job.kill()
    job.restart("--mpi", after)
    job.checkpoint("--stop")
    job.wait(75)
    belay("verify", job.folder)
    job.restart()
    Path("go").touch()
    assert job.wait() == "sum 3\n"


def test_job_is_refused_at_once_where_criu_does_not_work(tmp_path):
    (tmp_path / "criu").write_text(BROKEN_CRIU)
    (tmp_path / "criu").chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = belay("run", "--checkpointer", "criu", program("stuck"), env=environment, status=1)
    assert "`criu check` failed: too old" in done.stderr

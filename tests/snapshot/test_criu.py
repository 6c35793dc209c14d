"""CRIU in place of Belay's own snapshots."""

import os
import shutil

import pytest

from harness import BUILD, command
from snapshot.saved_process import DAMAGED

HELPER = BUILD / "libexec/belay/belay-criu"


@pytest.fixture
def working_criu():
    check = command(HELPER, "check", status=None)
    if check.returncode != 0:
        pytest.skip(f"needs a CRIU newer than Debian 12's, which is too old for recent kernels: {check.stderr}")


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
    process.touch("criu", "#!/bin/sh\necho 'Error (criu/parasite.c:1): too old' >&2\nexit 1\n")
    (process.folder / "criu").chmod(0o755)
    process.start_case("offsets_and_flags", PATH=f"{process.folder}:{os.environ['PATH']}")
    assert "`criu dump` failed: too old" in process.ask("save image - criu")
    assert process.finish() == "passed\n"

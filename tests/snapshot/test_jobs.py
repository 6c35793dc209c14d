"""Snapshots as part of a job: an upgrade, and a disk that is really full."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, belay, program


def test_restart_when_the_first_belay_and_the_program_are_gone(job, tmp_path):
    old = tmp_path / "old"
    for folder in "bin", "lib", "libexec":
        shutil.copytree(BUILD / folder, old / folder, symlinks=True)
    solver = shutil.copy(program("stuck"), tmp_path)
    job.spawn(old / "bin/belay", "run", "--dir", job.folder, "-n", 3, solver).wait_running()
    assert str(old) in Path(f"/proc/{job.pids()[0]}/maps").read_text()
    job.checkpoint("--stop")
    job.wait(75)
    shutil.rmtree(old)
    shutil.copy("/bin/false", solver)

    for library in "mpich", "auto":
        job.restart("--mpi", library)
        job.checkpoint()
        job.kill()
    job.restart()
    Path("go").touch()
    assert job.wait() == "sum 3\n"
    belay("verify", job.folder)


def test_image_on_a_disk_that_is_full(process):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs root, to mount")
    (process.folder / "small").mkdir()
    mounted = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=1m small small && exec "$@"', "sh"]
    process.start_case("rounds_of_changes", wrapper=mounted)
    assert "No space left on device" in process.ask("save small/image - clone")
    process.touch("last")
    assert process.finish() == "passed\n"

"""Runs the README's transcript: Debian's LAMMPS, checkpointed over Open MPI, killed, and finished over MPICH."""

import re
import shlex
from pathlib import Path

from harness import BELAY, SOURCE, command, wait_until


def energies():
    log = Path("log.lammps")
    return re.findall(r"^ +\d+ +\S+ +\S+ +\S+ *$", log.read_text(), re.MULTILINE) if log.exists() else []


def test_lammps_finishes_over_another_library_with_the_energies_of_its_own_mpi(job):
    run, checkpoint, restart = (
        [BELAY, *shlex.split(line)] for line in re.findall(r"^\$ belay (.*?)&?$", (SOURCE / "README.md").read_text(), re.MULTILINE)
    )
    Path("examples").symlink_to(SOURCE / "examples")
    lammps = run[run.index("lmp") :]
    command("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "mpi_yield_when_idle", "1", "-n", 2, *lammps)
    expected = energies()
    assert len(expected) == 17
    Path("log.lammps").unlink()

    job.spawn(*run).wait_running()
    wait_until(energies, "LAMMPS to start its run")
    assert command(*checkpoint).stdout == f"checkpoint 1 committed in {job.folder}\n"
    job.kill()
    assert len(energies()) < len(expected)
    job.spawn(*restart).wait()
    assert job.status()["mpi"].startswith("MPICH")
    assert energies() == expected

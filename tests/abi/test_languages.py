"""Programs in each language, compiled for each ABI, run unmodified."""

from pathlib import Path

import pytest
from abi.compilers import ABIS, VENDORS, build
from harness import belay, wait_until


def assert_tours(program):
    assert belay("run", "-n", 3, program).stdout == "toured on 3 ranks\n"


@pytest.mark.parametrize("abi", ABIS)
def test_c(abi):
    assert_tours(build(abi, "mpicc", "tour.c"))


def test_c_at_a_fixed_address():
    """Open MPI's predefined handles are then small addresses, which a user's handle must not be taken for."""
    assert_tours(build("openmpi", "mpicc", "tour.c", "-no-pie", "-fno-pie"))


@pytest.mark.parametrize("abi", VENDORS)
def test_cxx_bindings(abi):
    assert_tours(build(abi, "mpicxx", "tour.cpp"))


@pytest.mark.parametrize("form", ["MPIF_H", "USE_MPI", "USE_MPI_F08"])
@pytest.mark.parametrize("abi", ABIS)
def test_fortran(abi, form):
    assert_tours(build(abi, "mpifort", "tour.F90", f"-D{form}", f"-D{abi.upper()}", "-fallow-argument-mismatch"))


@pytest.mark.parametrize("spelling", ["-fno-underscoring", "-fsecond-underscore"])
def test_mpif_h_with_names_spelt_otherwise(spelling):
    """MPI_IN_PLACE and its kin are common blocks, whose names change along with those of the calls."""
    assert_tours(build("belay", "mpifort", "tour.F90", "-DMPIF_H", f"-fc=gfortran {spelling}"))


def test_mpif_h_in_fixed_form():
    source = Path("fixed.f").resolve()
    lines = [
        "program fixed",
        "implicit none",
        "include 'mpif.h'",
        "integer e",
        "call mpi_init(e)",
        "call mpi_finalize(e)",
        "end",
    ]
    source.write_text("".join(f"      {line}\n" for line in lines))
    belay("run", "-n", 2, build("belay", "mpifort", source, "-Werror"))


@pytest.mark.parametrize("abi", ["belay", "openmpi"])
def test_fortran_scratch_unit_survives_a_restart(job, abi):
    job.run("-n", 2, build(abi, "mpifort", "scratch_unit.f90"))
    wait_until(lambda: "written" in job.stdout, "the first records")
    job.checkpoint()
    job.kill()
    job.restart()
    Path("finish").touch()
    assert job.wait().endswith("read back\n")

"""mpicc and its kin, as people and build systems use them."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from abi.compilers import HERE
from harness import BUILD, command

MPICC = BUILD / "bin" / "mpicc"


@pytest.fixture
def moved_prefix(tmp_path):
    prefix = tmp_path / "moved here"
    for folder in ("bin", "include", "lib", "libexec"):
        shutil.copytree(BUILD / folder, prefix / folder, symlinks=True)
    return prefix


def test_links_only_when_there_is_something_to_link():
    assert "-lmpi_abi" in command(MPICC, "-show").stdout
    assert "-lmpi_abi" not in command(MPICC, "-show", "-c", "a.c").stdout
    command(MPICC, "-v")


def test_arguments_reach_the_chosen_compiler_unchanged():
    words = ["-DA=two words", "$HOME", "", "-c"]
    environment = {**os.environ, "BELAY_CC": "printf [%s]"}
    assert command(MPICC, *words, env=environment).stdout == "".join(
        f"[{word}]" for word in [f"-I{BUILD}/include", *words]
    )
    assert command("sh", "-c", command(MPICC, "-show", *words, env=environment).stdout).stdout.endswith("[$HOME][][-c]")


def test_missing_compiler_is_named():
    assert "no-such-compiler" in command(MPICC, "-cc=no-such-compiler", "a.c", status=1).stderr


def test_header_is_strict_c89():
    command(MPICC, "-std=c89", "-pedantic-errors", "-fsyntax-only", "-xc", "-", input="#include <mpi.h>\n")


def test_cmake_finds_a_prefix_that_was_moved(moved_prefix):
    assert shlex.split(command(moved_prefix / "bin/mpicc", "--showme:incdirs").stdout) == [
        str(moved_prefix / "include")
    ]
    Path("CMakeLists.txt").write_text(
        f"""
        cmake_minimum_required(VERSION 3.20)
        project(Hello C Fortran)
        find_package(MPI 5 REQUIRED)
        if(NOT MPI_Fortran_HAVE_F77_HEADER OR NOT MPI_Fortran_HAVE_F90_MODULE OR NOT MPI_Fortran_HAVE_F08_MODULE)
          message(FATAL_ERROR "a Fortran interface is missing")
        endif()
        add_executable(hello "{HERE}/hello.c")
        target_link_libraries(hello MPI::MPI_C)"""
    )
    command("cmake", "-GNinja", "-Bbuild", f"-DMPI_HOME={moved_prefix}")
    command("cmake", "--build", "build")
    done = command(moved_prefix / "bin/belay", "run", "-n", 2, "build/hello")
    assert (done.stdout, done.stderr) == ("2 ranks of Belay\n", "")

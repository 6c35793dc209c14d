"""Each build system finds a moved Belay, although MPICH and Open MPI are installed, and its programs then run."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from harness import SOURCE, command

PROGRAMS = ["in-c", "in-cxx", "in-fortran"]


@pytest.fixture(autouse=True)
def project(scratch_directory):
    shutil.copytree(SOURCE / "tests/packaging/project", ".", dirs_exist_ok=True)
    for name in ("hello.c", "hello.cpp"):
        shutil.copy(SOURCE / "tests/abi/hello.c", name)


def first_in_path(prefix):
    return {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}"}


def assert_built_for(prefix, folder):
    for name in PROGRAMS:
        program = Path(folder, name).resolve()
        # Only alone does it show what it was linked with: mpiexec would run a program of another library just as well.
        assert command(program).stdout == "1 ranks of Belay\n"
        assert command(prefix / "bin/mpiexec", "-n", 2, program).stdout == "2 ranks of Belay\n"


def test_cmake(prefix):
    command("cmake", "-GNinja", "-Bbuild", f"-DMPI_HOME={prefix}")
    assert f"MPIEXEC_EXECUTABLE:FILEPATH={prefix}/bin/mpiexec" in Path("build/CMakeCache.txt").read_text()
    command("cmake", "--build", "build")
    assert_built_for(prefix, "build")


def test_meson(prefix):
    command("meson", "setup", "build", env=first_in_path(prefix))
    command("ninja", "-C", "build")
    assert_built_for(prefix, "build")


def test_autoconf(prefix):
    command("sh", "-c", "aclocal && autoconf && ./configure && make", env=first_in_path(prefix))
    assert_built_for(prefix, ".")


def test_pkg_config(prefix):
    search = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    builds = [("cc", "hello.c", "belay"), ("c++", "hello.cpp", "belay"), ("gfortran", "hello.f90", "belay-fortran")]
    for program, (compiler, source, package) in zip(PROGRAMS, builds):
        flags = shlex.split(command("pkg-config", "--cflags", "--libs", package, env=search).stdout)
        command(compiler, source, *flags, "-o", program)
    assert_built_for(prefix, ".")


@pytest.mark.parametrize("linked", [False, True], ids=["in place", "linked from the site's tree"])
def test_module(prefix, linked):
    tree = prefix / "share/modulefiles"
    if linked:
        Path("site/belay").mkdir(parents=True)
        Path("site/belay/1").symlink_to(next((tree / "belay").iterdir()))
        tree = Path("site").resolve()
    [start] = filter(os.path.exists, ["/usr/share/modules/init/bash", "/usr/share/lmod/lmod/init/bash"])
    script = f""". {start}; module use "$0"; module load belay
        command -v mpicc; man -w belay; pkg-config --exists belay; module unload belay; ! command -v mpicc | grep -F "$1" """
    assert command("bash", "-ec", script, tree, prefix).stdout == f"{prefix}/bin/mpicc\n{prefix}/share/man/man1/belay.1\n"

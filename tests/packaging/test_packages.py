"""An installed Belay works wherever it was unpacked."""

import os
import shlex
import shutil
from pathlib import Path

from harness import BUILD, SOURCE, command

HELLO = SOURCE / "tests/abi/hello.c"


def assert_runs(prefix, program):
    done = command(prefix / "bin/belay", "run", "-n", 2, program)
    assert (done.stdout, done.stderr) == ("2 ranks of Belay\n", "")


def test_prefix_works_after_a_move():
    command("cmake", "--install", BUILD, "--prefix", Path("first").resolve())
    prefix = Path(shutil.move("first", "second place")).resolve()

    command(prefix / "bin/mpicc", HELLO, "-o", "own")
    assert_runs(prefix, "./own")
    command("mpicc.openmpi", HELLO, "-o", "foreign")
    assert_runs(prefix, "./foreign")
    loaded = command(prefix / "bin/belay", "run", "-n", 1, "cat", "/proc/self/maps").stdout
    assert f"{prefix}/lib/libbelay.so.1" in loaded and str(BUILD) not in loaded

    search = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(command("pkg-config", "--cflags", "--libs", "belay", env=search).stdout)
    command("cc", HELLO, *flags, "-o", "by-pkg-config")
    assert_runs(prefix, "./by-pkg-config")


def test_debian_package_leaves_other_mpi_libraries_alone():
    # Finding the dependencies and compressing take most of the time, and neither is checked here.
    quick = ["-D", "CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF", "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=none"]
    command("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", Path.cwd(), *quick)
    command("dpkg-deb", "--extract", next(Path().glob("belay_*.deb")), "root")
    outside = {str(path.relative_to("root")) for path in Path("root/usr").rglob("*") if not path.is_dir()}
    assert outside == {"usr/bin/belay", "usr/share/man/man1/belay.1", "usr/share/bash-completion/completions/belay"}
    prefix = Path("root/opt/belay").resolve()
    command(prefix / "bin/mpicc", HELLO, "-o", "own")
    assert_runs(prefix, "./own")

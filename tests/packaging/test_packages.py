"""The prefix, the tarball and the Debian package each run the main job."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, command
from main_job import run_main_job, sandbox_without

# A private copy of the folders that apt and dpkg write to, which lasts until standard input closes.
PRIVATE_SYSTEM = """
mount -t tmpfs changes changes
for folder in etc opt usr var; do
  mkdir changes/$folder changes/$folder.work
  mount -t overlay overlay -o lowerdir=/$folder,upperdir=changes/$folder,workdir=changes/$folder.work /$folder
done
echo ready
read _
"""


def make_package(generator, *options):
    command("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", Path.cwd(), *options)


def test_a_moved_prefix_that_is_read_only_with_the_checkout_gone(prefix):
    within = sandbox_without([SOURCE, BUILD], prefix)
    command(*within, "touch", prefix / "lib/new", status=1)
    assert run_main_job(prefix, within) == ""
    command("mpicc.openmpi", SOURCE / "tests/abi/hello.c", "-o", "foreign")
    assert command(*within, prefix / "bin/belay", "run", "-n", 2, "./foreign").stdout == "2 ranks of Belay\n"
    assert command(*within, prefix / "bin/belay", "doctor").stdout.endswith("All is well.\n")


def test_tarball():
    make_package("TGZ")
    archive = next(Path().glob("belay-*.tar.gz"))
    command("tar", "-xf", archive)
    assert run_main_job(Path(archive.name.removesuffix(".tar.gz")).resolve(), transports=["auto"]) == ""


@pytest.fixture
def private_system():
    if os.geteuid() != 0:
        pytest.skip("installing a package needs root")
    Path("changes").mkdir()
    words = ["unshare", "--mount", "--propagation=private", "sh", "-ec", PRIVATE_SYSTEM]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as holder:
        if (answer := holder.stdout.readline()) != "ready\n":
            pytest.skip(f"this system allows no overlay in a mount namespace: {answer}")
        yield ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt", f"--wdns={Path.cwd()}"]


def needed_packages(within, files):
    """The owners of the system's libraries that those files name."""
    dynamic = command(*within, "readelf", "--dynamic", *files, status=None).stdout
    own = {Path(path).name for path in files}
    names = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)) - own
    owners = command("dpkg-query", "--search", *(f"*/x86_64-linux-gnu/{name}" for name in names)).stdout
    return {line.partition(":")[0] for line in owners.splitlines() if not line.startswith("diversion")}


def test_debian_package_is_installed_beside_the_systems_mpi_and_removed(private_system):
    def inside(*words):
        return command(*private_system, *words).stdout

    def system_mpi():
        return inside("sh", "-c", "readlink -f /usr/bin/mpi*; ldconfig -p | grep mpi")

    make_package("DEB", "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=none")
    before = system_mpi()
    inside("dpkg", "--no-triggers", "--install", next(Path().glob("belay_*.deb")))
    files = inside("sh", "-c", "dpkg --listfiles belay | xargs -d '\\n' ls -dp | grep -v /$").splitlines()
    assert {path for path in files if not path.startswith("/opt/belay/")} == {
        "/usr/bin/belay",
        "/usr/share/man/man1/belay.1",
        "/usr/share/bash-completion/completions/belay",
    }
    depends = inside("dpkg-query", "--show", "--showformat=${Depends}", "belay")
    assert {entry.split()[0] for entry in depends.split(",")} == needed_packages(private_system, files)
    assert system_mpi() == before

    assert run_main_job("/opt/belay", private_system) == ""
    assert inside("/usr/bin/belay", "doctor").endswith("All is well.\n")

    inside("dpkg", "--no-triggers", "--purge", "belay")
    inside("sh", "-c", "! test -e /opt/belay -o -L /usr/bin/belay")
    assert system_mpi() == before

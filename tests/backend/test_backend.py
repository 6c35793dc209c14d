"""The backend transport and its PMI servers over the real libraries, without the rest of Belay."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, alive, belay, children_of, command, program, wait_until

WORLDS = [program("backend_worlds"), BUILD / "libexec" / "belay"]
# Several pretended hosts on one machine talk over its loopback interface.
LOOPBACK = dict(os.environ, UCX_TLS="tcp,self", UCX_NET_DEVICES="lo", OMPI_MCA_btl_tcp_if_include="lo")
# More libraries to try, as paths separated by colons.
OTHERS = [path for path in os.environ.get("BELAY_TEST_LIBRARIES", "").split(":") if path]


@pytest.mark.parametrize("hosts", ["0", "00", "000"])
def test_one_process_boots_one_library_after_another(hosts):
    done = command(*WORLDS, hosts, "mpich", "openmpi", "mpich", "openmpi", *OTHERS)
    assert re.match(r"(MPICH \d[\d.]+\nOpen MPI \d[\d.]+\n){2}", done.stdout)
    assert len(done.stdout.splitlines()) == 4 + len(OTHERS)
    assert done.stderr == ""


@pytest.mark.parametrize("hosts", ["01", "5220"])
def test_hosts_exchange_addresses(hosts):
    done = command(*WORLDS, hosts, "mpich", "openmpi", env=LOOPBACK)
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["MPICH", "Open"]


@pytest.mark.parametrize("library", ["mpich", "openmpi"])
@pytest.mark.parametrize("mode", [[], ["stop"]], ids=["computes", "is stopped"])
def test_a_run_of_sends_arrives_while_its_sender(library, mode):
    assert belay("run", "-n", 2, "--mpi", library, program("silent_sender"), *mode).stdout == "received\n"


def test_a_limit_on_address_space_is_enough_or_is_named():
    def limited(kibibytes, library, **options):
        return command("sh", "-c", f'ulimit -v {kibibytes}; exec "$@"', "sh", *WORLDS, "00", library, **options)

    assert limited(300000, "openmpi").stdout.startswith("Open MPI")
    assert limited(300000, "mpich").stdout.startswith("MPICH")
    assert "`ulimit -v` allows this process 39 MiB" in limited(40000, "mpich", status=1).stderr


def test_a_lack_of_descriptors_is_an_error_and_no_crash():
    for limit in range(12, 19, 3):
        done = command("sh", "-c", f'ulimit -n {limit}; exec "$@"', "sh", *WORLDS, "00", "openmpi", status=1)
        assert "belay: " in done.stderr and "terminate" not in done.stderr


def test_a_library_that_cannot_start_is_named():
    done = command(*WORLDS, "00", "openmpi", env=dict(os.environ, OMPI_MCA_pml="missing"), status=1)
    assert re.search(r"belay: the MPI library /\S+libmpi\S+ did not start: it called exit\(1\)", done.stderr)


def scratch_of(pid):
    """The folder that the process's sweeper watches."""
    for child in children_of(pid):
        words = Path(f"/proc/{child}/cmdline").read_text().split("\0")
        if words[0].endswith("belay-sweep"):
            return Path(words[1])
    return None


@pytest.fixture
def stuck_world(request):
    """A world whose first rank is stopped, so that the second waits in the library's start."""
    gate, opener = os.pipe()
    daemon = subprocess.Popen([*WORLDS, "00", "wait", request.param], stdin=gate)
    ranks = wait_until(lambda: len(found := children_of(daemon.pid)) == 2 and found, "the ranks")
    os.kill(ranks[0], signal.SIGSTOP)
    os.close(opener)
    os.close(gate)
    scratch = wait_until(lambda: scratch_of(daemon.pid), "the sweeper")
    wait_until(lambda: "libmpi" in Path(f"/proc/{ranks[1]}/maps").read_text(), "the library")
    yield daemon, scratch
    daemon.kill()
    daemon.wait()


@pytest.mark.parametrize("stuck_world", ["mpich", "openmpi"], indirect=True)
def test_a_killed_daemon_leaves_nothing(stuck_world):
    daemon, scratch = stuck_world
    assert scratch.stat().st_mode & 0o077 == 0
    noted = Path("/dev/shm") / f"noted-by-{scratch.name}"
    noted.touch()
    (scratch / noted.name).symlink_to(noted)
    children = children_of(daemon.pid)
    daemon.kill()
    wait_until(lambda: not any(alive(child) for child in children), "the helpers to end")
    assert not scratch.exists() and not noted.exists()


@pytest.mark.parametrize("stuck_world", ["mpich"], indirect=True)
def test_the_next_job_clears_up_after_a_killed_sweeper(stuck_world):
    daemon, scratch = stuck_world
    command(*WORLDS, "0", "mpich")
    assert scratch.exists(), "a live job's folder was taken"
    children = children_of(daemon.pid)
    daemon.send_signal(signal.SIGSTOP)
    for child in children:
        os.kill(child, signal.SIGKILL)
    daemon.kill()
    daemon.wait()
    wait_until(lambda: command(*WORLDS, "0", "mpich") and not scratch.exists(), "the folder to go")


@pytest.mark.skipif(not shutil.which("objdump"), reason="needs binutils")
@pytest.mark.parametrize("name", ["ld-linux-x86-64.so.2", "libc.so.6"])
def test_patched_sites_agree_with_a_disassembler(name):
    library = next(line.split()[-1] for line in open("/proc/self/maps") if line.rstrip().endswith("/" + name))
    command("objcopy", "-O", "binary", "--only-section=.text", library, "code")
    numbers, *lines = command(program("syscall_sites"), "code").stdout.splitlines()
    listing = command("objdump", "-d", "--no-show-raw-insn", "-j", ".text", library).stdout
    code = [(int(at, 16), text) for at, text in re.findall(r"^ +([0-9a-f]+):\t(.*)$", listing, re.MULTILINE)]
    base = code[0][0]
    text_at = {at - base: text for at, text in code}
    targets = {int(to, 16) - base for to in re.findall(r"\t(?:j[a-z]+|call) +([0-9a-f]+) ", listing)}

    sites = [tuple(map(int, line.split())) for line in lines]
    assert len(sites) > 10
    for begin, call, end in sites:
        assert begin in text_at and end in text_at and text_at[call].startswith("syscall"), hex(base + call)
        assert not targets & set(range(begin + 1, end)), f"a jump lands inside the site at {base + call:#x}"

    # Those for signal masks only spare work, so it does no harm to miss one.
    needed = {int(number) for number in numbers.split()} - {14}
    patched = {call for _, call, _ in sites}
    in_eax = None
    for at, text in code:
        if text.startswith("syscall"):
            assert in_eax not in needed or at - base in patched, f"call {in_eax} at {at:#x} is not diverted"
        if load := re.fullmatch(r"mov +\$0x([0-9a-f]+),%eax", text):
            in_eax = int(load[1], 16)
        elif re.match(r"syscall|ret|jmp|call|.*,%[er]ax$", text):
            in_eax = None

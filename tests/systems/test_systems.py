"""The main job where the system allows less than usual. Where it cannot work, Belay says why."""

import os
import pwd
import sys
import tempfile
from pathlib import Path

import pytest

from harness import BELAY, BUILD, command
from main_job import MainJob, install, run_main_job, sandbox

HERE = Path(__file__).resolve().parent

# As in the default profile of many container engines.
WITHOUT_SINGLE_COPY = [
    sys.executable,
    "-Ic",
    """import errno, os, seccomp, sys
rules = seccomp.SyscallFilter(seccomp.ALLOW)
for call in ("process_vm_readv", "process_vm_writev"):
    rules.add_rule(seccomp.ERRNO(errno.EPERM), call)
rules.load()
os.execv(sys.argv[1], sys.argv[1:])""",
]


def address_limit(mebibytes):
    return ["prlimit", f"--as={mebibytes << 20}"]


def doctor(within, *options, belay=BELAY, **more):
    return command(*within, belay, "doctor", *options, **more)


def test_this_system():
    assert run_main_job(BUILD) == ""


def test_an_ordinary_user_in_a_container_without_privilege_or_network(monkeypatch):
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        monkeypatch.chdir(home)
        prefix = install(Path(home, "prefix"))
        nobody = pwd.getpwnam("nobody")
        user = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
        within = sandbox(user=user if os.geteuid() == 0 else [])
        assert run_main_job(prefix, within) == ""
        assert doctor(within, "--mpi", "mpich", belay=prefix / "bin/belay").stdout.endswith("All is well.\n")


def test_single_copy_is_refused_by_the_kernel():
    assert run_main_job(BUILD, WITHOUT_SINGLE_COPY) == ""
    assert "refuses process_vm_readv" in doctor(WITHOUT_SINGLE_COPY).stdout


@pytest.fixture
def preload():
    command("cc", "-shared", "-fPIC", HERE / "without_fsgsbase.c", "-o", "without_fsgsbase.so")
    return ["env", f"LD_PRELOAD={Path('without_fsgsbase.so').resolve()}"]


@pytest.mark.parametrize("at_first", [["NO_FSGSBASE=1"], []], ids=["throughout", "only at the restart"])
def test_without_fsgsbase(preload, at_first):
    trace = ["strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--trace=arch_prctl", "--output=calls"]
    with MainJob(BUILD, [*preload, *at_first]) as job:
        job.start("mpich")
        job.save_and_kill()
        job.spawn(*trace, *preload, "NO_FSGSBASE=1", BELAY, "restart", job.folder, "--mpi", "openmpi").wait_running()
        job.finish()
    # Starting the job's processes takes about 25. The rest are the ranks' calls of the MPI library.
    assert Path("calls").read_text().count("ARCH_SET_FS") > 100


def test_doctor_names_the_lack_of_fsgsbase(preload):
    assert "FSGSBASE" in doctor([*preload, "NO_FSGSBASE=1"]).stdout


def test_a_limit_on_address_space():
    assert run_main_job(BUILD, address_limit(500)) == ""


@pytest.mark.parametrize("transport, mebibytes", [("mpich", 24), ("mpich", 50), ("openmpi", 30)])
def test_too_small_a_limit_is_named(transport, mebibytes):
    MainJob(BUILD)
    Path("go").touch()
    limited = address_limit(mebibytes)
    run = command(*limited, BELAY, "run", "-n", 3, "--mpi", transport, "./main_job", status=None)
    assert run.returncode != 0 and "ulimit -v" in run.stderr, run.stderr
    assert "ulimit -v" in doctor(limited, "--mpi", transport, status=1).stderr

"""The main job needs no privilege, and leaves nothing behind."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE, alive, command, program, wait_until


@pytest.fixture
def home():
    """A copy of the build that any user can read. Root's own folders may be closed to others."""
    with tempfile.TemporaryDirectory() as folder:
        for part in ("bin", "lib", "libexec", "share"):
            shutil.copytree(BUILD / part, Path(folder, part), symlinks=True)
        Path(folder, "test-bin").mkdir()
        shutil.copy(program("stuck"), Path(folder, "test-bin"))
        os.chmod(folder, 0o777)
        yield Path(folder)


def processes_in(folder):
    def works_there(entry):
        try:
            return (entry / "exe").readlink().is_relative_to(folder) and alive(entry.name)
        except OSError:
            return False

    return [entry.name for entry in Path("/proc").glob("[0-9]*") if works_there(entry)]


def test_checkpoint_kill_and_restart_over_each_library_as_an_ordinary_user(home):
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    options = {"cwd": home, "env": {"PATH": "/usr/bin:/bin", "HOME": str(home / "no-home")}}
    if os.geteuid() == 0:
        options.update(user=user.pw_uid, group=user.pw_gid, extra_groups=[])
    belay = home / "bin/belay"

    def segments():
        return {path for path in Path("/dev/shm").iterdir() if path.lstat().st_uid == user.pw_uid}

    def start(*words):
        launcher = subprocess.Popen([belay, *words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, **options)

        def running():
            assert launcher.poll() is None
            return '"running"' in command(belay, "status", "ck", "--json", status=None, **options).stdout

        wait_until(running, "the job to run")
        return launcher

    before = segments()
    launcher = start("run", "-n", "3", "--mpi", "openmpi", "--dir", "ck", "test-bin/stuck")
    try:
        for library in ("mpich", "auto"):
            command(belay, "checkpoint", "ck", **options)
            launcher.kill()
            launcher.communicate()
            wait_until(lambda: not processes_in(home), "the killed job's processes to go")
            launcher = start("restart", "ck", "--mpi", library)
        (home / "go").touch()
        assert launcher.communicate(timeout=PATIENCE)[0] == "sum 3\n"
        assert launcher.returncode == 0
    finally:
        launcher.kill()
    wait_until(lambda: not processes_in(home) and segments() <= before, "all that the job made to go")
    assert not (home / "no-home").exists()

"""Starts Belay as a user would, and watches a running job through its commands."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BELAY_BUILD", SOURCE / "build")).resolve()
BELAY = BUILD / "bin" / "belay"

# Only ends a test that hangs. No test measures speed.
PATIENCE = int(os.environ.get("BELAY_PATIENCE", 120))

# The values of --mpi that every machine with the test packages has.
TRANSPORTS = ["auto", "mpich", "openmpi"]


def program(name):
    """A program that belay_test_program() built."""
    return BUILD / "test-bin" / name


def command(*words, status=0, **options):
    """Runs a command to its end. Checks its exit status unless `status` is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(w) for w in words], capture_output=True, text=True, timeout=PATIENCE, **options)
    assert status is None or done.returncode == status, f"status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def belay(*words, **options):
    return command(BELAY, *words, **options)


def wait_until(condition, what):
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def _stat(pid):
    """The fields after the name; for a process that is gone, those of a zombie with no parent."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ["Z", "0"]


def alive(pid):
    return _stat(pid)[0] not in "ZX"


def stopped(pid):
    return _stat(pid)[0] == "T"


def parent_of(pid):
    return int(_stat(pid)[1])


def children_of(pid):
    found = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found


def family(pid):
    """The process and all its descendants, parents first."""
    found = [pid]
    for each in found:
        found += children_of(each)
    return found


class Job:
    """One job folder, and the launcher that currently runs it. Output of all its launchers is appended to two files."""

    def __init__(self, workspace, name="ck"):
        self.workspace = Path(workspace)
        self.folder = self.workspace / name
        self.launcher = None
        self._stdout = self.workspace / f"{name}.stdout"
        self._stderr = self.workspace / f"{name}.stderr"

    def spawn(self, *words, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("cwd", self.workspace)
        with open(self._stdout, "a") as out, open(self._stderr, "a") as err:
            self.launcher = subprocess.Popen([str(w) for w in words], stdout=out, stderr=err, **options)
        return self

    def run(self, *words, **options):
        """Starts `belay run --dir FOLDER WORDS...` and returns once the job is running."""
        return self.spawn(BELAY, "run", "--dir", self.folder, *words, **options).wait_running()

    def restart(self, *words, **options):
        """Starts `belay restart FOLDER WORDS...` and returns once the job is running."""
        return self.spawn(BELAY, "restart", self.folder, *words, **options).wait_running()

    def wait_running(self):
        def running():
            assert self.launcher.poll() is None, f"the job ended with {self.launcher.returncode}\n{self.stderr}"
            return self.status().get("state") == "running"

        wait_until(running, "the job to run")
        return self

    def status(self):
        return json.loads(belay("status", self.folder, "--json", status=None).stdout or "{}")

    def pids(self):
        return [rank["pid"] for rank in self.status()["ranks"]]

    def checkpoint(self, *words, **options):
        return belay("checkpoint", self.folder, *words, **options)

    def kill(self):
        """SIGKILL for the launcher and every rank."""
        pids = self.pids()
        self.launcher.kill()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.launcher.wait()
        wait_until(lambda: not any(alive(pid) for pid in pids), "the ranks to die")

    def wait(self, status=0):
        got = self.launcher.wait(PATIENCE)
        assert got == status, f"status {got}\n{self.stdout}\n{self.stderr}"
        return self.stdout

    def close(self):
        if self.launcher and self.launcher.poll() is None:
            self.launcher.kill()
            self.launcher.wait()

    @property
    def stdout(self):
        return self._stdout.read_text()

    @property
    def stderr(self):
        return self._stderr.read_text()

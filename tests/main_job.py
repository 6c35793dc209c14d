"""What any installation of Belay must do on any system: checkpoint a job, lose it, and restart it to the same answer.

`within` is the words to put before each command, for a sandbox or a limit. They must not outlive SIGKILL.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, TRANSPORTS, Job, command, wait_until

# From MPICH alone, so that an answer cannot be wrong in the same way with and without a restart.
ANSWER = "checksum 1590d741\n"


def install(prefix, build=BUILD):
    command("cmake", "--install", build, "--prefix", prefix)
    return prefix


def sandbox(*options, user=()):
    """An unprivileged container with no network, which sees the host's files read-only but for the working directory."""
    here = Path.cwd()
    words = [*user, "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--ro-bind", "/", "/"]
    words += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", here, here]
    if (trial := command(*words, "true", status=None)).returncode != 0:
        pytest.skip(f"this system allows no unprivileged container: {trial.stderr}")
    return [*words, *options]


def sandbox_without(folders, prefix):
    """A container in which those folders are empty, and the prefix is read-only."""
    return sandbox(*(word for folder in folders for word in ("--tmpfs", folder)), "--ro-bind", prefix, prefix)


class MainJob(Job):
    def __init__(self, prefix, within=()):
        super().__init__(Path.cwd())
        self.belay = Path(prefix, "bin/belay")
        self.within = within
        shutil.copy(SOURCE / "tests/main_job.c", ".")
        command(*within, self.belay.with_name("mpicc"), "-O1", "main_job.c", "-o", "main_job")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def ask(self, *words, **options):
        return command(*self.within, self.belay, *words, **options).stdout

    def status(self):
        return json.loads(self.ask("status", self.folder, "--json", status=None) or "{}")

    def start(self, transport):
        self.spawn(*self.within, self.belay, "run", "-n", 3, "--mpi", transport, "--dir", self.folder, "./main_job")
        wait_until(lambda: self.stdout or self.launcher.poll() is not None, "the job to get half-way")
        assert self.stdout == "waiting\n", self.stderr

    def save_and_kill(self):
        assert re.fullmatch(r"checkpoint \d+ committed in .*\n", self.ask("checkpoint", self.folder))
        self.close()
        wait_until(lambda: self.status()["state"] == "killed", "the job to be gone")

    def resume(self, transport):
        self.spawn(*self.within, self.belay, "restart", self.folder, "--mpi", transport).wait_running()

    def finish(self):
        Path("go").touch()
        assert self.wait() == "waiting\n" + ANSWER, "a second 'waiting' would mean that the job began afresh"


def run_main_job(prefix, within=(), transports=TRANSPORTS):
    """Saves and restores once over each transport. Returns what was said on standard error."""
    with MainJob(prefix, within) as job:
        job.start(transports[-1])
        for transport in transports:
            job.save_and_kill()
            job.resume(transport)
        job.finish()
        return job.stderr

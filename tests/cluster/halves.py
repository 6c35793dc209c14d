"""Drives the program two_halves."""

import functools
from pathlib import Path

from harness import belay, program, wait_until

GATE = "gate"
TWO_HALVES = (program("two_halves"), GATE)


@functools.cache
def undisturbed(ranks):
    """The whole output of a job on one host. A job that began afresh would say "halfway" twice."""
    return belay("run", "-n", ranks, program("two_halves"), "/").stdout


def wait_halfway(job):
    def halfway():
        assert job.launcher.poll() is None, f"the job ended with {job.launcher.returncode}\n{job.stderr}"
        return "halfway" in job.stdout

    wait_until(halfway, "the first half")
    return job.wait_running()


def open_gate(folder="."):
    Path(folder, GATE).touch()

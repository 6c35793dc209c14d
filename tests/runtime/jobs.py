"""Watches the programs of runtime_job.cpp, and knows what they should print."""

import os
import signal

from harness import alive, program, wait_until

JOB = program("runtime_job")


def mix(value):
    return (value * 6364136223846793005 + 1442695040888963407) % 2**64


def solver_lines(ranks, steps):
    """What each rank of an undisturbed solver prints."""
    values = list(range(1, ranks + 1))
    lines = [[] for _ in values]
    for step in range(steps):
        total = sum(map(mix, values))
        values = [mix(value + total) for value in values]
        for rank, value in enumerate(values):
            lines[rank].append(f"{rank} {step} {value}")
    return lines


def last_step(job):
    steps = [line.split()[1] for line in job.stdout.split("\n")[:-1] if line.startswith("0 ")]
    return int(steps[-1]) if steps else -1


def advance(job, steps=5):
    """Waits until rank 0 has printed that many more lines."""
    goal = job.stdout.count("\n0 ") + steps

    def there():
        assert job.launcher.poll() is None, f"the job ended with {job.launcher.returncode}\n{job.stderr}"
        return job.stdout.count("\n0 ") >= goal

    wait_until(there, "the job to advance")
    return job


def finish(job, status=0):
    (job.workspace / "finish").touch()
    return job.wait(status)


def finish_solver(job, ranks, repeats=False, directory=None):
    """Lets the solver end, and compares its output and files with an undisturbed run's.

    A new launcher prints everything from its checkpoint on, so after a killed one some lines are `repeats`.
    """
    directory = directory or job.workspace
    advance(job)
    if repeats:  # the killed launcher may have got further than this one has yet
        furthest = max(int(line.split()[1]) for line in job.stdout.split("\n")[:-1])
        wait_until(lambda: (directory / "steps.0").read_text().count("\n") > furthest, "the solver to catch up")
    (directory / "finish").touch()
    printed = job.wait().splitlines()
    if repeats:
        printed = list(dict.fromkeys(printed))
    expected = solver_lines(ranks, last_step(job) + 1)
    for rank in range(ranks):
        assert [line for line in printed if line.startswith(f"{rank} ")] == expected[rank], job.stderr
        assert (directory / f"steps.{rank}").read_text().splitlines() == expected[rank], job.stderr
    assert len(printed) == ranks * len(expected[0])


def restarts(job):
    return [rank["restarts"] for rank in job.status()["ranks"]]


def checkpoints(job):
    return [checkpoint["id"] for checkpoint in job.status()["checkpoints"]]


def await_recovery(job, recoveries):
    def recovered():
        assert job.launcher.poll() is None, f"the job ended with {job.launcher.returncode}\n{job.stderr}"
        status = job.status()
        return status["state"] == "running" and status["recoveries"] >= recoveries

    wait_until(recovered, "the job to recover")
    return job


def kill_rank(job, rank, number=signal.SIGKILL):
    """Returns once the job runs again."""
    status = job.status()
    os.kill(status["ranks"][rank]["pid"], number)
    return await_recovery(job, status["recoveries"] + 1)


def await_death(pids):
    wait_until(lambda: not any(map(alive, pids)), "the job's processes to end")


def messages(text):
    return [line for line in text.splitlines() if line.startswith("belay: ")]

#!/usr/bin/python3
"""Runs random MPI programs under random faults, and compares each with an undisturbed run."""

import argparse
import collections
import contextlib
import itertools
import math
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

import pytest

from cluster.hosts import Cluster
from soak import faults
from soak.machine import Machine
from soak.plan import HOSTS, Plan
from soak.trial import Trial
from soak.verdict import judge


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of the first job; then one more")
    parser.add_argument("--faults", type=int, help="stop after so many (2000, if no other limit is given)")
    parser.add_argument("--jobs", type=int, help="stop after so many")
    parser.add_argument("--seconds", type=float, help="begin no fault after so many")
    parser.add_argument("--brief", action="store_true", help="leave out the faults that wait for a host's timeout")
    parser.add_argument("--one-host", action="store_true", help="use no network namespaces, which need root")
    parser.add_argument("--keep-going", action="store_true", help="go on after a job has failed")
    parser.add_argument("--pause", action="store_true", help="leave a job that has failed as it is, until SIGINT")
    arguments = parser.parse_args()
    if not (arguments.faults or arguments.jobs or arguments.seconds):
        arguments.faults = 2000
    return arguments


def torment(trial, brief, deadline):
    trial.launch()
    status = trial.settle()
    for number in range(trial.plan.faults):
        if time.monotonic() > deadline:
            break
        # So that what one fault draws, which may depend on timing, does not change the next.
        trial.chance = random.Random(f"fault {trial.plan.seed} {number}")
        fault = faults.choose(trial, brief)
        trial.run_to(trial.step + trial.chance.randint(8, 24))
        faults.linger(trial, 0.005)
        trial.note(fault.__name__)
        status = trial.settle(fault(trial, status) or ())
    trial.chance = random.Random(f"end {trial.plan.seed}")
    faults.end(trial, status)
    trial.await_end()


def keep_evidence(trial):
    """Copies the trial's files, with what can be seen of its job, to where they outlast the soak."""
    with open(trial.home / "processes", "w") as out:
        pids = ",".join(map(str, trial.processes()))
        listing = ["ps", "-L", "-o", "pid,ppid,lwp,stat,time,wchan:20,args", "-p", pids]
        for words in (listing, *(trial.words(verb, trial.folder) for verb in ("status", "why"))) if pids else ():
            with contextlib.suppress(subprocess.TimeoutExpired):
                subprocess.run(words, stdout=out, stderr=out, timeout=20)
    kept = Path(tempfile.mkdtemp(prefix=f"belay-soak-{trial.plan.seed}-"))
    subprocess.run(["cp", "-a", *trial.home.iterdir(), *trial.machine.small_disk.iterdir(), kept])
    return kept


def report_failure(trial, error, arguments):
    flags = " --brief" * arguments.brief + " --one-host" * arguments.one_host
    print(*trial.errors.read_text().splitlines()[-12:], sep="\n")
    print(f"FAILED with seed {trial.plan.seed}: {error}\nits files are in {keep_evidence(trial)}")
    print(f"to repeat it: make soak SOAK='--seed {trial.plan.seed} --jobs 1{flags}'", flush=True)
    if arguments.pause:
        signal.pause()


def run_job(seed, machine, cluster, tally, arguments, deadline):
    """Whether it passed."""
    plan = Plan(seed)
    trial = Trial(plan, machine, cluster if plan.on_cluster else None, tally)
    before = tally.total()
    try:
        torment(trial, arguments.brief, deadline)
        judge(trial)
    except (AssertionError, subprocess.TimeoutExpired) as error:
        report_failure(trial, error, arguments)
        return False
    finally:
        trial.close()
        if trial.cluster:
            cluster.reset()
        machine.clear()
    where = "several hosts" if trial.cluster else "one host"
    print(
        f"seed {seed}: {plan.ranks} ranks on {where}, --recovery {plan.recovery}, {trial.step} steps,",
        f"{tally.total() - before} faults, {time.monotonic() - trial.began:.1f} s",
        flush=True,
    )
    return True


def main():
    arguments = parse_arguments()
    deadline = time.monotonic() + (arguments.seconds or math.inf)
    # The job inherits these, and a shell starts a background command with SIGINT ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    tally, results = collections.Counter(), []
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        machine = stack.enter_context(Machine())
        if not machine.own_mounts:
            print("no disk will be filled, nor /dev/shm checked: this user cannot have a mount namespace")
        cluster = None
        try:
            cluster = None if arguments.one_host else stack.enter_context(Cluster(HOSTS))
        except pytest.skip.Exception as reason:
            print(f"all jobs run on one host: {reason.msg}")
        for seed in itertools.islice(itertools.count(arguments.seed), arguments.jobs):
            results.append(run_job(seed, machine, cluster, tally, arguments, deadline))
            done = tally.total() >= (arguments.faults or math.inf) or time.monotonic() > deadline
            if done or not (results[-1] or arguments.keep_going):
                break
    for kind, count in sorted(tally.items()):
        print(f"{count:6} {kind}")
    print(f"{tally.total()} faults in {len(results)} jobs, of which {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

"""One job of the soak, under as many launchers as its faults make it need.

The program runs on a leash, a file whose length is the number of steps allowed. The driver lets it out for each fault
and strikes when rank 0 has printed a chosen step, so the job is busy when it is hit and sleeps otherwise.
"""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import time

from harness import BELAY, PATIENCE, alive, command, program
from soak import machine as system
from soak.plan import some_library

# How far the job may run beyond the step at which it is hit.
SLACK = 12
INPUT = "".join(f"{number}\n" for number in range(40_000))
LEADER_LINE = re.compile(rb"^rank 0 step (\d+) ", re.MULTILINE)


class Trial:
    def __init__(self, plan, machine, cluster, tally):
        self.plan, self.machine, self.cluster, self.tally = plan, machine, cluster, tally
        self.chance = random.Random(f"start {plan.seed}")
        self.home = machine.disk / "trial"
        self.work = self.home / "work"
        self.work.mkdir(parents=True)
        self.folder = (machine.small_disk if plan.on_small_disk else self.home) / "ck"
        self.leash = self.home / "leash"
        self.leash.touch()
        self.input = self.home / "input"
        self.input.write_text(INPUT)
        self.errors = self.home / "log"  # the launchers' standard error, and the driver's account between its lines
        self.outputs = []  # one for each launcher
        self.launcher = None
        self.command = None  # the last that was begun
        self.excused = set()  # the statuses with which the launcher may end now
        self.struck_at_the_end = False
        self.step = -1
        self.began = time.monotonic()
        self.layout = ["-n", plan.ranks, *(plan.some_hosts(self.chance, cluster) if cluster else ())]
        self.environment = {**os.environ, "TMPDIR": str(machine.temporary)}
        if not plan.single_copy:
            self.environment["BELAY_NO_SINGLE_COPY"] = "1"

    def note(self, text):
        with open(self.errors, "a") as log:
            print(f"soak: {time.monotonic() - self.began:.3f} s, step {self.step}: {text}", file=log)

    def count(self, kind):
        self.note(f"counted: {kind}")
        self.tally[kind] += 1

    def words(self, *words, cwd="/"):
        return [str(word) for word in (*(self.cluster.on(cwd=cwd) if self.cluster else ()), BELAY, *words)]

    def program(self, pace):
        scope = "replayable" if self.plan.replayable else "all"
        return [program("random_program"), self.plan.seed, scope, pace, self.leash]

    def begin(self, verb, *words):
        """Starts a command on the job, for `finish` to wait for."""
        self.note(" ".join(map(str, ("belay", verb, *words))))
        pipes = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.command = subprocess.Popen(self.words(verb, self.folder, *words), env=self.environment, **pipes)
        return self.command

    def finish(self, started):
        """Whether the command succeeded."""
        self.note(f"the command said: {started.communicate(timeout=PATIENCE)[0].strip()!r}")
        assert started.returncode in (0, 1), f"a command ended with status {started.returncode}"
        return started.returncode == 0

    def status(self):
        return json.loads(command(*self.words("status", self.folder, "--json"), status=None).stdout or "{}")

    def launch(self):
        """Starts or continues the job, in one of the ways that a user might."""
        plan, chance = self.plan, self.chance
        status = self.status()
        saved = [checkpoint["id"] for checkpoint in status.get("checkpoints", ())]
        finished = status.get("state") == "finished"
        library = some_library(chance) if self.outputs else plan.library
        if saved and not finished and chance.random() < 0.7:
            words = ["restart", self.folder, *(library if chance.random() < 0.5 else ())]
            words += ["--from", chance.choice(saved)] if chance.random() < 0.2 else []
            words += plan.some_hosts(chance, self.cluster) if self.cluster and chance.random() < 0.5 else []
        else:
            words = ["run", "--dir", self.folder, "--resume", *self.layout, *library, *plan.options]
            words += ["--local-dir", self.home] if plan.staged else []
            words += self.program("paced")
        if not saved and not finished:
            # Nothing rolls back to before the first checkpoint, so a user would clear up too.
            self.await_no_process()
            for folder in (self.work, *self.home.glob("belay-*")):
                shutil.rmtree(folder)
            self.work.mkdir()
        self.note(" ".join(map(str, ("belay", *words))))
        self.outputs.append(self.home / f"output.{len(self.outputs)}")
        self.excused = set()
        with open(self.input) as source, open(self.outputs[-1], "w") as out, open(self.errors, "a") as err:
            streams = dict(stdin=source, stdout=out, stderr=err)
            words = self.words(*words, cwd=self.work)
            self.launcher = subprocess.Popen(words, cwd=self.work, env=self.environment, **streams)

    def has_ended(self):
        status = self.launcher.poll()
        assert status is None or status in self.excused, f"the launcher ended with status {status}"
        return status is not None

    def wait_for(self, condition, what, pause=0.002):
        """Like harness.wait_until, but asks ever less often."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            time.sleep(pause := min(pause * 1.15, 0.25))
        return value

    def settle(self, victims=()):
        """Returns the job's status once it runs with all its processes, under a new launcher if need be."""

        def healthy():
            if self.has_ended():
                self.launch()
            status = self.status()
            if status.get("state") != "running" or status["launcher"]["pid"] != self.launcher.pid:
                return None
            parts = [*status["ranks"], *(host for host in status["hosts"] if not host["lost"])]
            return all(part["pid"] and alive(part["pid"]) for part in (*parts, status["launcher"])) and status

        self.wait_for(lambda: not any(map(alive, victims)), "the victims to die")
        status = self.wait_for(healthy, "the job to run", pause=0.02)
        self.excused = set()
        return status

    def run_to(self, step):
        os.truncate(self.leash, step + SLACK)
        self.await_step(step)

    def await_step(self, step):
        def reached():
            assert self.launcher.poll() is None, f"the launcher ended with status {self.launcher.returncode}"
            with open(self.outputs[-1], "rb") as output:
                output.seek(max(os.fstat(output.fileno()).st_size - 16384, 0))
                return max(map(int, LEADER_LINE.findall(output.read())), default=-1) >= step

        self.wait_for(reached, f"step {step}", pause=0.001)
        self.step = step

    def release(self):
        """Lets the program end where its leash does."""
        self.leash.with_suffix(".end").touch()

    def await_end(self):
        while self.launcher.wait(PATIENCE) in self.excused:
            self.launch()

    def processes(self):
        pids = self.cluster.processes() if self.cluster else system.local_processes()
        return [pid for pid in pids if not self.command or self.command.returncode is not None or pid != self.command.pid]

    def await_no_process(self):
        self.wait_for(lambda: not self.processes(), "the job's processes to end", pause=0.01)

    def close(self):
        while system.send(self.processes(), signal.SIGKILL):
            time.sleep(0.01)
        for child in filter(None, (self.launcher, self.command)):
            child.kill()
            child.wait()
        system.reap_orphans()

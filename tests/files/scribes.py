"""Jobs that change files step by step, and whose files are compared with those of an undisturbed run."""

import os

from harness import belay, wait_until

NO_LIMIT = -1


def contents(folder):
    def state(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode, path.is_dir() or path.read_bytes()

    return {str(path.relative_to(folder)): state(path) for path in folder.rglob("*")}


class Scribe:
    """A job that runs one of the scribe programs in a folder of its own, up to a step that the test sets."""

    def __init__(self, job, words):
        self.job = job
        self.words = words
        self.work = job.workspace / "work"
        self.faults = job.workspace / "faults"
        self.environment = dict(os.environ, BELAY_FAULTS=str(self.faults))
        for folder in self.work, self.faults, job.workspace / "plain":
            folder.mkdir()
        self.set_limit(NO_LIMIT)
        belay("run", *words, cwd=job.workspace / "plain")
        self.undisturbed = contents(job.workspace / "plain")

    def set_limit(self, step):
        self.printed = len(self.job.stdout) if self.job.launcher else 0
        (self.job.workspace / "limit.new").write_text(f"{step}\n")
        (self.job.workspace / "limit.new").replace(self.job.workspace / "limit")

    def await_step(self, step):
        def reached():
            assert self.job.launcher.poll() is None, self.job.stderr
            return f"step {step}\n" in self.job.stdout[self.printed :]

        wait_until(reached, f"step {step}")

    def run_to(self, step):
        self.set_limit(step)
        self.await_step(step)

    def start(self, *options, to):
        self.set_limit(to)
        self.job.run("--recovery", "off", *options, *self.words, cwd=self.work, env=self.environment)
        self.await_step(to)

    def checkpoint(self):
        self.job.checkpoint()
        return contents(self.work)

    def lose_work(self, *options):
        """Checkpoints at step 2 and is killed at step 6. Returns the files as they were at the checkpoint."""
        self.start(*options, to=2)
        saved = self.checkpoint()
        self.run_to(6)
        self.job.kill()
        return saved

    def restart_and_hold(self, step, *options):
        self.set_limit(step)
        self.job.restart(*options, env=self.environment)

    def finish(self, *options):
        self.set_limit(NO_LIMIT)
        done = belay("restart", self.job.folder, *options, env=self.environment)
        assert contents(self.work) == self.undisturbed
        return done.stderr

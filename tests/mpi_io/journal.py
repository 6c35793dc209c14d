"""Drives journal.c."""

from harness import wait_until


def interrupt(job):
    """Checkpoints in the middle of the work, lets the files change further, and kills the job."""

    def two_more_rounds():
        before = job.stdout.count("round")
        wait_until(lambda: job.stdout.count("round") >= before + 2 or job.launcher.poll() is not None, "two rounds")
        assert job.launcher.poll() is None, job.stderr

    two_more_rounds()
    job.checkpoint()
    two_more_rounds()
    job.kill()


def finish(job):
    (job.workspace / "go").touch()
    assert job.wait().endswith("right\n")
    assert {path.name for path in job.workspace.iterdir()} <= {"go", "ck", "ck.stdout", "ck.stderr"}

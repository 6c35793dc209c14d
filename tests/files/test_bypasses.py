"""Changes that avoid libc's usual functions are rolled back too, or the restart refuses and names the file."""

import ctypes
import os
import shutil
import signal

import pytest

from files.scribes import NO_LIMIT, Scribe, contents
from harness import belay, program

TALLY = program("tally")
OWN_CALLS = {level: program(f"libown_calls_{level}.so") for level in ("O0", "O2")}


def bypass(job, *words):
    return Scribe(job, ["-n", 1, program("bypass"), *words])


def has_io_uring():
    io_uring_setup = 425
    ring = ctypes.CDLL(None).syscall(io_uring_setup, 1, ctypes.create_string_buffer(120))
    return ring >= 0 and os.close(ring) is None


def refusal(scribe):
    before = contents(scribe.work)
    text = belay("restart", scribe.job.folder, status=1).stderr
    assert contents(scribe.work) == before
    return text


WAYS = {
    "syscall": ["syscall"],
    "lio_listio": ["lio_listio"],
    "io_submit": ["io_submit"],
    "io_uring": ["io_uring"],
    "own calls": ["library", OWN_CALLS["O2"], "overwrite_beside_glibc"],
    "own calls, not optimised": ["library", OWN_CALLS["O0"], "overwrite_beside_glibc"],
    "own calls, loaded after the checkpoint": ["library", OWN_CALLS["O2"], "overwrite_beside_glibc", 4],
    "own calls in a child": ["shell", f"'{program('own_calls')}'"],
    "static child": ["shell", f"'{TALLY}' >> output"],
    "env -i": ["shell", "env -i sh -c 'echo x >> log; cp log new; mv new $(wc -l < log); env > /dev/null'"],
    "unsetenv": ["unsetenv", "echo 'it is' >> log && ln log link.$(wc -l < log)"],
    "posix_spawn": ["posix_spawn", TALLY],
    "stdio in a child": ["shell", "/bin/echo x >> log; wc -l log 1<> counted"],
    "orphan": ["shell", "mkfifo done; (sh -c 'echo x >> log; echo > done' &); read x < done; rm done"],
    "orphan in a session of its own": [
        "shell",
        "mkfifo go done; setsid --fork sh -c 'read x < go; sh -c \"echo x >> log\"; echo > done'; "
        "echo > go; read x < done; rm go done",
    ],
    "followed orphan": ["shell", "mkfifo go; env -i sh -c '(read x < go; echo x >> log) &' | (echo > go; cat); rm go"],
}


@pytest.mark.parametrize("way", WAYS)
def test_what_rolls_back(job, way):
    if way == "io_uring" and not has_io_uring():
        pytest.skip("the kernel refuses io_uring")
    scribe = bypass(job, *WAYS[way])
    saved = scribe.lose_work()
    scribe.restart_and_hold(2)
    assert contents(scribe.work) == saved
    scribe.run_to(4)
    job.kill()
    scribe.finish()


def test_a_followed_program_keeps_its_environment_signals_and_status(job):
    script = """env -i A=b /usr/bin/env >> seen; env -i sh -c 'exit 7'; echo $? >> seen
        env -i sh -c 'kill -USR1 $$'; echo $? >> seen
        mkfifo up; env -i sh -c 'echo > up; exec sleep 1000' & read x < up; kill -USR2 $!; wait $!; echo $? >> seen; rm up"""
    scribe = bypass(job, "shell", script)
    scribe.lose_work()
    scribe.finish()
    assert (scribe.work / "seen").read_text() == f"A=b\n7\n{128 + signal.SIGUSR1}\n{128 + signal.SIGUSR2}\n" * 8


@pytest.mark.parametrize("way, name", [("generated", "table"), ("generated-reopened", "reopened")])
def test_system_calls_in_generated_code_are_refused_by_name(job, way, name):
    scribe = bypass(job, way)
    scribe.lose_work()
    assert f"{scribe.work / name} cannot be rolled back to checkpoint 1: the job had it open" in refusal(scribe)
    scribe.set_limit(NO_LIMIT)
    assert f"{scribe.work / name} is not rolled back" in belay("restart", job.folder, "--force").stderr


@pytest.mark.parametrize("level", OWN_CALLS)
def test_a_file_that_a_library_opens_by_itself_is_refused_by_name(job, level):
    scribe = bypass(job, "library", OWN_CALLS[level], "append_to_log")
    scribe.lose_work()
    text = refusal(scribe)
    assert f"{scribe.work / 'log'} cannot be rolled back" in text and f"{OWN_CALLS[level]} makes system calls" in text
    scribe.set_limit(NO_LIMIT)
    belay("restart", job.folder, "--exclude", OWN_CALLS[level])
    assert (scribe.work / "log").stat().st_size == (7 + 5) * 8, "steps 3 to 6 are there twice"


@pytest.mark.parametrize("name, cause", [("ssh", "works on another host"), ("sbatch", "has work done later")])
def test_what_is_done_for_the_job_elsewhere_is_refused_by_name(job, name, cause):
    stand_in = job.workspace / name
    stand_in.write_text("#!/bin/sh\n[ ! -e ../at-once ] || echo x >> result\n")
    stand_in.chmod(0o755)
    if name == "ssh":
        (job.workspace / "at-once").touch()
    scribe = bypass(job, "shell", f"../{name}")
    scribe.lose_work()
    if name == "sbatch":
        (scribe.work / "result").write_text("x\n")
    text = refusal(scribe)
    assert f"{scribe.work / 'result'} cannot be rolled back" in text and f"ran ../{name}, which {cause}" in text


@pytest.mark.skipif(os.geteuid() != 0, reason="making a set-group-ID program of another group's needs root")
def test_a_program_that_cannot_be_followed_is_refused_only_if_it_changed_a_file(job):
    for name in "id", "tee":
        shutil.copy(shutil.which(name), job.workspace)
        os.chown(job.workspace / name, 0, 65534)
        (job.workspace / name).chmod(0o2755)
    scribe = bypass(job, "shell", "../id -g >> groups; if [ -e ../log-too ]; then echo | ../tee -a log > /dev/null; fi")
    scribe.lose_work()
    scribe.finish()
    assert (scribe.work / "groups").read_text() == "65534\n" * 8

    (job.workspace / "log-too").touch()
    belay("restart", job.folder, "--from", 1)
    text = belay("restart", job.folder, "--from", 1, status=1).stderr
    assert f"{scribe.work / 'log'} cannot be rolled back" in text and "tee, which has privileges of its own" in text
    assert "../id" not in text


def test_a_static_child_is_refused_by_name_where_the_kernel_is_too_old_to_follow_it(job):
    scribe = bypass(job, "shell", f"setarch --uname-2.6 '{TALLY}' >> output")
    scribe.lose_work()
    text = refusal(scribe)
    assert f"{scribe.work / 'count'} cannot be rolled back" in text and "seccomp cannot stand in" in text


def test_an_excluded_program_is_not_followed(job):
    scribe = bypass(job, "shell", "env -i /usr/bin/grep Seccomp_filters: /proc/self/status >> seen")
    scribe.lose_work()
    scribe.set_limit(NO_LIMIT)
    belay("restart", job.folder)
    assert contents(scribe.work) != scribe.undisturbed
    scribe.finish("--from", 1, "--exclude", "/usr/bin/grep")


def test_what_others_do_beside_the_job_is_left_alone(job):
    scribe = bypass(job, "shell", f"'{TALLY}' >> output")
    notes = scribe.work / "notes"
    notes.write_text("before\n")
    scribe.start(to=2)
    scribe.checkpoint()
    notes.write_text("edited while the job ran\n")
    scribe.run_to(6)
    job.kill()
    for name in "output", "sums":
        (scribe.work / name).touch()
    scribe.undisturbed["notes"] = contents(scribe.work)["notes"]
    scribe.finish()

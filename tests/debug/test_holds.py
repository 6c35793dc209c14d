"""Ranks that are held for a debugger, and gdb on them."""

import os
import pty
import re

import pytest

from debug.troubles import SOURCE, TROUBLED, deadlock, place_of
from harness import BELAY, BUILD, belay, command, stopped, wait_until


def gdb(job, rank, *orders):
    words = [word for order in orders for word in ("-ex", order)]
    return belay("debug", "--rank", rank, "--", "-nx", "-batch", *words).stdout


def wait_held(job):
    wait_until(lambda: " held" in job.stderr, "the hold")
    return job.pids()


def start(job, *words):
    return job.spawn(BELAY, "run", "--dir", job.folder, "-n", 2, *words)


def test_ranks_are_held_before_their_first_instruction_until_gdb_or_the_user_releases_them(job):
    pids = wait_held(start(job, "--hold", "exec", TROUBLED, "none"))
    wait_until(lambda: all(map(stopped, pids)), "the ranks to stop")
    assert re.search(r"#0 .* in _start \(\) from \S*ld-linux", gdb(job, 0, "bt"))
    wait_until(lambda: stopped(pids[0]), "the rank to stop again")
    assert job.stdout == ""
    assert re.search(r"Breakpoint 1, main .*troubled.c", gdb(job, 0, "break main", "continue"))
    wait_until(lambda: job.stdout == "in main\n", "rank 0 to go on")
    belay("release", job.folder)
    assert job.wait().count("done") == 2


def test_ranks_are_held_in_init_and_after_a_restart_but_only_when_asked(job):
    pids = wait_held(start(job, "--hold", "init", TROUBLED, "ring"))
    wait_until(lambda: all(map(stopped, pids)), "the ranks to stop")
    assert "MPI_Init_thread" in gdb(job, 1, "bt")
    belay("release", job.folder)
    deadlock(job)
    job.checkpoint("--stop")
    job.wait(75)

    pids = job.restart("--hold", "init").pids()
    wait_until(lambda: all(map(stopped, pids)), "the restored ranks to stop")
    assert place_of("the receive") in gdb(job, 1, "thread apply all bt")
    belay("release", job.folder)
    job.checkpoint("--stop")
    job.wait(75)
    deadlock(job.restart())


@pytest.mark.parametrize("event, status", [("crash", 139), ("error", 6), ("abort", 9), ("request", 0)])
def test_an_event_holds_the_rank_tells_the_user_and_then_takes_its_course(job, event, status):
    told = job.workspace / "told"
    notify = 'echo "$BELAY_DEBUG_EVENT $BELAY_DEBUG_RANK $BELAY_DEBUG_PID $BELAY_DEBUG_ATTACH" > t; mv t told'
    pids = wait_held(start(job, "--debug-on", "crash,error,abort", "--notify", notify, TROUBLED, event))
    wait_until(told.exists, "the notice")
    assert told.read_text().replace("'", "") == f"{event} 1 {pids[1]} {BELAY} debug {job.folder} --rank 1\n"
    assert place_of(f"the {event}") in gdb(job, 1, "bt")
    wait_until(lambda: stopped(pids[0]) == (event == "request"), "the other rank to stop if that was asked")
    belay("release", job.folder)
    job.wait(status)


def test_a_debugger_command_gets_the_terminal_and_its_end_releases_the_ranks(job):
    keyboard, terminal = pty.openpty()
    debugger = '(trap exit INT; touch reading; while :; do sleep 0.1; done); read order; '
    debugger += 'eval "$BELAY_DEBUG_ATTACH -- -nx -batch -ex $order" > shown'
    run = [BELAY, "run", "-n", 2, "--debug-on", "crash", "--debugger", debugger, TROUBLED, "crash"]
    job.spawn("setsid", "--ctty", *run, stdin=terminal)
    wait_until((job.workspace / "reading").exists, "the debugger")
    os.write(keyboard, b"\x1a\x03")  # Ctrl-Z does nothing, and Ctrl-C reaches only the debugger.
    os.write(keyboard, b"bt\n")
    job.wait(139)
    assert place_of("the crash") in (job.workspace / "shown").read_text()
    os.close(keyboard)
    os.close(terminal)


def test_a_debugger_command_runs_without_a_terminal_too():
    debugger = ("--debugger", "echo $BELAY_DEBUG_EVENT of $BELAY_DEBUG_RANK")
    assert "request of 1" in belay("run", "-n", 2, *debugger, TROUBLED, "request", start_new_session=True).stderr


def test_a_hold_ends_at_its_limit():
    limit = ("--hold-limit", "100ms")
    assert "--hold-limit" in belay("run", "-n", 2, "--debug-on", "crash", *limit, TROUBLED, "crash", status=139).stderr
    hang = belay("run", "-n", 3, "--debug-on", "hang", *limit, "--notify", "echo $BELAY_DEBUG_EVENT!", TROUBLED, "pair", status=1)
    assert "deadlock: ranks 0-1" in hang.stderr and "hang!" in hang.stderr


def test_only_the_events_asked_for_hold():
    assert "held" not in belay("run", "-n", 2, "--debug-on", "crash,error", TROUBLED, "abort", status=9).stderr


def test_a_fortran_program_can_ask_for_a_debugger(tmp_path):
    (tmp_path / "ask.f90").write_text(
        "include 'mpif.h'\ncall MPI_Init(i)\ncall MPIX_Debug_hold('too hot  ', .false.)\ncall MPI_Finalize(i)\nend\n"
    )
    command(BUILD / "bin/mpifort", "ask.f90", "-o", "ask")
    assert "rank 0 asks for a debugger: too hot." in belay("run", "-n", 1, "--hold-limit", "10ms", "./ask").stderr


@pytest.mark.parametrize("compiler", [BUILD / "bin/mpicc", "mpicc.mpich", "mpicc.openmpi"])
def test_gdb_shows_what_handles_stand_for(job, compiler):
    command(compiler, "-g", SOURCE, "-o", "troubled")
    deadlock(job.run("-n", 2, "./troubled", "queues"))
    shown = gdb(job, 1, "frame function fill_queues", "info args", "info locals", "mpi-queues")
    for line in [
        'solver = communicator "solver", rank 1 of 2',
        "triple = datatype, size 12, extent 12, not committed",
        "window = window, rank 1 of 2",
        "handler = MPI_ERRORS_ARE_FATAL",
        'requests = {active request on communicator "solver"',
        "status = source 0, tag 12, 4 bytes",
        "unmatched message from rank 0, tag 12, on solver",
    ]:
        assert line in shown

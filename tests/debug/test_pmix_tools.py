"""A real PMIx tool on a job that has --pmix-tools."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from debug.troubles import TROUBLED
from harness import BELAY, PATIENCE, command, program, stopped, wait_until

TOOL = program("pmix_tool")


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def tool(job, *orders, **options):
    return command(TOOL, job.launcher.pid, *orders, **options).stdout


def paused_tool(job, *orders):
    """Returns what the tool prints before its pause, and a function that returns the rest."""
    words = [TOOL, str(job.launcher.pid), *orders]
    process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    first = ""
    while (line := process.stdout.readline()) not in ("paused\n", ""):
        first += line
    return first, lambda: process.communicate("\n", timeout=PATIENCE)[0]


def pids(output):
    return [int(pid) for pid in re.findall(r"^rank \d+ .* (\d+)$", output, re.MULTILINE)]


def start_held(job, *words):
    job.spawn(BELAY, "run", "--dir", job.folder, "-n", 2, "--pmix-tools", *words)
    wait_until(lambda: " held" in job.stderr, "the hold")


def test_a_tool_reads_the_table_and_finds_it_right_after_a_recovery(job):
    before = job.run("-n", 2, "--pmix-tools", TROUBLED, "ring").pids()
    table, rest = paused_tool(job, "table", "pause", "table")
    host = table.split()[2]
    assert table == "".join(f"rank {rank} {host} {TROUBLED} {pid}\n" for rank, pid in enumerate(before))
    assert tool(job, "local") == tool(job, f"local={host}") == table
    assert "NOT-FOUND" in tool(job, "local=elsewhere", status=1)
    job.checkpoint()
    os.kill(before[1], signal.SIGKILL)
    wait_until(lambda: job.status()["recoveries"] == 1, "the recovery")
    after = job.wait_running().pids()
    wait_until(lambda: pids(tool(job, "table")) == after, "the new table")
    assert pids(rest()) == after != before


def test_a_tool_hears_of_holds_before_and_after_it_attaches_and_releases_them(job, temporary):
    start_held(job, "--hold", "exec", "--debug-on", "crash", TROUBLED, "crash")
    assert tool(job, "held", "release=7", "release=1") == "held -1 at exec\n"
    wait_until(lambda: job.stdout == "in main\n", "rank 1 to go on")
    wait_until(lambda: [stopped(pid) for pid in job.pids()] == [True, False], "rank 0 alone to be stopped")
    assert tool(job, "held", "release", "held") == "held -1 at exec\nheld 1 at crash\n"
    first, rest = paused_tool(job, "held", "pause", "release")
    assert first == "held 1 at crash\n"
    rest()
    job.wait(139)
    assert list(temporary.iterdir()) == []


def test_nothing_is_left_of_a_killed_launcher_and_a_restart_must_ask_again(job, temporary):
    job.run("-n", 2, "--pmix-tools", TROUBLED, "ring").checkpoint()
    assert [folder.stat().st_mode & 0o777 for folder in temporary.iterdir()] == [0o700]
    job.kill()
    wait_until(lambda: not list(temporary.iterdir()), "the server to clear its folder")
    job.restart()
    assert list(temporary.iterdir()) == []
    job.checkpoint("--stop")
    job.wait(75)
    job.restart("--pmix-tools", "--hold", "init")
    output = tool(job, "held", "table")
    assert output.startswith("held -1 at init\n") and pids(output) == job.pids()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_another_users_connection_is_closed_unread(job):
    job.run("-n", 2, "--pmix-tools", TROUBLED, "ring")
    rendezvous = Path(re.search(r"or through (\S+)", job.stderr)[1])
    port = re.search(r"tcp4://127\.0\.0\.1:(\d+)", rendezvous.read_text())[1]
    # OpenPMIx itself would wait for a greeting.
    command("bash", "-c", f"cat < /dev/tcp/127.0.0.1/{port}", user=65534, cwd="/")
    assert pids(tool(job, "table")) == job.pids()

"""Plain gdb as an MPIR tool."""

import os
import re
import signal

from cluster.hosts import Cluster
from debug.troubles import TROUBLED, column, deadlock
from harness import BELAY, belay, command, wait_until

ENTRY = 'printf "entry %s %s %d\\n", MPIR_proctable[{0}].host_name, MPIR_proctable[{0}].executable_name, MPIR_proctable[{0}].pid'


def gdb_words(*orders):
    return ["gdb", "-nx", "-batch", *[word for order in orders for word in ("-ex", order)]]


def entries(output):
    return [(host, name, int(pid)) for host, name, pid in re.findall(r"^entry (\S+) (\S+) (\d+)$", output, re.MULTILINE)]


def test_gdb_launches_a_job_and_attaches_to_a_rank_on_another_host_before_main(tmp_path):
    with Cluster(2) as cluster:
        a, b = cluster.hosts
        attach = f'eval "shell ssh {b} gdb -nx -batch -ex bt -p %d", MPIR_proctable[1].pid'
        orders = ["starti", "set var MPIR_being_debugged = 1", "break MPIR_Breakpoint", "continue"]
        orders += ["print MPIR_debug_state", "print MPIR_proctable_size", ENTRY.format(0), ENTRY.format(1), attach]
        run = [BELAY, "run", "--hosts", f"{a},{b}", TROUBLED, "none"]
        output = cluster.command(*gdb_words(*orders, "delete", "continue"), "--args", *run).stdout
        assert "$1 = 1\n$2 = 2\n" in output
        assert [entry[:2] for entry in entries(output)] == [(a, str(TROUBLED)), (b, str(TROUBLED))]
        assert re.search(r"#0 .* in _start \(\) from \S*ld-linux", output)
        assert output.count("done") == 2 and "exited normally" in output

        job = cluster.job(tmp_path).run("--hosts", f"{a},{b}", TROUBLED, "ssend")
        assert column(deadlock(job, ask=cluster.belay), "waits_for") == [[1], [0]]
        assert "MPI_Ssend" in job.belay("debug", "--rank", 1, "--", "-nx", "-batch", "-ex", "bt").stdout


def test_a_backtrace_from_inside_the_backend_reaches_the_program(job):
    job.run("-n", 2, "--mpi", "mpich", TROUBLED, "ssend")
    deadlock(job)
    into_backend = "python while gdb.solib_name(gdb.selected_frame().pc()): gdb.execute('stepi', to_string=True)"
    # At a function's first instruction gdb could guess its caller.
    orders = ["break belay_call_escapable thread 1", "continue", "delete", into_backend, "stepi 20", into_backend, "bt"]
    output = belay("debug", job.folder, "--", *gdb_words(*orders)[1:]).stdout
    assert re.search(r"\n#0  \w+ in \?\? \(\)\n#1  \w+ in belay_.*MPI_Ssend.* main \(", output, re.DOTALL), output


def test_the_table_follows_a_recovery_and_the_fifo_starts_a_tool_daemon(job):
    def attach(*orders):
        return command(*gdb_words(*orders), "-p", job.launcher.pid).stdout

    def table():
        return [pid for _, _, pid in entries(attach(ENTRY.format(0), ENTRY.format(1)))]

    before = job.run("-n", 2, TROUBLED, "ring").pids()
    assert table() == before
    job.checkpoint()
    os.kill(before[1], signal.SIGKILL)
    wait_until(lambda: job.status()["recoveries"] == 1, "the recovery")
    after = job.wait_running().pids()
    assert table() == after != before

    asked = attach('set var MPIR_executable_path = "touch"', 'set var MPIR_server_arguments = "one\\0two"', "print MPIR_attach_fifo")
    with open(re.search(r'= "([^"\\]+)', asked)[1], "wb") as fifo:
        fifo.write(b"\1")
    wait_until(lambda: (job.workspace / "one").exists() and (job.workspace / "two").exists(), "the tool's daemon")

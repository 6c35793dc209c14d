"""Only who knows the job's secret gets anywhere, and nobody else can learn it."""

import re
import stat
import sys
from pathlib import Path

from cluster.halves import TWO_HALVES, open_gate, undisturbed, wait_halfway
from cluster.hosts import USER
from harness import BELAY, belay

# Sends garbage, holds many connections open while a command runs, and prints all that the ports answered.
STRANGER = """
import contextlib, os, socket, subprocess, sys
targets = [(host, int(port)) for host, port in (word.split(":") for word in sys.argv[1].split(","))]
silent = [socket.create_connection(target) for target in targets for _ in range(200)]
for target in targets:
    for garbage in (b"GET / HTTP/1.0\\r\\n\\r\\n", bytes(64), b"\\xff" * 100, os.urandom(1 << 20)):
        with socket.create_connection(target) as link, contextlib.suppress(OSError):
            link.sendall(garbage)
            link.shutdown(socket.SHUT_WR)
            sys.stdout.buffer.write(link.recv(100))
subprocess.run(sys.argv[2:], check=True, stdout=subprocess.DEVNULL)
"""


def ports_of_belay(cluster, host):
    """Those on which other hosts can call."""
    lines = cluster.command("ss", "-Hltnp", on=host).stdout.splitlines()
    return [line.split()[3].rpartition(":")[2] for line in lines if '"belay"' in line and "127.0.0.1:" not in line]


def test_strangers_do_not_disturb_the_job(cluster, tmp_path):
    a, b, c, *_ = cluster.hosts
    job = wait_halfway(cluster.job(tmp_path).run("--hosts", f"{a},{b}", "--fanout", 1, *TWO_HALVES))
    targets = [f"{host}:{port}" for host in (cluster.head, a) for port in ports_of_belay(cluster, host)]
    assert targets
    done = cluster.command(sys.executable, "-c", STRANGER, ",".join(targets), BELAY, "checkpoint", job.folder, on=c)
    assert done.stdout == ""
    open_gate()
    assert job.wait() == undisturbed(2)


def test_the_secret_is_on_no_command_line_and_in_no_open_file(cluster, tmp_path):
    # The ticket holds the secret, and a key is any 64 hexadecimal digits.
    job = wait_halfway(
        cluster.job(tmp_path).run("--hosts", ",".join(cluster.hosts[:2]), "--launcher", "hydra", *TWO_HALVES)
    )
    key = re.compile("[0-9a-f]{64}")
    assert not [line for line in cluster.processes().values() if key.search(line)]
    assert stat.S_IMODE(job.folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in job.folder.iterdir() if file.is_file()} == {0o600}
    for pid in job.pids():
        assert b"BELAY_TICKET" not in Path(f"/proc/{pid}/environ").read_bytes()


def test_a_job_on_one_host_opens_no_port(cluster, tmp_path):
    wait_halfway(cluster.job(tmp_path).run("-n", 2, *TWO_HALVES))
    assert "belay" not in cluster.command("ss", "-Htuanp").stdout


def test_an_ordinary_user_restarts_across_hosts(cluster, open_workspace):
    a, b, c, *_ = cluster.hosts
    job = cluster.job(open_workspace, user=USER)
    wait_halfway(job.run("--hosts", f"{a},{b}", "--fanout", 1, *TWO_HALVES)).checkpoint("--stop")
    job.wait(75)
    open_gate(open_workspace)
    job.spawn(BELAY, "restart", job.folder, "--hosts", f"{c},{a}")
    assert job.wait() == undisturbed(2)
    cluster.assert_idle()


def test_a_daemon_without_a_ticket_says_so():
    assert "no ticket" in belay("daemon", input="hello\n", status=1).stderr

"""`belay why` on jobs that hang, and on jobs that only seem to."""

import re
import socket

import pytest

from cluster.hosts import Cluster
from debug.troubles import TROUBLED, column, deadlock, place_of, why
from harness import belay, wait_until


def findings(answer):
    return [finding["text"] for finding in answer["findings"]]


def test_a_ring_of_receives_is_named_merged_and_reported_by_the_launcher(job):
    job.run("-n", 5, TROUBLED, "ring")
    answer = deadlock(job)
    assert column(answer, "call") == ["MPI_Recv"] * 5
    assert column(answer, "waits_for") == [[1], [2], [3], [4], [0]]
    assert belay("why", job.folder).stdout == (
        "deadlock: ranks 0-4 will wait for ever\n"
        "  each waits for the next: 0 -> 1 -> 2 -> 3 -> 4 -> 0\n\n"
        f"ranks 0-4: in MPI_Recv at {place_of('the receive')}, deadlocked\n"
        "    receive from rank r+1, tag 7, on MPI_COMM_WORLD\n"
        "    waits for rank r+1\n"
    )
    assert "g0 -> g0;" in belay("why", job.folder, "--dot").stdout
    wait_until(lambda: "belay: deadlock: ranks 0-4" in job.stderr, "the launcher to notice")
    assert job.status()["state"] == "running"


@pytest.mark.parametrize(
    "trouble, calls, waits_for, finding",
    [
        ("ssend", ["MPI_Ssend"] * 2, [[1], [0]], "each waits for the next: 0 -> 1 -> 0"),
        ("probe", ["MPI_Probe"] * 2, [[1], [0]], "each waits for the next: 0 -> 1 -> 0"),
        ("pair", ["MPI_Recv", "MPI_Recv", None], [[1], [0], []], "each waits for the next: 0 -> 1 -> 0"),
        ("wait-one", ["MPI_Wait", "MPI_Wait", None], [[1], [0], []], "each waits for the next: 0 -> 1 -> 0"),
        ("wait-all", ["MPI_Waitall"] * 2 + [None], [[1, 2], [0, 2], []], "each waits for the next: 0 -> 1 -> 0"),
        ("nobody", ["MPI_Recv"] * 3, [[1, 2], [0, 2], [0, 1]], "each waits for the next: 0 -> 1 -> 0"),
        ("barrier", ["MPI_Barrier"] * 2 + ["MPI_Recv"], [[2], [2], [0]], "rank 2 is missing from MPI_Barrier on solver"),
        (
            "mismatch",
            ["MPI_Bcast", "MPI_Reduce"],
            [[1], [0]],
            "different collectives on solver: rank 0 is in MPI_Bcast, rank 1 is in MPI_Reduce",
        ),
        ("tag", ["MPI_Finalize", "MPI_Recv"], [[1], [0]], "rank 1 wants tag 6, but rank 0 has sent it tag 5"),
        (
            "comm",
            ["MPI_Barrier", "MPI_Recv"],
            [[1], [0]],
            "rank 1 receives on solver, but rank 0 has sent it the same tag on MPI_COMM_WORLD",
        ),
    ],
)
def test_a_deadlock_is_explained(job, trouble, calls, waits_for, finding):
    job.run("-n", len(calls), TROUBLED, trouble)
    stuck = [call is not None for call in calls]
    answer = why(job, lambda answer: column(answer, "deadlocked") == stuck and column(answer, "call") == calls)
    assert (answer["deadlock"], column(answer, "waits_for")) == (True, waits_for)
    assert finding in findings(answer)


@pytest.mark.parametrize(
    "trouble, waits_for",
    [("wildcard", [[1, 2], [0], []]), ("slow", [[2], [2], []]), ("thread", [[1], [0]]), ("wait-any", [[1, 2], [0, 2], []])],
)
def test_a_slow_job_is_not_called_deadlocked(job, trouble, waits_for):
    job.run("-n", len(waits_for), TROUBLED, trouble)
    answer = why(job, lambda answer: answer["deadlock"] or all(rank.get("waited_ms", 0) > 300 for rank in answer["ranks"][:2]))
    assert (answer["deadlock"], column(answer, "waits_for")) == (False, waits_for)
    (job.workspace / "go").touch()
    job.wait()
    assert job.stderr == ""


def test_a_message_that_the_network_holds_back_is_no_deadlock(tmp_path):
    with Cluster(2) as cluster:
        a, b = cluster.hosts
        job = cluster.job(tmp_path).run("--hosts", f"{a},{b}", TROUBLED, "late")
        why(job, lambda answer: column(answer, "call") == [None, "MPI_Recv"], ask=cluster.belay)
        sockets = cluster.command("ss", "-Htnp", on=a).stdout
        ports = set(re.findall(rf":(\d+) +{cluster.addresses[b]}:\d+ .*pid={job.pids()[0]},", sockets))
        assert ports

        def rules(verb):
            orders = "".join(f"rule {verb} ipproto {socket.IPPROTO_TCP} sport {port} blackhole\n" for port in ports)
            cluster.command("ip", "-batch", "-", on=a, input=orders)

        rules("add")
        (job.workspace / "go").touch()
        answer = why(job, lambda answer: min(rank.get("waited_ms", 0) for rank in answer["ranks"]) > 700, ask=cluster.belay)
        assert (answer["deadlock"], column(answer, "waits_for")) == (False, [[1], [0]])
        rules("delete")
        job.wait()
        assert job.stderr == ""


def test_a_deadlock_is_found_again_after_a_restart_over_another_library(job):
    job.run("-n", 2, TROUBLED, "ring")
    before = deadlock(job)
    job.checkpoint("--stop")
    job.wait(75)
    after = deadlock(job.restart("--mpi", "mpich"))
    assert findings(after) == findings(before)
    assert column(after, "source") == [place_of("the receive")] * 2

"""How programs start and end MPI, rightly and wrongly."""

import re

import pytest

from harness import belay, program


def run(way, **options):
    return belay("run", "-n", 2, program("lifetime"), way, **options)


@pytest.mark.parametrize(
    "way, output",
    [
        ("hooks", "second: 2 ranks, finalized 0\nfirst: 2 ranks, finalized 0\n"),
        ("sessions", "session of 2\n" * 2),
        ("late-session", "session of 2\n"),
        ("world-handler", "returned\n"),
    ],
)
def test_ends_well(way, output):
    assert run(way).stdout == output


@pytest.mark.parametrize(
    "way, line",
    [
        ("fatal", r"rank 1\b.*MPI_Send.*MPI_ERR_RANK.*77"),
        ("twice", r"rank 1\b.*MPI_Init.*only once"),
        ("early", r"MPI_Comm_rank.*MPI_Init"),
        ("late", r"rank 1\b.*MPI_Comm_rank.*MPI_Finalize"),
    ],
)
def test_a_fatal_error_names_the_call_and_the_cause(way, line):
    done = run(way, status=None)
    assert done.returncode != 0
    assert re.search(f"^belay: .*{line}", done.stderr, re.MULTILINE), done.stderr


def test_abort_gives_the_job_its_status():
    assert "rank 1 called MPI_Abort" in run("abort", status=42).stderr

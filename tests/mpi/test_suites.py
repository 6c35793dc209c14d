"""Runs each GoogleTest program of this folder as a job."""

import re
from pathlib import Path

import pytest

from harness import belay, command, program

SUITES = sorted({program(f"mpi_{source.parent.name}") for source in Path(__file__).parent.glob("*/*.cpp")})
SHAPES = [(1, "auto"), (2, "auto"), (3, "mpich"), (4, "openmpi"), (5, "auto"), (8, "auto")]


@pytest.mark.parametrize("ranks, library", SHAPES)
@pytest.mark.parametrize("suite", SUITES, ids=lambda path: path.name)
def test_suite(suite, ranks, library):
    output = belay("run", "-n", ranks, "--mpi", library, suite).stdout
    assert re.search(r"^[1-9]\d* cases passed$", output, re.MULTILINE), output


def test_the_limit_on_handles():
    assert "[  PASSED  ] 1 test" in command(program("handle_limit")).stdout

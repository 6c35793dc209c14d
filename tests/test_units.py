"""Runs the GoogleTest programs that belay_unit_tests() built."""

import os

import pytest

from harness import BUILD, command

SEEDED = {"RC_PARAMS": "seed=1", **os.environ}


@pytest.mark.parametrize("unit", sorted(BUILD.glob("test-bin/unit_*")), ids=lambda path: path.name)
def test_unit(unit):
    assert "[  PASSED  ] 0 tests" not in command(unit, "--gtest_brief=1", env=SEEDED).stdout

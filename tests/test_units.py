"""Runs the GoogleTest programs that belay_unit_tests() built."""

import pytest

from harness import BUILD, command


@pytest.mark.parametrize("unit", sorted(BUILD.glob("test-bin/unit_*")), ids=lambda path: path.name)
def test_unit(unit):
    assert "[  PASSED  ] 0 tests" not in command(unit, "--gtest_brief=1").stdout

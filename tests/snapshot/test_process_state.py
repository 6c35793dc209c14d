"""Each kind of process state, by the small programs in cases/."""

import re
from pathlib import Path

import pytest

SOURCES = "".join(path.read_text() for path in sorted(Path(__file__).with_name("cases").glob("*.c")))
CASES = [name for name in re.findall(r"^CASE\((\w+)\)", SOURCES, re.M) if name != "rounds_of_changes"]


@pytest.mark.parametrize("case", CASES)
def test_state_survives_two_restores(process, case):
    process.start_case(case)
    process.save("first")
    process.restore("first")
    process.save("second", base="first", mode="in-place")
    process.restore("second")
    assert process.finish() == "passed\n"


@pytest.mark.parametrize("case", CASES)
def test_saving_does_no_harm(process, case):
    process.start_case(case).save()
    assert process.finish() == "passed\n"

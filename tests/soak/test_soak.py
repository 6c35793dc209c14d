"""A short soak with a fixed seed, and the soak's own judgement of output."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from soak.verdict import compare_output


def test_random_programs_under_random_faults():
    words = [sys.executable, Path(__file__).with_name("run.py"), *"--seed 1 --faults 150 --seconds 30 --brief".split()]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^[1-9]\d* faults in \d+ jobs, of which 0 failed$", done.stdout, re.MULTILINE)


def output(steps, digest=0):
    return "".join(f"rank 0 step {step} sum {digest:016x}\n" for step in steps)


def test_only_a_new_launcher_may_repeat_lines():
    compare_output([output("012") + "rank 0 st", "", output("123")], output("0123"))


@pytest.mark.parametrize(
    "launchers",
    [[output("01123")], [output("013")], [output("01"), output("3")], [output("012")], [output("0123", digest=1)]],
    ids=["repeated", "dropped", "skipped by a restart", "cut short", "changed"],
)
def test_wrong_output_is_noticed(launchers):
    with pytest.raises(AssertionError):
        compare_output(launchers, output("0123"))

"""Runs each target of the fuzzer, for `make fuzz`. It needs the tree of the preset asan, so `make test` leaves it out.

With FUZZ_SECONDS, each searches for so long from what its earlier searches found. Without, each makes a fixed number of
mutations of its seeds, the same every time. An input that shows a fault stays in the target's folder; once it is
mended, put it in found/TARGET, which every run tries first.
"""

import os
import shutil
import subprocess

import pytest

from harness import BUILD, PATIENCE, SOURCE, command, program

SECONDS = os.environ.get("FUZZ_SECONDS")

# No input of this length is worth more. The time only ends a hang.
BOUNDS = ["-max_len=4096", "-malloc_limit_mb=32", "-rss_limit_mb=1024", f"-timeout={PATIENCE // 2}"]

# Comparisons of addresses, and the times of inputs, differ between runs.
REPEATABLE = ["-seed=1", "-runs=3000", "-use_cmp=0", "-reload=0"]


@pytest.mark.parametrize("target", command(program("fuzz")).stdout.split())
def test_fuzz(target):
    folder = BUILD / "fuzz" / (target if SECONDS else f"{target}.quick")
    if not SECONDS:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    corpora = ["corpus", *(SOURCE / "tests/fuzz/found").glob(target)]
    effort = [f"-max_total_time={SECONDS}"] if SECONDS else REPEATABLE
    words = [program("fuzz"), *corpora, *BOUNDS, *effort, "-print_funcs=0"]
    with open(folder / "output", "w") as output:
        status = subprocess.call(words, cwd=folder, env={"BELAY_FUZZ": target, "PATH": os.defpath}, stderr=output)
    report = (folder / "output").read_text("latin-1")
    assert status == 0, f"in {folder}:\n{report[-6000:]}"
    assert "\nDone " in report

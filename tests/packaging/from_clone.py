"""The last commit, cloned from a URL and built by Clang with warnings as errors. It takes minutes: `make test-clone`."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import SOURCE, command
from main_job import install, run_main_job


def test_a_clone_builds_with_clang_and_outlives_its_checkout():
    clone = Path("a clone").resolve()
    command("git", "clone", "--quiet", "--depth=1", SOURCE.as_uri(), clone)
    options = ["--preset", "release", "-DBELAY_WERROR=ON", "-DBELAY_TESTS=OFF"]
    command("cmake", *options, cwd=clone, env={**os.environ, "CC": "clang", "CXX": "clang++"})
    subprocess.run(["cmake", "--build", clone / "build"], check=True)
    prefix = install(Path("prefix").resolve(), clone / "build")
    shutil.rmtree(clone)

    assert "clang version" in command("readelf", "--string-dump=.comment", prefix / "lib/libbelay.so.1").stdout
    assert run_main_job(prefix) == ""

"""With --dir, the processes that a rank starts outlive a batch system's SIGTERM, and die of the job's own."""

import os
import signal
import sys
from pathlib import Path

from harness import wait_until

SCRIPT = """
import multiprocessing, os, signal, subprocess, sys, time

def wait_for_go():
    open(f"waiting-{os.getpid()}", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.002)

if sys.argv[1:]:
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    sys.exit(wait_for_go())

from mpi4py import MPI

started = subprocess.Popen(["sleep", "1000"])
started.terminate()
forked = multiprocessing.Process(target=time.sleep, args=[1000])
forked.start()
forked.terminate()
forked.join()
print(started.wait(), forked.exitcode, os.system("timeout 0.01 sleep 1000") >> 8)

started = subprocess.Popen([sys.executable, sys.argv[0], "child"])
forked = multiprocessing.Process(target=wait_for_go)
forked.start()
forked.join()
print(started.wait(), forked.exitcode)
"""


def test_a_ranks_children_obey_sigterm_only_from_inside_the_job(job):
    Path("script.py").write_text(SCRIPT)
    job.run("-n", 1, sys.executable, "script.py")
    wait_until(lambda: len(list(Path().glob("waiting-*"))) == 2, "two children to wait")
    for path in Path().glob("waiting-*"):
        os.kill(int(path.name.removeprefix("waiting-")), signal.SIGTERM)
    Path("go").touch()
    assert job.wait() == "-15 -15 124\n0 0\n"

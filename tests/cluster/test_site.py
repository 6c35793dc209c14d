"""For a real site:  BELAY_TEST_HOSTFILE=$PWD/hosts python3 -m pytest tests/cluster/test_site.py --basetemp SHARED/tmp

The build and the folder SHARED must be on a file system that all the hosts share. BELAY_TEST_MPI may list the values of
--mpi to try, with commas between them.
"""

import os

import pytest

from cluster.halves import TWO_HALVES, open_gate, undisturbed, wait_halfway
from harness import belay

HOSTFILE = os.environ.get("BELAY_TEST_HOSTFILE")
LIBRARIES = os.environ.get("BELAY_TEST_MPI", "auto").split(",")

pytestmark = pytest.mark.skipif(not HOSTFILE, reason="set BELAY_TEST_HOSTFILE to test a site's own hosts")


@pytest.mark.parametrize("library", LIBRARIES)
def test_doctor(library):
    assert belay("doctor", "--hostfile", HOSTFILE, "--mpi", library).stdout.endswith("All is well.\n")


def test_restart_under_each_library(job):
    wait_halfway(job.run("--hostfile", HOSTFILE, "--mpi", LIBRARIES[-1], *TWO_HALVES))
    ranks = len(job.pids())
    for library in LIBRARIES:
        job.checkpoint("--stop")
        job.wait(75)
        job.restart("--mpi", library)
    open_gate()
    assert job.wait() == undisturbed(ranks)

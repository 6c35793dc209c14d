"""Checkpoints and restarts while MPI files are open and in use."""

from harness import TRANSPORTS, program
from mpi_io.journal import finish, interrupt


def test_restarts_in_the_middle_of_use_over_every_transport(job):
    job.run("-n", 3, program("journal"))
    for transport in reversed(TRANSPORTS):
        interrupt(job)
        job.restart("--mpi", transport)
    finish(job)

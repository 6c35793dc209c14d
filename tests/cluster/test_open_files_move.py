"""MPI files stay open when a job restarts on other hosts."""

from harness import program
from mpi_io.journal import finish, interrupt


def test_restart_on_other_hosts_in_the_middle_of_use(cluster, tmp_path):
    job = cluster.job(tmp_path)
    job.run("-n", 3, "--hosts", f"{cluster.head}:3", program("journal"))
    interrupt(job)
    others = cluster.hosts[:2]
    job.restart("--hosts", ",".join(others))
    assert set(job.hosts()) == set(others)
    finish(job)

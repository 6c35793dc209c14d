import pytest

from cluster.hosts import Cluster
from cluster.slurm import Slurm


@pytest.fixture(scope="session")
def shared_cluster():
    with Cluster(5) as started:
        yield started


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    shared_cluster.reset()


@pytest.fixture(scope="session")
def shared_slurm(shared_cluster):
    return Slurm(shared_cluster)


@pytest.fixture
def slurm(shared_slurm, cluster):
    yield shared_slurm
    shared_slurm.reset()

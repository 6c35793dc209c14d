import pytest

from cluster.hosts import Cluster
from harness import Job


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def job(tmp_path):
    started = Job(tmp_path)
    yield started
    started.close()


@pytest.fixture(scope="module")
def shared_cluster(request):
    """As many hosts as the module's HOSTS says."""
    with Cluster(getattr(request.module, "HOSTS", 5)) as started:
        yield started


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    shared_cluster.reset()

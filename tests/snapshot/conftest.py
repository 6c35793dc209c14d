import pytest

from snapshot.saved_process import Process


@pytest.fixture
def process():
    started = Process()
    yield started
    started.close()

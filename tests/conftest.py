import pytest

from harness import Job


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def job(tmp_path):
    started = Job(tmp_path)
    yield started
    started.close()

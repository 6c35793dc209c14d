import shutil
import tempfile
from pathlib import Path

import pytest

from cluster.hosts import USER
from cluster.slurm import Slurm
from harness import BELAY


@pytest.fixture(scope="module")
def shared_slurm(shared_cluster):
    return Slurm(shared_cluster)


@pytest.fixture
def slurm(shared_slurm, cluster):
    yield shared_slurm
    shared_slurm.reset()


@pytest.fixture
def open_workspace(cluster):
    """A folder that every host shares and that USER may use, unlike tmp_path."""
    if cluster.command("test", "-x", BELAY, user=USER, cwd="/", status=None).returncode != 0:
        pytest.skip(f"the user {USER} cannot reach the build")
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, USER)
        yield Path(folder)

import shutil

import pytest

from main_job import install


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installed Belay that has since been moved, to a path with a space."""
    folder = tmp_path_factory.mktemp("installed")
    return shutil.move(install(folder / "first"), folder / "second place")

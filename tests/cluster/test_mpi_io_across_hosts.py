"""MPI-IO where the hosts' views of a file system differ."""

import sys

import pytest

INTERLEAVED_WRITES = """
from mpi4py import MPI
file = MPI.File.Open(MPI.COMM_WORLD, "data", MPI.MODE_CREATE | MPI.MODE_RDWR)
rank = MPI.COMM_WORLD.rank
file.Set_view(rank, MPI.BYTE, MPI.BYTE.Create_vector(100, 1, 2).Commit())
file.Write(b"ab"[rank : rank + 1] * 100)
file.Close()
"""


@pytest.mark.parametrize("doubted", [False, True])
def test_no_rank_sieves_if_one_hosts_locks_are_in_doubt(cluster, tmp_path, doubted):
    (tmp_path / "write.py").write_text(INTERLEAVED_WRITES)
    spoil = "-e inject=fstatfs:error=ENOSYS" if doubted else ""
    script = f"""[ $BELAY_RANK = 0 ] || spoil='{spoil}'
        exec strace -o calls.$BELAY_RANK -P "$PWD/data" $spoil {sys.executable} write.py"""
    (tmp_path / "data").touch()
    cluster.belay("run", "--hosts", ",".join(cluster.hosts[:2]), "sh", "-c", script)
    assert (tmp_path / "data").read_text() == "ab" * 100
    assert (tmp_path / "calls.0").read_text().count("pwrite64(") == (100 if doubted else 1)

"""Windows whose ranks are on several hosts, or come to be."""

from debug.troubles import column, why
from harness import program, wait_until


def checkpointed(cluster, workspace, hosts, flavor):
    job = cluster.job(workspace).run("--hosts", hosts, program("epochs"), "churn", flavor)
    wait_until(lambda: "ready" in job.stdout, "the program to be ready")
    job.checkpoint()
    job.kill()
    (workspace / "go").touch()
    return job


def test_an_allocated_window_across_hosts_restarts_on_any(cluster, tmp_path):
    a, b, c = cluster.hosts[:3]
    job = checkpointed(cluster, tmp_path, f"{a}:2,{b}", "allocate")
    done = job.belay("restart", "--hosts", f"{c},{b},{a}")
    assert done.stdout.endswith("right\n")


def test_ranks_that_share_a_window_move_only_together(cluster, tmp_path):
    a, b, c = cluster.hosts[:3]
    job = checkpointed(cluster, tmp_path, f"{a}:3", "shared")
    done = job.belay("restart", "--hosts", f"{b}:1,{c}:1,{a}:1")
    assert done.stdout.endswith("right\n")
    assert job.hosts() == [b, b, b]


def test_neighbours_find_each_other_when_a_restart_falls_inside_the_split(cluster, tmp_path):
    a, b = cluster.hosts[:2]
    job = cluster.job(tmp_path).run("--hosts", f"{a}:2,{b}:2", program("neighbours"))
    why(job, lambda answer: column(answer, "call") == ["MPI_Comm_split_type"] * 3 + [None], ask=cluster.belay)
    job.checkpoint()
    job.kill()
    (tmp_path / "go").touch()
    assert job.belay("restart", "--hosts", f"{a}:4").stdout == "2\n" * 4

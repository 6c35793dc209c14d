"""Windows whose ranks are on several hosts, or come to be."""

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

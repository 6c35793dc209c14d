"""`belay run` as a launcher: streams, exit statuses, signals, bad input, and what is left afterwards."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BELAY, PATIENCE, TRANSPORTS, Job, alive, belay, command, family, stopped, wait_until
from runtime.jobs import JOB, advance, await_death, finish, finish_solver, messages


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_hello_leaves_nothing_behind(transport, tmp_path):
    done = belay("run", "-n", 3, "--mpi", transport, JOB, "hello", env={**os.environ, "HOME": str(tmp_path)})
    assert sorted(done.stdout.splitlines()) == [f"hello from {rank} of 3" for rank in range(3)]
    assert done.stderr == "" and not list(tmp_path.iterdir())


def test_arguments_stay_text():
    words = ["-n", "--", "[a,b]", "", "$HOME; *", "--help", "a=b", "++"]
    for dashes in ([], ["--"]):
        assert belay("run", "-n", 1, *dashes, "printf", "<%s>", *words).stdout == "".join(f"<{w}>" for w in words)


def test_lines_of_different_ranks_never_mix():
    script = 'yes "$BELAY_RANK-$(printf %099d 0)-$BELAY_RANK" | head -n 20000; echo "error $BELAY_RANK" >&2'
    done = belay("run", "-n", 3, "--tag-output", "sh", "-c", script)
    lines = done.stdout.splitlines()
    assert len(lines) == 60000 and set(lines) == {f"[{r}] {r}-{'0' * 99}-{r}" for r in range(3)}
    assert sorted(done.stderr.splitlines()) == [f"[{r}] error {r}" for r in range(3)]


def test_input_goes_to_rank_0_alone():
    text = "".join(f"line {number}\n" for number in range(100_000))
    assert belay("run", "-n", 3, "cat", input=text).stdout == text


def test_a_prompt_is_shown_before_its_line_ends():
    words = [BELAY, "run", "-n", "1", "sh", "-c", "printf 'name? '; read name; echo $name"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launcher:
        assert launcher.stdout.read(6) == b"name? "
        assert launcher.communicate(b"x\n", PATIENCE)[0] == b"x\n"


def test_a_reader_that_stalls_holds_up_only_the_output(tmp_path):
    with subprocess.Popen([BELAY, "run", "-n", "2", "--dir", "ck", "yes"], stdout=subprocess.PIPE) as launcher:
        launcher.stdout.read(1)
        assert json.loads(belay("status", "--json").stdout)["launcher"]["pid"] == launcher.pid
        assert "MPI_Init" in belay("checkpoint", "--timeout", "0.2s", status=1).stderr
        launcher.stdout.close()
        assert launcher.wait(PATIENCE) == 128 + signal.SIGPIPE


@pytest.mark.parametrize(
    "words, status, cause",
    [
        ([JOB, "hello", 7], 7, None),
        ([JOB, "abort", 9], 9, "MPI_Abort"),
        ([JOB, "exit", 5], 5, "rank 1 .* status 5 without calling MPI_Finalize"),
        (["sh", "-c", f"{JOB} exit 5; true"], 5, "status 5 without calling MPI_Finalize"),
        ([JOB, "exit", 0], 1, "without calling MPI_Finalize"),
        ([JOB, "crash"], 139, "rank 1 .* SIGSEGV"),
        (["sh", "-c", f'[ "$BELAY_RANK" = 0 ] || exec {JOB} hello'], 1, "rank 0 exited without calling MPI_Init"),
        (["sh", "-c", f"{JOB} hello; {JOB} hello"], 1, "a second process of rank"),
    ],
)
def test_exit_status(words, status, cause):
    Path("finish").touch()
    done = belay("run", "-n", 2, *words, status=status)
    assert re.search(cause, done.stderr) if cause else done.stderr == ""


@pytest.mark.parametrize(
    "words, cause",
    [
        (["run", "-n", 2, "no-such-program"], "no-such-program: not found"),
        (["run", "-n", 2, "/etc/passwd"], "Permission denied"),
        (["run", "--mpi", "/no/libmpi.so", JOB, "hello"], "/no/libmpi.so"),
        (["run", "-n", 0, "true"], "not a whole number"),
        (["run", "-n", 10**9, "true"], "not a whole number"),
        (["run", "--every", "soon", "true"], "not a time"),
        (["run", "--every", "0", "true"], "not between"),
        (["run", "--recovery", "some", "true"], "job, node, rank, off"),
        (["run", "--log-limit", "3x", "true"], "not a size"),
        (["run", "--dire", "ck", "true"], "no option --dire"),
        (["run", "--resume", "true"], "need --dir"),
        (["run", "--dir", "/dev/null/ck", "true"], "/dev/null/ck"),
        (["run"], "no program"),
        (["restart", "nowhere"], "no folder nowhere"),
        (["restart", "."], "holds no checkpoint"),
        (["restart"], "no job folder here"),
        (["checkpoint", "nowhere"], "no job in nowhere"),
        (["status", "nowhere"], "no job in nowhere"),
        (["verify", "nowhere"], "holds no checkpoint"),
        (["migrate", "nowhere"], "--mpi"),
        (["begin"], "no command 'begin'"),
    ],
)
def test_bad_input_gets_one_line(words, cause, tmp_path):
    done = belay(*words, status=None)
    assert done.returncode != 0 and messages(done.stderr) == done.stderr.splitlines()
    assert len(messages(done.stderr)) == 1 and cause in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("time", ["90", "1.5m", "1m30s", "1 MIN 30 sec", "1:30", "00:01:30", "0-00:01:30", "90000ms"])
def test_times_as_people_type_them(time):
    assert belay("run", "-n", 1, "--every", time, "echo", "ran").stdout == "ran\n"


def test_a_folder_with_the_users_own_files_is_not_overwritten():
    Path("mine/checkpoints/1").mkdir(parents=True)
    assert "mine/checkpoints is not Belay's" in belay("run", "--dir", "mine", "true", status=1).stderr


def shared_memory_of(pids):
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in pids)
    return {word for word in maps.split() if word.startswith("/dev/shm/")}


@pytest.mark.parametrize("transport", ["auto", "openmpi"])
@pytest.mark.parametrize("victim", ["launcher", "keeper", "daemon", "rank"])
def test_nothing_outlives_a_kill(job, victim, transport):
    job.run("-n", 2, "--mpi", transport, "sh", "-c", f"setsid sleep 1000 & sleep 1000 & {JOB} solver; sleep 1000")
    status = job.status()
    processes, files = family(job.launcher.pid), shared_memory_of(job.pids())
    sockets = [line.split()[-1] for line in Path("/proc/net/unix").read_text().splitlines() if "@belay-job" in line]
    mine = [name for name in sockets if name[1:].encode() in (job.folder / "status").read_bytes()]
    daemon = status["hosts"][0]["pid"]
    victims = {"launcher": processes[0], "keeper": processes[1], "daemon": daemon, "rank": job.pids()[1]}
    os.kill(victims[victim], signal.SIGKILL)
    job.wait({"launcher": -signal.SIGKILL, "rank": 137}.get(victim, 1))
    assert job.status()["state"] == ("killed" if victim == "launcher" else "failed")
    await_death(processes)
    assert mine and not any(name in Path("/proc/net/unix").read_text() for name in mine)
    assert not any(map(os.path.exists, files))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_signals_reach_the_ranks_of_a_job_without_a_folder(job, number):
    n = number.value
    script = f"trap 'echo caught; kill -9 $!; trap - {n}; kill -{n} $$' {n}; sleep 1000 & echo up; wait"
    job.spawn(BELAY, "run", "-n", 1, "sh", "-c", script)
    wait_until(lambda: "up" in job.stdout, "the rank")
    job.launcher.send_signal(number)
    assert job.wait(128 + number) == "up\ncaught\n"


def test_a_suspended_launcher_suspends_its_ranks(job):
    job.run("-n", 2, JOB, "solver").launcher.send_signal(signal.SIGTSTP)
    processes = [job.launcher.pid, *job.pids()]
    wait_until(lambda: all(map(stopped, processes)), "all to stop")
    job.launcher.send_signal(signal.SIGCONT)
    finish_solver(job, 2)


def test_two_jobs_never_meet(job, tmp_path):
    other = Job(tmp_path, "other")
    try:
        for each in (job, other):
            each.run("-n", 2, JOB, "half-line")
        assert "several jobs" in belay("stop", status=1).stderr
        assert "in use" in belay("run", "--dir", job.folder, "--overwrite", "true", status=1).stderr
        doomed = other.pids()
        belay("stop", other.folder)
        assert not any(map(alive, doomed))
        other.wait(143)
        belay("checkpoint")
        assert sorted(finish(job).splitlines()) == ["0 begins and ends", "1 begins and ends"]
    finally:
        other.close()


def test_a_job_gets_a_private_folder_at_its_first_checkpoint(job, tmp_path):
    advance(job.spawn(BELAY, "run", "-n", 2, JOB, "solver"))
    assert json.loads(belay("status", "--json").stdout)["state"] == "running"
    assert not list(tmp_path.glob("belay-*"))
    belay("checkpoint", "--stop")
    job.wait(75)
    (job.folder,) = tmp_path.glob("belay-*")
    assert command("find", job.folder, "-perm", "/077", "-not", "-type", "l").stdout == ""
    finish_solver(job.spawn(BELAY, "restart"), 2)


def test_ranks_are_bound_only_when_there_is_room():
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")

    def counts(ranks, **variables):
        words = ["taskset", "-c", ",".join(map(str, cpus)), BELAY, "run", "-n", ranks]
        words += ["env", "-u", "OMP_NUM_THREADS", "nproc"]
        return command(*words, env={**os.environ, **variables}).stdout.split()

    assert counts(2, OMP_NUM_THREADS="1") == ["1", "1"]
    assert counts(2, OMP_NUM_THREADS="2") == ["2", "2"]
    assert counts(1) == ["2"] and counts(3) == ["2"] * 3

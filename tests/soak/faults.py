"""The faults. Each takes a trial and the status of its running job, and returns the processes that must now die.

A fault is counted only if it hit: the signal reached a live process of the job, the checkpoint was committed, the disk
refused a write. The moment in its name is the one that was seen, not the one that was aimed at.
"""

import contextlib
import os
import subprocess
import time
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1

from harness import alive, children_of, family, parent_of
from soak.machine import name_of, send
from soak.plan import some_library

KILLED, FAILED, STOPPED = 128 + SIGKILL, 1, 75


def rank_pids(status):
    return [rank["pid"] for rank in status["ranks"]]


def live_hosts(status):
    return [host for host in status["hosts"] if not host["lost"]]


def linger(trial, most):
    """Short times are as likely as long ones, by their order of magnitude."""
    time.sleep(most * 0.01 ** trial.chance.random())


def excuse_loss(trial, status, hosts=0):
    """Lets the launcher end if the job cannot recover from losing a rank, or so many hosts."""
    hostless = trial.cluster and hosts >= len(live_hosts(status))
    if trial.plan.recovery == "off" or not status["checkpoints"] or hostless:
        trial.excused |= {KILLED, FAILED}


def but_sweepers(pids):
    """If a backend's sweeper dies with its daemon, nobody is left to remove its files until the host's next job."""
    return [pid for pid in pids if name_of(pid) != "belay-sweep"]


def kill_rank(trial, status):
    excuse_loss(trial, status)
    return "a rank", send([trial.chance.choice(rank_pids(status))], SIGKILL)


def kill_ranks(trial, status):
    excuse_loss(trial, status)
    pids = rank_pids(status)
    hit = send(trial.chance.sample(pids, trial.chance.randint(min(2, len(pids)), len(pids))), SIGKILL)
    return "several ranks" if len(hit) > 1 else "a rank", hit


def kill_daemon(trial, status):
    excuse_loss(trial, status, hosts=1)
    host = trial.chance.choice(live_hosts(status))
    if not host["pid"]:
        return "a daemon", []
    keeper = parent_of(host["pid"])
    everything = list(trial.cluster.processes(host["name"])) if trial.cluster else family(keeper)
    name, pids = trial.chance.choice([("a daemon", [host["pid"]]), ("a keeper", [keeper]), ("a host", everything)])
    hit = send(but_sweepers(pids), SIGKILL) if keeper > 1 and keeper != os.getpid() else []
    return name, hit and [*hit, host["pid"]]


def kill_launcher(trial, _):
    trial.excused |= {-SIGKILL}
    if trial.chance.random() < 0.6:
        return "the launcher", send([trial.launcher.pid], SIGKILL)
    return "every process", send([trial.launcher.pid, *but_sweepers(trial.processes())], SIGKILL)


def kill(trial, status, moment=""):
    blow = trial.chance.choices((kill_rank, kill_ranks, kill_daemon, kill_launcher), (6, 2, 2, 2))[0]
    name, victims = blow(trial, status)
    if victims:
        trial.count(f"kill {name}{moment}")
    return victims


def checkpoint(trial, _):
    assert trial.finish(trial.begin("checkpoint")), "a checkpoint was refused"
    trial.count("checkpoint")


def kill_during(trial, status, started, moment, most):
    linger(trial, most)
    victims = kill(trial, status, moment if started.poll() is None else "")
    trial.finish(started)
    return victims


def kill_during_checkpoint(trial, status):
    def saving():
        return set(trial.folder.glob("checkpoints/*")) - before or started.poll() is not None

    before = set(trial.folder.glob("checkpoints/*"))
    started = trial.begin("checkpoint")
    trial.wait_for(saving, "a checkpoint to begin", pause=0.0003)
    return kill_during(trial, status, started, " during a checkpoint", 0.02)


def kill_writer(trial, status):
    """The clone that writes a rank's image, as the kernel may when memory is short. Only the checkpoint may fail."""
    rank = trial.chance.choice(rank_pids(status))
    started = trial.begin("checkpoint")
    trial.wait_for(lambda: children_of(rank) or started.poll() is not None, "a writer", pause=0.0003)
    if send(children_of(rank), SIGKILL):
        trial.count("kill an image's writer")
    trial.finish(started)


def kill_during_recovery(trial, status):
    victims = kill(trial, status)
    for _ in range(trial.chance.randint(1, 3)):
        linger(trial, 0.1)
        if trial.has_ended():
            trial.launch()
            linger(trial, 0.1)
        status = trial.status()
        if status.get("launcher", {}).get("pid") != trial.launcher.pid or trial.launcher.pid in victims:
            continue
        # Hosts may be dead that the job has yet to miss, and one that is still being reached cannot be replaced.
        if trial.cluster and any(not host["pid"] or not alive(host["pid"]) for host in live_hosts(status)):
            trial.excused |= {FAILED}
        moment = {"running": "", "recovering": " during a recovery", "starting": " during a recovery"}
        if status["state"] in moment:
            victims += kill(trial, status, moment[status["state"]])
    return victims


def begin_migration(trial):
    to_hosts = trial.cluster and trial.chance.random() < 0.5
    words = trial.plan.some_hosts(trial.chance, trial.cluster) if to_hosts else some_library(trial.chance)
    return trial.begin("migrate", *words), "other hosts" if to_hosts else "another library"


def migrate(trial, _):
    started, where = begin_migration(trial)
    assert trial.finish(started), "a migration failed"
    trial.count(f"migrate to {where}")


def kill_during_migration(trial, status):
    if trial.cluster:
        trial.excused |= {FAILED}
    return kill_during(trial, status, begin_migration(trial)[0], " during a migration", 0.3)


def stop(trial, _):
    way = trial.chance.choice(("command", "command", SIGTERM, SIGUSR1, "batch system"))
    trial.note(f"stop by {way}")
    trial.excused |= {STOPPED}
    if way == "command":
        assert trial.finish(trial.begin("checkpoint", "--stop")), "a checkpoint was refused"
    elif way == "batch system" and not trial.cluster:
        send(trial.processes(), SIGTERM)
    else:
        send([trial.launcher.pid], way if way == SIGUSR1 else SIGTERM)
    trial.wait_for(trial.has_ended, "the job to stop")
    trial.count("checkpoint and stop")


def cancel(trial, _):
    trial.excused |= {128 + SIGINT, 128 + SIGTERM}
    if trial.chance.random() < 0.5:
        assert trial.finish(trial.begin("stop")), "the job could not be stopped"
    else:
        send([trial.launcher.pid], SIGINT)
    trial.wait_for(trial.has_ended, "the job to end")
    trial.count("end without a checkpoint")


@contextlib.contextmanager
def frozen(trial, status, length):
    host = trial.chance.choice(live_hosts(status))
    name, pids = trial.chance.choice(
        [
            ("a rank", [trial.chance.choice(rank_pids(status))]),
            ("a daemon", [host["pid"]]),
            ("a host", family(host["pid"])),
            ("the launcher", [trial.launcher.pid]),
            ("every process", trial.processes()),
        ]
    )
    if hit := send(pids, SIGSTOP):
        trial.count(f"{length} freeze of {name}")
    try:
        yield name
    finally:
        send(hit, SIGCONT)


def short_freeze(trial, status):
    with frozen(trial, status, "short"):
        started = trial.chance.random() < 0.5 and trial.begin("checkpoint")
        linger(trial, 0.5)
    assert not started or trial.finish(started), "a checkpoint failed for a short freeze"


def long_freeze(trial, status):
    """Longer than the host timeout, which may cost a cluster a host, and must do no other harm."""
    with frozen(trial, status, "long") as name:
        time.sleep(trial.plan.host_timeout * trial.chance.uniform(1, 1.6))
    if trial.cluster and name in ("a daemon", "a host"):
        excuse_loss(trial, status, hosts=1)
        time.sleep(trial.plan.host_timeout / 2)


def suspend(trial, _):
    if send([trial.launcher.pid], SIGTSTP):
        os.waitid(os.P_PID, trial.launcher.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        linger(trial, 0.3)
        send([trial.launcher.pid], SIGCONT)
        trial.count("suspend")


def pull_cable(trial, status):
    excuse_loss(trial, status, hosts=1)
    host = trial.chance.choice(live_hosts(status))
    with trial.cluster.cut_off(host["name"]):
        trial.count("pull a host's cable")
        trial.wait_for(lambda: not alive(host["pid"]), "the host to give up", pause=0.1)


def full_disk(trial, status):
    victims = []
    with trial.machine.full_disk(room=int(4_000_000 ** trial.chance.random())):
        started = trial.begin("checkpoint", "--timeout", "1s")
        if not trial.finish(started):
            trial.count("full disk")
            if trial.chance.random() < 0.3:
                trial.excused |= {FAILED}
                victims = kill(trial, status, " on a full disk")
                linger(trial, 0.3)
    return victims


def busy_cpu(trial, status):
    spin = ["timeout", "0.3", "sh", "-c", "while :; do :; done"]
    spinners = [subprocess.Popen(spin) for _ in range(2 * len(os.sched_getaffinity(0)))]
    trial.count("busy CPU")
    victims = trial.chance.choice((checkpoint, migrate, short_freeze, kill))(trial, status)
    for spinner in spinners:
        spinner.wait()
    return victims


def end(trial, status):
    """Lets the job end, and may strike it as it does."""
    trial.await_step(trial.leash.stat().st_size - 1)
    trial.release()
    if trial.chance.random() < 0.5:
        linger(trial, 0.1)
        trial.struck_at_the_end = bool(kill(trial, status, " as the job ends"))


def choose(trial, brief):
    """With `brief`, none that has to wait for a timeout."""
    weights = {
        checkpoint: 20,
        kill: 20,
        kill_during_checkpoint: 12,
        kill_during_recovery: 10,
        kill_writer: 3,
        migrate: 6,
        kill_during_migration: 3,
        stop: 6,
        cancel: 1,
        short_freeze: 8,
        suspend: 1,
        busy_cpu: 2,
        full_disk: 10 * (trial.plan.on_small_disk and trial.machine.own_mounts),
        long_freeze: (not brief) * (2 if trial.cluster else 0.7),
        pull_cable: 1.5 * bool(trial.cluster and not brief),
    }
    return trial.chance.choices(list(weights), list(weights.values()))[0]

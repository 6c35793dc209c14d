"""A real Slurm on a test cluster: munged and slurmctld on the head, and slurmd on every other host."""

import os

from cluster.hosts import require
from harness import command, wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost={head}
SlurmUser=root
AuthInfo=socket=/run/cluster/munge.socket,cred_expire=5
StateSaveLocation=/run/slurmctld
SlurmdSpoolDir=/run/slurmd
SlurmctldLogFile=/run/cluster/slurmctld.log
SlurmdLogFile=/run/cluster/slurmd.%n.log
TmpFS=/run/home
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={nodes} CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""


class Slurm:
    """Starts the services, which end with the cluster. Commands need `environment`."""

    def __init__(self, cluster):
        require("munged", "slurmctld", "slurmd", "sbatch")
        self.cluster = cluster
        self.environment = {**os.environ, "SLURM_CONF": "/run/cluster/slurm.conf"}
        (cluster.folder / "slurm.conf").write_text(
            CONFIGURATION.format(head=cluster.head, nodes=",".join(cluster.hosts))
        )
        # No plug-in here uses control groups. Version 2 would ask systemd for one all the same.
        (cluster.folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        command("/usr/sbin/mungekey", "--keyfile", cluster.folder / "munge.key")
        files = [f"--{kind}-file=/run/cluster/munge.{kind}" for kind in ("key", "log", "pid", "seed")]
        self._start(cluster.head, "munged", "--force", "--socket=/run/cluster/munge.socket", *files)
        self._start(cluster.head, "slurmctld", "-c", "-f", "/run/cluster/slurm.conf")
        wait_until(lambda: "UP" in self.command("scontrol", "ping", status=None).stdout, "slurmctld")
        for host in cluster.hosts:
            self._start(host, "slurmd", "-f", "/run/cluster/slurm.conf")
        self.wait_idle()

    def _start(self, host, service, *words):
        self.command(f"/usr/sbin/{service}", *words, on=host, cwd="/")

    def command(self, *words, **options):
        return self.cluster.command(*words, env=self.environment, **options)

    def submit(self, *words, **options):
        """Runs sbatch and returns the job's id."""
        return self.command("sbatch", "--parsable", *words, **options).stdout.strip()

    def show(self, job):
        """What scontrol says of a job, such as its JobState, ExitCode and Restarts."""
        words = self.command("scontrol", "--oneliner", "show", "job", job).stdout.split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def logs(self):
        return "".join(log.read_text()[-2000:] for log in self.cluster.folder.glob("slurm*.log"))

    def wait_idle(self):
        def idle():
            return self.command("sinfo", "--noheader", "--format=%T", cwd="/").stdout.split() == ["idle"]

        wait_until(idle, "all of Slurm's nodes to be idle")

    def reset(self):
        self.command("scancel", "--partition=all", cwd="/")
        self.wait_idle()

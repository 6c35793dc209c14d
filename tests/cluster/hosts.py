"""A cluster on this machine: network namespaces as hosts, each with its own name, /dev/shm and a real sshd.

    with Cluster(3) as cluster:
        a, b, c = cluster.hosts
        job = cluster.job(tmp_path).run("-n", 4, "--hosts", f"{a}:2,{b}:2", program("solver"))

Plain `ssh HOST` works between all hosts, for root and for USER. Files are shared, except /run and /dev/shm, and so are
process ids. Commands start on `cluster.head`, which is not in `cluster.hosts`. The cluster has no link to the machine's
own network, so whatever talks to a job must run inside it: use `cluster.belay`, `cluster.command` and `cluster.job`.
"""

import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BELAY, PATIENCE, Job, command, wait_until

USER = "nobody"

SSHD_CONFIG = """
HostKey /run/cluster/key.root
AuthorizedKeysFile /run/cluster/key.root.pub
PidFile /run/sshd.pid
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
MaxStartups 200
"""

SSH_CONFIG = """
IdentityFile /run/cluster/key.%u
GlobalKnownHostsFile /run/cluster/known_hosts
UserKnownHostsFile /dev/null
KexAlgorithms curve25519-sha256
"""


def require(*programs):
    if os.geteuid() != 0:
        pytest.skip("network namespaces as hosts need root")
    for name in programs:
        if not shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin"):
            pytest.skip(f"{name} is not installed")


class Cluster:
    def __init__(self, count):
        require("unshare", "nsenter", "ip", "ssh", "sshd")
        if subprocess.run(["unshare", "--net", "--mount", "true"], stderr=subprocess.DEVNULL).returncode != 0:
            pytest.skip("this machine does not let root make namespaces")
        prefix = "t" + secrets.token_hex(2)
        self.head = f"{prefix}-head"
        self.hosts = [f"{prefix}-{number}" for number in range(1, count + 1)]
        self.unplugged = f"{prefix}-unplugged"  # has an address on the cluster's network, where nobody answers
        names = [self.head, *self.hosts, self.unplugged]
        self.addresses = {name: f"10.77.{index // 250}.{index % 250 + 1}" for index, name in enumerate(names)}
        self._holders = {}
        self._jobs = []

    def __enter__(self):
        # Seen as /run/cluster inside; outside, its parent keeps other users from the keys.
        self.folder = Path(tempfile.mkdtemp(prefix="belay-cluster-")) / "cluster"
        try:
            self._write_configuration()
            self._boot([self.head])
            self._boot(self.hosts)
            plugs = "".join(f"link set {self._port(host)} master eth0 up\n" for host in self.hosts)
            self.command("ip", "-batch", "-", input=plugs)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for holder in self._holders.values():
            holder.stdin.close()
        for holder in self._holders.values():
            holder.wait(PATIENCE)
            holder.stdout.close()
        self.close_jobs()

    def _write_configuration(self):
        self.folder.mkdir()
        self.folder.chmod(0o755)
        key = self.folder / "key.root"
        command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        shutil.chown(shutil.copy(key, self.folder / f"key.{USER}"), USER)
        accounts = [line.split(":") for line in Path("/etc/passwd").read_text().splitlines()]
        files = {
            "known_hosts": "* " + (self.folder / "key.root.pub").read_text(),
            "sshd_config": SSHD_CONFIG,
            "ssh_config": SSH_CONFIG,
            "hosts": "127.0.0.1 localhost\n" + "".join(f"{at} {name}\n" for name, at in self.addresses.items()),
            # No account is locked, and none runs this machine's start-up files.
            "passwd": "".join(":".join([a[0], "x", *a[2:5], "/run/home", "/bin/sh"]) + "\n" for a in accounts),
            "shadow": f"root:*:::::::\n{USER}:*:::::::\n",
        }
        binds = {
            "ssh_config": "/etc/ssh/ssh_config",
            **{name: f"/etc/{name}" for name in ("hosts", "passwd", "shadow")},
        }
        files["fstab"] = (
            "host-sys /sys sysfs defaults\n"
            "host-shm /dev/shm tmpfs mode=1777\n"
            "host-run /run tmpfs mode=755\n"
            "host-sshd /run/sshd tmpfs mode=755,X-mount.mkdir\n"
            "host-home /run/home tmpfs mode=1777,X-mount.mkdir\n"
            f"{self.folder} /run/cluster none bind,X-mount.mkdir\n"
        ) + "".join(f"{self.folder / name} {target} none bind\n" for name, target in binds.items())
        for name, text in files.items():
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o644)

    def _port(self, host):
        return f"port{self.hosts.index(host)}"

    def _boot(self, hosts):
        for host in hosts:
            words = [Path(__file__).with_name("host.sh"), host, self.addresses[host], self.folder]
            if host != self.head:
                words += [str(self._holders[self.head].pid), self._port(host)]
            self._holders[host] = subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/", start_new_session=True
            )
        for host in hosts:
            assert self._holders[host].stdout.readline() == b"up\n", f"{host} did not come up"

    def on(self, host=None, cwd=None, user=None):
        """The words that make the command after them run on a host, by default the head, in the same process."""
        words = ["nsenter", "--target", self._holders[host or self.head].pid, "--net", "--uts", "--ipc", "--mount"]
        if user:
            words += ["setpriv", "--reuid", user, "--regid", "nogroup", "--clear-groups"]
        return [str(word) for word in (*words, "env", "--chdir", cwd or os.getcwd(), "HOME=/run/home")]

    def command(self, *words, on=None, cwd=None, user=None, **options):
        return command(*self.on(on, cwd, user), *words, **options)

    def belay(self, *words, **options):
        return self.command(BELAY, *words, **options)

    def job(self, workspace, name="ck", user=None):
        self._jobs.append(ClusterJob(self, workspace, name, user))
        return self._jobs[-1]

    def close_jobs(self):
        while self._jobs:
            self._jobs.pop().close()

    def processes(self, *hosts):
        """The command line of every process on those hosts, or on all, but for the cluster's own services. By id."""
        holders = [self._holders[host].pid for host in hosts or self._holders]
        spaces = {os.readlink(f"/proc/{pid}/ns/net") for pid in holders}
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if int(entry.name) not in holders and os.readlink(entry / "ns/net") in spaces:
                    line = (entry / "cmdline").read_text(errors="replace").replace("\0", " ").strip()
                    if "/run/cluster/" not in line and not line.startswith("slurmctld:"):
                        found[int(entry.name)] = line
        return found

    def assert_idle(self):
        """Waits until nothing of any job is left on any host: no process and no shared memory."""
        try:
            wait_until(lambda: not self.processes(), "the job's processes to end")
        except AssertionError as error:
            raise AssertionError(f"left behind: {self.processes()}") from error
        litter = {host: os.listdir(f"/proc/{holder.pid}/root/dev/shm") for host, holder in self._holders.items()}
        assert not any(litter.values()), f"left in /dev/shm: {litter}"

    def crash(self, *hosts):
        """A reboot of those hosts, or of all: kills every process and empties /dev/shm. They stay reachable."""
        while pids := self.processes(*hosts):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        for host in hosts or self._holders:
            for file in Path(f"/proc/{self._holders[host].pid}/root/dev/shm").iterdir():
                shutil.rmtree(file) if file.is_dir() else file.unlink()

    def reset(self):
        """Clears away whatever a test left, so that the next can use the cluster."""
        self.crash()
        self.close_jobs()

    @contextlib.contextmanager
    def cut_off(self, host):
        """Pulls a host's cable: its packets vanish, and no connection is told."""
        self.command("ip", "link", "set", self._port(host), "nomaster", cwd="/")
        try:
            yield
        finally:
            self.command("ip", "link", "set", self._port(host), "master", "eth0", cwd="/")
            for name in self._holders:
                self.command("ip", "neighbour", "flush", "all", on=name, cwd="/")

    @contextlib.contextmanager
    def small_sockets(self, host):
        """The TCP connections that a host makes or accepts meanwhile hold only a page of unread data."""
        setting = "/proc/sys/net/ipv4/tcp_rmem"
        usual = self.command("cat", setting, on=host, cwd="/").stdout
        self.command("tee", setting, input="4096 4096 4096", on=host, cwd="/")
        try:
            yield
        finally:
            self.command("tee", setting, input=usual, on=host, cwd="/")

    @contextlib.contextmanager
    def replaced(self, host, path, by=None):
        """Makes one host see the file or folder `by` at `path`, or an empty folder."""
        self.command("mount", *(["--bind", by] if by else ["-t", "tmpfs", "empty"]), path, on=host, cwd="/")
        try:
            yield
        finally:
            self.command("umount", "--lazy", path, on=host, cwd="/")


class ClusterJob(Job):
    """A job whose launcher and commands run on the cluster's head, or on the host given as `on`."""

    def __init__(self, cluster, workspace, name, user):
        super().__init__(workspace, name)
        self.cluster = cluster
        self.user = user

    def spawn(self, *words, on=None, cwd=None, **options):
        return super().spawn(*self.cluster.on(on, cwd or self.workspace, self.user), *words, **options)

    def belay(self, verb, *words, **options):
        return self.cluster.belay(verb, self.folder, *words, cwd="/", user=self.user, **options)

    def status(self):
        return json.loads(self.belay("status", "--json", status=None).stdout or "{}")

    def checkpoint(self, *words, **options):
        return self.belay("checkpoint", *words, **options)

    def hosts(self):
        return [rank["host"] for rank in self.status()["ranks"]]

"""What the soak needs of this machine: disks that it may fill, a /dev/shm of its own, and track of its processes."""

import contextlib
import ctypes
import os
import shutil
import tempfile
from pathlib import Path

from harness import alive, children_of, family, parent_of

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_REMOUNT, MS_REC, MS_PRIVATE, MNT_DETACH = 0x20, 0x4000, 0x40000, 2
PR_SET_CHILD_SUBREAPER = 36
DISK_BYTES = 2 << 30

libc = ctypes.CDLL(None, use_errno=True)


def mount(target, flags=0, options=""):
    return libc.mount(b"soak", bytes(target), b"tmpfs", ctypes.c_ulong(flags), options.encode()) == 0


def take_own_mounts():
    """For an ordinary user that takes a user namespace, whose rights end at exec. False if there is no way."""
    user, group = os.geteuid(), os.getegid()
    try:
        if libc.unshare(CLONE_NEWNS | (CLONE_NEWUSER if user else 0)) != 0:
            return False
        if user:
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    except PermissionError:
        return False
    return mount(Path("/"), MS_REC | MS_PRIVATE)


class Machine:
    """`disk` always has room; `small_disk` can be filled, if `own_mounts`."""

    def __enter__(self):
        # Orphans become ours, so every process of a job stays a descendant, and no other process is one.
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self.root = Path(tempfile.mkdtemp(prefix="belay-soak-"))
        self.disk, self.small_disk, self.temporary = (self.root / name for name in ("disk", "small", "tmp"))
        self.own_mounts = take_own_mounts() and mount(self.root) and mount(Path("/dev/shm"))
        for folder in (self.disk, self.small_disk, self.temporary):
            folder.mkdir()
        assert not self.own_mounts or mount(self.small_disk, 0, f"size={DISK_BYTES}")
        return self

    def __exit__(self, *_):
        if self.own_mounts:
            libc.umount2(bytes(self.root), MNT_DETACH)
        shutil.rmtree(self.root)

    @contextlib.contextmanager
    def full_disk(self, room):
        # A size below what is in use is refused, and that may grow meanwhile.
        while not mount(self.small_disk, MS_REMOUNT, f"size={shutil.disk_usage(self.small_disk).used + room + 1}"):
            pass
        try:
            yield
        finally:
            assert mount(self.small_disk, MS_REMOUNT, f"size={DISK_BYTES}")

    def litter(self):
        return [*self.temporary.iterdir(), *(Path("/dev/shm").iterdir() if self.own_mounts else ())]

    def clear(self):
        for path in (*self.litter(), *self.disk.iterdir(), *self.small_disk.iterdir()):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def name_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().strip()


def is_ours(pid):
    while pid > 1 and pid != os.getpid():
        pid = parent_of(pid)
    return pid == os.getpid()


def send(pids, number):
    """Signals those that are alive and descend from this process, and returns them."""
    hit = []
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            if pid and alive(pid) and is_ours(pid):
                os.kill(pid, number)
                hit.append(pid)
    return hit


def local_processes():
    """The live descendants, but for those on a cluster's hosts."""
    found = []
    for pid in family(os.getpid())[1:]:
        with contextlib.suppress(OSError):
            if alive(pid) and os.readlink(f"/proc/{pid}/ns/net") == os.readlink("/proc/self/ns/net"):
                found.append(pid)
    return found


def reap_orphans():
    for pid in children_of(os.getpid()):
        with contextlib.suppress(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)

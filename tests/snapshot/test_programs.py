"""Language runtimes, restores in other surroundings, and what is refused."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import command, program
from snapshot.saved_process import REFUSED


def test_threads_and_openmp_through_many_restores_with_images_that_do_not_grow(process):
    process.start(shutil.copy(program("snapshot_busy"), process.folder), OMP_WAIT_POLICY="passive")
    mappings, sizes = [], []
    for cycle in range(50):
        sizes.append(process.save(f"{cycle}", mode=["stop", "clone", "in-place"][cycle % 3]))
        process.restore(f"{cycle}")
        mappings.append(len(Path(f"/proc/{process.child.pid}/maps").read_text().splitlines()))
    assert min(sizes[-10:]) < 1.1 * max(sizes[:10]) and min(mappings[-10:]) <= max(mappings[:10])
    assert process.finish() == "passed\n"


def test_python_with_numpy_and_asyncio(process):
    process.start_python("""
        import asyncio, numpy
        async def main():
            matrix = numpy.arange(90000.0).reshape(300, 300)
            before = matrix @ matrix
            await asyncio.to_thread(wait)
            await asyncio.sleep(0.01)
            print((matrix @ matrix == before).all())
        asyncio.run(main())
    """)
    for name in "first", "second":
        process.save(name)
        process.restore(name)
    assert process.finish() == "True\n"


@pytest.mark.parametrize("gone", ["before the checkpoint", "after it"])
def test_a_new_library_with_an_old_ones_inode_is_loaded_and_a_loaded_one_is_not_again(process, gone):
    def compile_library(name, value):
        command("cc", "-shared", "-xc", "-", "-o", process.folder / name, input=f"int value() {{ return {value}; }}")

    for value, name in enumerate(("old.so", "next.so", "kept.so")):
        compile_library(name, value)
    old, new = process.folder / "old.so", process.folder / "new.so"
    os.link(old, new)
    (process.folder / "alias.so").symlink_to("kept.so")
    process.start_python("""
        from ctypes import CDLL
        old, kept = CDLL("./old.so"), CDLL("./kept.so")
        wait()
        print(old.value(), CDLL("./new.so").value(), CDLL("./alias.so")._handle == kept._handle)
    """)
    if gone == "before the checkpoint":
        old.unlink()
    process.save()
    process.kill()
    old.unlink(missing_ok=True)
    new.write_bytes((process.folder / "next.so").read_bytes())
    process.restore()
    assert process.finish() == "0 1 True\n"


def test_open_files_keep_their_numbers_and_no_other_file_shows_them(process):
    process.start_python("""
        import ctypes, sqlite3, struct, tempfile
        libc = ctypes.CDLL(None)
        def inode_by(name, *arguments):
            status = ctypes.create_string_buffer(256)
            assert getattr(libc, name)(*arguments, status) == 0
            return struct.unpack_from("Q", status, 32 if name == "statx" else 8)[0]
        scratch, log, database = tempfile.TemporaryFile(dir="."), open("log", "w"), sqlite3.connect("data")
        database.execute("create table t (n)")
        before = [os.fstat(file.fileno()) for file in (scratch, log)]
        wait()
        assert all(map(os.path.samestat, before, [os.fstat(scratch.fileno()), os.stat("log")]))
        calls = [("stat", b"log"), ("lstat64", b"log"), ("__xstat64", 1, b"log"), ("__fxstat", 1, log.fileno()),
                 ("statx", -100, b"log", 0, 0x7ff)]
        assert {inode_by(*call) for call in calls} == {before[1].st_ino}
        others = [os.stat(name) for name in ("log", "log.first", "log.second")]
        assert len({(other.st_dev, other.st_ino) for other in others}) == 3
        database.execute("insert into t values (1)")  # SQLite refuses if its file seems to have moved
        database.commit()
    """)
    for life in "first", "second":
        process.save(life)
        process.kill()
        for name in "log", "data":
            (process.folder / name).rename(process.folder / f"{name}.{life}")
            command("cp", "-a", process.folder / f"{name}.{life}", process.folder / name)
        process.restore(life)
    assert process.finish() == ""


def test_fortran_units(process):
    command("gfortran", Path(__file__).with_name("scratch_unit.f90"), "-o", process.folder / "fortran")
    process.start("./fortran").save()
    process.restore()
    assert process.finish() == "passed\n"
    assert (process.folder / "result").read_text() == "before\nafter\n"


def test_many_pauses_interrupt_no_wait(process):
    process.start_case("waits_are_not_interrupted")
    assert process.ask("pause 300") == "paused"
    assert process.finish() == "passed\n"


def test_missing_file_is_refused(process):
    process.start_case("growing_log").save()
    (process.folder / "log").unlink()
    line = process.failed_restore(REFUSED)
    assert "cannot open" in line and str(process.folder / "log") in line


def test_moved_folder(process):
    process.start_python("""
        os.mkdir("old")
        log = open("old/log", "w", buffering=1)
        print("before", file=log)
        wait()
        print("after", file=log)
    """).save()
    (process.folder / "old").rename(process.folder / "new")
    process.restore("image", "--moved", process.folder / "old", process.folder / "new")
    process.finish()
    assert (process.folder / "new/log").read_text() == "before\nafter\n"


@pytest.mark.parametrize("case", ["clocks_go_on", "waits_are_not_interrupted", "timers"])
@pytest.mark.parametrize("shifted", ["first", "second"])
def test_host_with_another_uptime(process, case, shifted):
    later = ["unshare", "--time", "--monotonic", "100000", "--boottime", "200000"]
    if subprocess.run([*later, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs root and time namespaces")
    process.user = {}
    process.start_case(case, wrapper=later if shifted == "first" else ()).save()
    process.restore(wrapper=later if shifted == "second" else ())
    assert process.finish() == "passed\n"


def test_cpu_without_a_feature_is_refused(process):
    process.start_case("held_locks").save()
    assert "CPU lacks SSE4_2" in process.failed_restore(REFUSED, GLIBC_TUNABLES="glibc.cpu.hwcaps=-SSE4_2")


@pytest.mark.parametrize(
    "holding, letting_go, named",
    [
        ("import socket; it = socket.socket()", "it.close()", "a socket"),
        ("import subprocess; it = subprocess.Popen(['sleep', '100'])", "it.kill(); it.wait()", "a child process"),
        ("os.mkfifo('fifo'); it = os.open('fifo', os.O_RDWR)", "os.close(it)", "fifo"),
        (
            "import ctypes; c = ctypes.CDLL(None); name = b'/belay-%d' % os.getpid()\n"
            "it = c.mq_open(name, os.O_RDWR | os.O_CREAT, 0o600, None)",
            "os.close(it); c.mq_unlink(name)",
            "/belay-",
        ),
        ("it = open('draft', 'w'); os.link('draft', 'final'); os.unlink('draft')", "it.close()", "under another name"),
        (
            "it = os.open('.', os.O_TMPFILE | os.O_WRONLY); os.mkdir('sub')\n"
            "os.link(f'{it}', 'sub/final', src_dir_fd=os.open('/proc/self/fd', 0))",
            "os.closerange(3, 9)",
            "under another name",
        ),
        ("it, other = os.openpty()", "os.close(it); os.close(other)", os.path.realpath("/dev/ptmx")),
    ],
    ids=["socket", "child", "fifo", "message queue", "linked", "linked O_TMPFILE", "terminal"],
)
def test_refusal_names_the_cause_and_does_no_harm(process, holding, letting_go, named):
    process.start_python(f"{holding}\nwait()\nos.unlink('go')\n{letting_go}\nwait()\nprint('passed')")
    answer = process.ask("save image - clone")
    assert answer.startswith("refused") and named in answer
    process.next_round()
    process.save()
    process.restore()
    assert process.finish() == "passed\n"


@pytest.mark.parametrize("case", ["heap_and_stack_grow", "threads_come_and_go"])
@pytest.mark.parametrize(
    "wrapper",
    [[program("snapshot_without_prctl")], ["setarch", "-R"], ["prlimit", "--as=1000000000", "--stack=unlimited"]],
    ids=["plain kernel", "fixed addresses", "limits"],
)
def test_other_kernels_and_limits(process, case, wrapper):
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode != 0:
        pytest.skip(f"{wrapper[0]} is not allowed here")
    process.user = {}
    process.touch("walled")
    process.start_case(case, wrapper=wrapper)
    for name in "first", "second":
        process.save(name)
        process.restore(name, wrapper=wrapper)
    assert process.finish() == "passed\n"


def test_a_child_that_gets_an_old_id_can_be_signalled(process):
    """As in a container, where each run counts its ids from 1."""
    contained = ["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c"]
    if subprocess.run([*contained, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs root, for process ids of its own")
    process.user = {}
    script = """
        import signal
        wait()
        last = os.getpid() + 2
        while (child := os.fork() or signal.pause()) <= last:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        print("passed")
    """
    process.start_python(script, wrapper=[*contained, 'for i in $(seq 20); do /bin/true; done; "$@"; exit', "sh"]).save()
    process.restore(wrapper=[*contained, '"$@"; exit', "sh"])
    assert process.finish() == "passed\n"


def test_a_users_file_under_usr_stays_shared(process):
    """Some sites keep their users' work there."""
    mounted = ["unshare", "--mount", "sh", "-c", 'mount --bind . /usr/src && exec "$@"', "sh"]
    if subprocess.run([*mounted, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs root, to mount")
    process.user = {}
    script = """
        import mmap
        file = open("/usr/src/data", "w+b", buffering=0)
        file.write(b"old")
        view = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        wait()
        os.pwrite(file.fileno(), b"new", 0)
        print(view[:])
    """
    process.start_python(script, wrapper=mounted).save()
    process.restore(wrapper=mounted)
    assert process.finish() == "b'new'\n"


def test_connection_to_the_name_service_comes_back_closed(process):
    (process.folder / "pipes").mkdir()
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(str(process.folder / "pipes/nss"))
        service.listen()
        (process.folder / "pipes/nss").chmod(0o666)
        (process.folder / "pipes").chmod(0o755)
        process.start_python("""
            import socket
            connection = socket.socket(socket.AF_UNIX)
            connection.connect("pipes/nss")
            wait()
            print(connection.recv(1))
        """).save()
    process.restore()
    assert process.finish() == "b''\n"

"""What images cost, and what happens when they, the disk or the programs they map go wrong."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import alive, children_of, wait_until
from snapshot.saved_process import DAMAGED

MEMORY = 48 << 20  # of the case rounds_of_changes
FAULT_POINTS = ["image.begin", "image.pages", "image.object", "image.index", "image.sync"]


def disk_use(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def finish_rounds(process):
    process.touch("last")
    assert process.finish() == "passed\n"


@pytest.mark.parametrize("mode", ["clone", "in-place"])
def test_later_images_hold_changed_pages_and_outlive_their_bases(process, mode):
    first = process.start_case("rounds_of_changes").save("0", mode=mode)
    assert first > MEMORY
    for number in 1, 2, 3:
        process.next_round()
        assert process.save(f"{number}", base=f"{number - 1}", mode=mode) < 0.07 * first
        shutil.rmtree(process.folder / f"{number - 1}")
        process.restore(f"{number}")
    finish_rounds(process)


def test_dead_pages_are_let_go(process):
    process.start_case("rounds_of_changes").save("0")
    for number in range(1, 15):
        if number == 14:
            process.touch("all")
        process.next_round()
        process.save(f"{number}", base=f"{number - 1}")
        shutil.rmtree(process.folder / f"{number - 1}")
        assert disk_use(process.folder / f"{number}") < 2.1 * MEMORY
    assert disk_use(process.folder / "14") < 1.1 * MEMORY
    process.restore("14")
    finish_rounds(process)


def flip_bit(path):
    with open(path, "r+b") as file:
        file.seek(path.stat().st_size // 2)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 4]))


def test_damaged_base_is_not_built_upon(process):
    process.start_case("rounds_of_changes").save("first")
    pack = process.folder / "first/pages.0"
    wait_until(lambda: time.time() > pack.stat().st_mtime + 0.05, "the clock that stamps files to tick")
    flip_bit(pack)
    process.save("second", base="first")
    process.restore("second")
    finish_rounds(process)


@pytest.mark.parametrize("name", ["index", "pages.0"])
@pytest.mark.parametrize("harm", [flip_bit, os.unlink, lambda path: os.truncate(path, 100)])
def test_damage_is_found(process, name, harm):
    process.start_case("held_locks").save()
    harm(process.folder / "image" / name)
    assert str(process.folder / "image" / name) in process.failed_restore(DAMAGED)


def test_restore_after_the_programs_were_replaced(process):
    process.start_case("heap_and_stack_grow").save("first")
    process.kill()
    shutil.copy("/bin/false", process.folder / "snapshot_cases")
    (process.folder / "libsnapshot_driver.so").unlink()
    objects = sorted(os.listdir(process.folder / "objects"))
    process.restore("first")
    process.save("second")
    assert sorted(os.listdir(process.folder / "objects")) == objects
    process.restore("second")
    assert process.finish() == "passed\n"

    copy = next((process.folder / "objects").glob("snapshot_cases-*"))
    flip_bit(copy)
    assert str(copy) in process.failed_restore(DAMAGED, "second")


def test_program_removed_before_the_first_checkpoint(process):
    process.start_case("heap_and_stack_grow")
    (process.folder / "snapshot_cases").unlink()
    process.save()
    process.restore()
    assert process.finish() == "passed\n"


@pytest.mark.parametrize("point", FAULT_POINTS)
@pytest.mark.parametrize("mode", ["clone", "in-place"])
@pytest.mark.parametrize("action, complaint", [("full", "No space left"), ("kill", "killed by signal 9")])
def test_failed_writer_leaves_the_process_running(process, point, mode, action, complaint):
    process.start_case("held_locks")
    process.touch(point, action)
    assert complaint in process.ask(f"save failed - {mode}")
    process.save()
    process.restore()
    assert process.finish() == "passed\n"


def test_file_size_limit_fails_the_checkpoint_alone(process):
    process.start_python("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)); wait()")
    assert "File too large" in process.ask("save image - clone")
    process.finish()


def stop_writer(process):
    """Starts a checkpoint that gets no further than its first block."""
    process.touch("image.pages", "stop")
    os.symlink("save image - clone", process.folder / "request")
    wait_until(lambda: not (process.folder / "image.pages").exists(), "the writer")


def writer_of(process):
    (writer,) = children_of(process.child.pid)
    return writer


def test_writer_dies_with_the_process(process):
    stop_writer(process.start_case("held_locks"))
    writer = writer_of(process)
    process.kill()
    wait_until(lambda: not alive(writer), "the writer to die")


def test_checkpoints_leak_nothing(process):
    process.start_case("shared_memory")
    own = Path(f"/proc/{process.child.pid}")
    footprints = set()
    for number in range(100):
        process.save()
        shutil.rmtree(process.folder / "image")
        if number >= 5:
            footprints.add((len(os.listdir(own / "fd")), (own / "statm").read_text().split()[0]))
    assert len(footprints) == 1


def in_control_group(process, limit, used):
    """A wrapper under which the process sees made-up control groups, of both versions, that hold it alone."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs root, to mount")
    groups = process.folder / "groups"
    (groups / "memory").mkdir(parents=True)
    for name in "memory.max", "memory/memory.limit_in_bytes":
        (groups / name).write_text(f"{limit}\n")
    for name in "memory.current", "memory/memory.usage_in_bytes":
        (groups / name).write_text(f"{used}\n")
    return ["unshare", "--mount", "sh", "-c", 'mount --bind groups /sys/fs/cgroup && exec "$@"', "sh"]


@pytest.mark.parametrize("name", ["kept", "removed"])
def test_a_mapped_or_removed_file_need_not_fit_in_memory(process, name):
    short_of_memory = [*in_control_group(process, MEMORY, 0), "prlimit", f"--data={MEMORY}"]
    process.user = {}
    process.start_python(f"""
        import mmap
        with open("{name}", "w+b") as file:
            file.truncate({2 * MEMORY})
            data = mmap.mmap(file.fileno(), 0)
        places = [start + at for start in range(0, len(data), 20 << 20) for at in range(0, 1 << 20, 4097)]
        for at in places:
            data[at] = at % 251
        if "{name}" == "removed":
            os.unlink("{name}")
        wait()
        print(all(data[at] == at % 251 and data[at + 1] == 0 for at in places))
    """).save()
    if name == "kept":
        process.touch(name, "x" * 2 * MEMORY)
    objects = os.listdir(process.folder / "objects")
    process.restore(wrapper=short_of_memory)
    assert os.listdir(process.folder / "objects") == objects
    assert process.finish() == "True\n"


@pytest.mark.parametrize("limit, cloned", [(4 * MEMORY, True), (3 * MEMORY // 2, False)])
def test_no_clone_where_the_control_group_is_short_of_memory(process, limit, cloned):
    process.start_case("rounds_of_changes", wrapper=in_control_group(process, limit, MEMORY))
    stop_writer(process)
    status = Path(f"/proc/{process.child.pid}/status")
    if cloned:
        wait_until(lambda: "SigBlk:\t0000000000000000" in status.read_text(), "the main thread to go on")
    else:
        assert "SigBlk:\tfffffffffffbfeff" in status.read_text()
        assert Path(f"/proc/{writer_of(process)}/maps").read_text() == status.with_name("maps").read_text()

"""Compares a trial that has ended with an undisturbed run of its program."""

import re

from harness import command

LINE = re.compile(r"rank (\d+) step (\d+) \S+ [0-9a-f]{16}")
FALLBACK = re.compile("cannot be replayed|cannot go back alone|replay has not ended|does not let go|was replayed")
GOOD_CAUSE = re.compile("and its logger|No space left")


def lines_by_rank(text):
    """A launcher that is killed, or whose job fails, may leave its last line unfinished."""
    lines = {}
    for line in text.split("\n")[:-1]:
        assert (parsed := LINE.fullmatch(line)), f"a line of output is garbled: {line!r}"
        lines.setdefault(int(parsed[1]), []).append((int(parsed[2]), line))
    return lines


def compare_output(launchers, expected):
    """Each launcher prints an unbroken run of each rank's lines. Only a new one may go back, and none may skip."""
    launchers = [lines_by_rank(text) for text in launchers]
    for rank, wanted in lines_by_rank(expected).items():
        shown = 0
        for lines in filter(None, (each.get(rank) for each in launchers)):
            first = lines[0][0]
            assert first <= shown, f"rank {rank}'s output skips from step {shown - 1} to {first}"
            for index, line in enumerate(lines, first):
                assert wanted[index : index + 1] == [line], f"printed {line[1]!r} in place of {wanted[index:][:1]}"
            shown = max(shown, first + len(lines))
        assert shown == len(wanted), f"rank {rank}'s output ends before step {shown}"


def files_in(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def compare_files(folder, expected_folder):
    got, expected = files_in(folder), files_in(expected_folder)
    wrong = [name for name in sorted({*got, *expected}) if got.get(name) != expected.get(name)]
    assert not wrong, f"these files differ from the undisturbed run's: {wrong}"


def check_leftovers(trial):
    trial.await_no_process()
    if trial.cluster:
        trial.cluster.assert_idle()
    # A daemon that is killed together with its keeper cannot clear the --local-dir.
    litter = [*trial.machine.litter(), *(() if trial.struck_at_the_end else trial.home.glob("belay-*"))]
    assert not litter, f"left behind: {litter}"


def a_copy_met_a_full_disk(trial):
    """That checkpoint is committed on the hosts' own disks, and rightly counts as damaged in the job's folder."""
    return re.search("has not reached the job's folder.*No space left", trial.errors.read_text())


def check_messages(trial, expected):
    """A rank that crashes or diverges is recovered from, which would hide the fault from all other checks."""
    text = trial.errors.read_text()
    for line in text.splitlines():
        assert not line.startswith("WRONG"), line
        if line.startswith("belay: "):
            assert not re.search(r"SIG(SEGV|BUS|ABRT|ILL|FPE)|hung", line), line
            assert "damaged" not in line or a_copy_met_a_full_disk(trial), line
            assert not (trial.plan.replayable and FALLBACK.search(line) and not GOOD_CAUSE.search(line)), line
    # An MPI library and ssh have their own say when a peer dies, so there may be more lines than the program's.
    lost = [line for line in expected.splitlines(keepends=True) if line not in text]
    assert not lost, f"missing from standard error: {lost}"


def judge(trial):
    check_leftovers(trial)
    if trial.status()["checkpoints"]:
        assert trial.finish(trial.begin("verify")) or a_copy_met_a_full_disk(trial), "a checkpoint is damaged"
    undisturbed = trial.home / "undisturbed"
    undisturbed.mkdir()
    # The layout is the trial's first, which decides the order of sums.
    words = trial.words("run", *trial.layout, *trial.program("unpaced"), cwd=undisturbed)
    with open(trial.input) as source:
        expected = command(*words, cwd=undisturbed, stdin=source, status=None)
    assert re.fullmatch("(remark .*\n)*", expected.stderr), f"the undisturbed run failed: {expected.stderr}"
    check_messages(trial, expected.stderr)
    status = trial.launcher.returncode
    assert status == expected.returncode, f"the job ended with status {status}, not {expected.returncode}"
    compare_output([path.read_text() for path in trial.outputs], expected.stdout)
    compare_files(trial.work, undisturbed)

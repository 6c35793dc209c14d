"""mpiexec and mpirun, with the command lines of Hydra's and Open MPI's users."""

import os
from pathlib import Path

import pytest

from cluster.halves import TWO_HALVES, open_gate, undisturbed
from harness import BELAY, command, program, wait_until

MPIEXEC = BELAY.with_name("mpiexec")


def echo(text):
    return "sh", "-c", f'echo "$BELAY_RANK {text}"'


def lines(*words, run=command, **options):
    return sorted(run(MPIEXEC, *words, **options).stdout.splitlines())


@pytest.mark.parametrize("name, count", [("mpiexec", "-n"), ("mpirun", "-np"), ("mpirun", "--np")])
def test_runs_an_mpi_program(name, count):
    words = (BELAY.with_name(name), "--oversubscribe", "--allow-run-as-root", count, 3, program("two_halves"), "/")
    assert command(*words).stdout == undisturbed(3)


def test_programs_between_colons_have_their_own_settings(tmp_path):
    (tmp_path / "sub").mkdir()
    show = echo("$ALL $OWN ${PWD##*/}")
    first = ("-genv", "ALL", "a b", "-n", 2, "-env", "OWN", "1", *show)
    assert lines(*first, ":", "-wdir", "sub", "-env", "OWN=2", *show) == [
        f"0 a b 1 {tmp_path.name}",
        f"1 a b 1 {tmp_path.name}",
        "2 a b 2 sub",
    ]


@pytest.mark.parametrize("option", ["-configfile", "--app"])
def test_programs_from_a_file(option):
    Path("programs").write_bytes(b"\xef\xbb\xbf# two\r\n-n 2\techo 'a  b' # first\r\n\r\n-np 1 echo c#d\r\n")
    assert lines(option, "programs") == ["a  b", "a  b", "c#d"]


@pytest.mark.parametrize(
    "options, seen",
    [
        ((), "1 2 "),
        (("-x", "A=x=y", "-x", "B", "--mca", "btl", "self"), "x=y 2 self"),
        (("-genvlist", "B,C"), " 2 "),
        (("-genvnone", "-genv", "A", "3"), "3  "),
        (("-envnone", "-genv", "B", "4"), " 4 "),
    ],
)
def test_environment(options, seen):
    environment = {**os.environ, "A": "1", "B": "2"}
    assert lines("-n", 1, *options, *echo("$A $B $OMPI_MCA_btl"), env=environment) == [f"0 {seen}"]


@pytest.mark.parametrize("option", ["-l", "-prepend-rank", "--tag-output"])
def test_tagged_output(option):
    assert lines(option, "-n", 2, "echo", "hello") == ["[0] hello", "[1] hello"]


def test_output_to_files():
    Path("all").write_text("stale\n")
    both = ("-n", 2, "sh", "-c", "echo out $BELAY_RANK; echo err >&2")
    assert lines("-outfile-pattern", "it's $out.%r", "-errfile-pattern", "all", *both) == []
    assert [Path(name).read_text() for name in ("it's $out.0", "it's $out.1", "all")] == [
        "out 0\n",
        "out 1\n",
        "err\nerr\n",
    ]
    lines("--output-filename", "logs", *both)
    assert Path("logs/1/rank.1/stdout").read_text() == "out 1\n"


def test_only_a_fresh_start_empties_a_common_output_file(job):
    def line(*options):
        return MPIEXEC, "-n", 2, "--dir", job.folder, "-outfile", "all", *options, *TWO_HALVES

    Path("all").write_text("stale\n")
    job.spawn(*line("--resume")).wait_running()
    wait_until(lambda: "halfway" in Path("all").read_text(), "the first half")
    job.checkpoint("--stop")
    job.wait(75)
    assert "holds checkpoints" in command(*line(), status=1).stderr
    open_gate()
    command(*line("--resume"))
    assert Path("all").read_text() == undisturbed(2)


def test_input_goes_to_the_chosen_rank():
    assert lines("-n", 2, "--stdin", 1, *echo("$(cat)"), input="text") == ["0 ", "1 text"]


def test_binding():
    count = ("-n", 1, "nproc")
    assert lines("--bind-to", "hwthread", *count) == ["1"]
    assert lines("-bind-to", "none", *count) == [str(len(os.sched_getaffinity(0)))]


def test_timeout_ends_the_job():
    assert "timeout" in command(MPIEXEC, "--timeout", "100ms", "-n", 1, "sleep", 1000, status=124).stderr


def test_belays_own_options(job):
    job.spawn(MPIEXEC, "-n", 2, "--dir", job.folder, "--keep=1", *TWO_HALVES).wait_running().checkpoint()
    job.checkpoint()
    assert [checkpoint["id"] for checkpoint in job.status()["checkpoints"]] == [2]


@pytest.mark.parametrize(
    "words, message",
    [
        (("-n", 2), "needs a program"),
        (("-n", "two", "true"), "-n: "),
        (("-n",), "-n takes 1 value"),
        (("--rankfile", "ranks", "true"), "no option --rankfile"),
        (("--bind-to", "moon", "true"), "cannot bind to 'moon'"),
        (("-f", "absent", "true"), "absent"),
        (("-outfile-pattern", "out.%q", "true"), "% must be followed"),
    ],
)
def test_bad_lines_are_refused(words, message):
    done = command(MPIEXEC, *words, status=None)
    assert done.returncode != 0 and done.stderr.startswith("belay: ") and message in done.stderr


@pytest.mark.parametrize(
    "options, hosts",
    [
        ("-hosts A,B -ppn 2", "AABB"),
        ("-H A,A,B", "AAB"),
        ("--host A:2,B:2 --map-by node -np 3", "ABA"),
        ("--hostfile hosts --map-by ppr:1:node", "AB"),
        ("-machinefile hosts --host B", "BB"),
        ("-n 1 -host B PROGRAM : -n 2 -host A", "BAA"),
    ],
)
def test_layout(cluster, options, hosts):
    names = dict(zip("AB", cluster.hosts))
    Path("hosts").write_text(f"{names['A']}:3\n{names['B']} slots=2\n")
    where = echo("$(uname -n)")
    words = [
        w for word in options.split() for w in (where if word == "PROGRAM" else [word.translate(str.maketrans(names))])
    ]
    assert lines(*words, *where, run=cluster.command) == [f"{rank} {names[host]}" for rank, host in enumerate(hosts)]

"""The manual pages, the completion and the command reference know every command and option that --help names."""

import os
import re

import pytest

from harness import BELAY, SOURCE, belay, command


def commands():
    names = re.findall(r"^  ([a-z]+) ", belay("--help").stdout, re.MULTILINE)
    assert {"run", "restart", "doctor"} < set(names)
    return names


def options_in(text):
    return {name for names in re.findall(r"^ {1,10}(-[^ \n]+(?:(?<=,) +-\S+)*)", text, re.MULTILINE) for name in re.split(r", *", names)}


def page(prefix, name):
    shown = command("man", "--warnings", "-M", prefix / "share/man", name, env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C"})
    assert shown.stderr == ""
    return shown.stdout


def complete(prefix, *words):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        function=$(complete -p "${1##*/}" | cut -d' ' -f5); $function "$1"; printf '%s\\n' "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions" / words[0]
    return set(command("bash", "-c", script, completion, prefix / "bin" / words[0], *words[1:]).stdout.split())


def test_every_program_has_a_manual_page(prefix):
    for program in (prefix / "bin").iterdir():
        assert program.name in page(prefix, program.name).partition("DESCRIPTION")[0]


def test_every_command_and_option_is_in_the_manual_page_and_completes(prefix):
    sections = dict(re.findall(r"^   belay (\w+)\n(.*?)(?=^ {0,3}\S)", page(prefix, "belay"), re.MULTILINE | re.DOTALL))
    assert list(sections) == commands()
    assert complete(prefix, "belay", "") == {*commands(), "--help", "--version"}
    for name, section in sections.items():
        options = options_in(belay(name, "--help").stdout)
        assert "--help" in options and options <= set(re.split(r"[\s,]+", section))
        assert complete(prefix, "belay", name, "-") == options

    options = options_in(command(BELAY.with_name("mpiexec"), "--help").stdout)
    assert {"-np", "-genv", "-oversubscribe"} < options <= set(re.split(r"[\s,]+", page(prefix, "mpiexec")))
    assert complete(prefix, "mpiexec", "-") == options


@pytest.mark.parametrize(
    "words, offered",
    [
        (("belay", "run", "--recovery", ""), {"job", "node", "rank", "off"}),
        (("belay", "restart", "--mpi", "o"), {"openmpi"}),
        (("mpirun", "--bind-to", "n"), {"none", "numa"}),
        (("belay", "run", "-n", "4", "sol"), set()),
    ],
)
def test_values_complete(prefix, words, offered):
    assert complete(prefix, *words) == offered


def test_the_command_reference_has_every_command_and_option():
    reference = (SOURCE / "docs/commands.md").read_text()
    named = set(re.findall(r"--[a-z][a-z-]*", reference))
    for name in commands():
        assert f"`belay {name}" in reference
        assert {option for option in options_in(belay(name, "--help").stdout) if option.startswith("--")} <= named


def test_mpiexec_takes_every_option_of_run():
    for option in options_in(belay("run", "--help").stdout) - {"--ranks"}:
        assert "has no option" not in command(BELAY.with_name("mpiexec"), option, status=None).stderr

"""mpicc and its kin, as people and build systems use them."""

import os

from harness import BUILD, command

MPICC = BUILD / "bin" / "mpicc"


def test_links_only_when_there_is_something_to_link():
    assert "-lmpi_abi" in command(MPICC, "-show").stdout
    assert "-lmpi_abi" not in command(MPICC, "-show", "-c", "a.c").stdout
    command(MPICC, "-v")


def test_arguments_reach_the_chosen_compiler_unchanged():
    words = ["-DA=two words", "$HOME", "", "-c"]
    environment = {**os.environ, "BELAY_CC": "printf [%s]"}
    assert command(MPICC, *words, env=environment).stdout == "".join(
        f"[{word}]" for word in [f"-I{BUILD}/include", *words]
    )
    assert command("sh", "-c", command(MPICC, "-show", *words, env=environment).stdout).stdout.endswith("[$HOME][][-c]")


def test_missing_compiler_is_named():
    assert "no-such-compiler" in command(MPICC, "-cc=no-such-compiler", "a.c", status=1).stderr


def test_header_is_strict_c89():
    command(MPICC, "-std=c89", "-pedantic-errors", "-fsyntax-only", "-xc", "-", input="#include <mpi.h>\n")

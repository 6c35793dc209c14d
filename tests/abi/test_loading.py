"""However a program finds its MPI library, it gets Belay; and other programs are left alone."""

import os
import re
import sys
from pathlib import Path

import pytest
from abi.compilers import ABIS, HERE, VENDORS, build
from harness import BUILD, belay, command

HELLO = "2 ranks of Belay\n"
SYSTEM_LIBRARIES = Path(command("cc", "-print-file-name=libmpich.so.12").stdout.strip()).parent.resolve()


def run(*words, **options):
    return belay("run", "-n", 2, *words, **options)


@pytest.mark.parametrize("abi", VENDORS)
def test_program_with_dt_rpath(abi):
    assert run(build(abi, "mpicc", "hello.c", f"-Wl,--disable-new-dtags,-rpath,{SYSTEM_LIBRARIES}")).stdout == HELLO


@pytest.mark.parametrize("abi", VENDORS)
def test_script_that_sets_the_library_path(abi):
    script = f'export LD_LIBRARY_PATH={SYSTEM_LIBRARIES}; "$0"; true'
    assert run("sh", "-c", script, build(abi, "mpicc", "hello.c")).stdout == HELLO


@pytest.mark.parametrize("abi", ABIS)
def test_plug_in_loaded_by_dlopen(abi):
    plug_in = build(abi, "mpicc", "hello.c", "-shared", "-fPIC")
    assert run(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{plug_in}').hello(0)").stdout == HELLO


@pytest.mark.parametrize("abi", VENDORS)
def test_rank_compiles_with_its_vendors_wrapper(abi):
    script = f'mpicc.{abi} "$0" -o hello.$BELAY_RANK && ./hello.$BELAY_RANK'
    assert run("sh", "-c", script, HERE / "hello.c").stdout == HELLO


@pytest.mark.parametrize("tool", ["ompi_info --version", "mpirun.openmpi --version", "mpichversion"])
def test_vendors_tool_says_in_a_rank_what_it_says_outside(tool):
    assert belay("run", "-n", 1, *tool.split()).stdout == command(*tool.split()).stdout != ""


def test_program_that_lists_open_mpis_inner_libraries_loads_none_of_them():
    program = build("openmpi", "mpifort", "scratch_unit.f90", "-Wl,--no-as-needed")
    assert "libopen-pal" in command("ldd", program).stdout
    assert not re.search("libopen-.* => /(usr/)?lib/", belay("run", "-n", 1, "ldd", program).stdout)


@pytest.mark.parametrize("name", ["libmpich.so", SYSTEM_LIBRARIES / "libmpi.so.40", SYSTEM_LIBRARIES / "libmpich.so"])
def test_mpi_library_opened_by_any_name(name):
    code = f"""if True:
        from ctypes import *
        text = create_string_buffer(8192)
        CDLL('{name}').MPI_Get_library_version(text, byref(c_int()))
        print(text.value.decode())"""
    assert belay("run", "-n", 1, sys.executable, "-c", code).stdout.startswith("Belay")


@pytest.mark.parametrize("abi", ABIS)
def test_preloaded_profiler(abi):
    profiler = build(abi, "mpicc", "profiler.c", "-shared", "-fPIC", output="profiler.so")
    done = run(build(abi, "mpicc", "hello.c"), env={**os.environ, "LD_PRELOAD": str(profiler)})
    assert done.stdout == HELLO + "profiled a barrier\n"


@pytest.mark.parametrize("abi", ABIS)
def test_missing_symbol_is_named_before_the_program_runs(abi):
    # The program is linked to a library that has the function, and runs with one that has not.
    make_library = ["cc", "-shared", "-xc", "-", "-o", "future.so"]
    command(*make_library, input="int MPIX_From_the_future() { return 0; }")
    program = build(abi, "mpicc", "hello.c", "-DEXTRA_CALL=MPIX_From_the_future", "./future.so", "-Wl,-z,lazy")
    command(*make_library, input="")
    done = run(program, status=127)
    assert done.stdout == "" and re.search("belay: .*needs MPIX_From_the_future", done.stderr)
    assert run(program, env={**os.environ, "BELAY_IGNORE_MISSING_SYMBOLS": "1"}).stdout == HELLO


def test_extension_fails_only_when_called():
    program = build("openmpi", "mpicc", "hello.c", "-DEXTRA_CALL=OMPI_Affinity_str")
    assert run(program).stdout == HELLO
    done = run(program, "call it", status=None)
    assert done.returncode != 0 and "OMPI_Affinity_str failed with MPI_ERR_UNSUPPORTED_OPERATION" in done.stderr


def test_library_that_needs_much_static_tls():
    """As jemalloc does. An auditor makes glibc set less aside."""
    Path("big.c").write_text(
        '__thread char big[100000] __attribute__((tls_model("initial-exec"))); int get() { return big[9]; }'
    )
    Path("main.c").write_text(
        "#include <stdio.h>\nint get(); int main(int c, char** v) { puts(v[c - 1]); return get(); }"
    )
    command("cc", "-shared", "-fPIC", "big.c", "-o", "libbig.so")
    command("cc", "main.c", "./libbig.so", "-o", "main")
    assert run("./main", "two words").stdout == "two words\n" * 2


def exports(library):
    return {line.split()[-1] for line in command("nm", "-D", "--defined-only", library).stdout.splitlines()}


@pytest.mark.parametrize(
    "stand_in, libraries",
    [
        ("mpich", ["mpich.so.12", "mpichfort.so.12"]),
        ("openmpi", ["mpi.so.40", "mpi_mpifh.so.40", "mpi_usempif08.so.40"]),
    ],
)
def test_stand_in_has_every_public_symbol(stand_in, libraries):
    public = re.compile(r"P?MPI_[A-Z][a-z]\w*(?<!_f)(?<!_f08)|p?mpi_\w+(?<!_f90)_(?<!__)|OMPI_C_\w+")
    theirs = {
        name for library in libraries for name in exports(SYSTEM_LIBRARIES / f"lib{library}") if public.fullmatch(name)
    }
    assert len(theirs) > 2000
    assert {name for name in theirs if "delete_error" not in name} - exports(
        BUILD / "lib" / f"libbelay-{stand_in}.so"
    ) == set()


def test_standard_library_has_all_of_mpi_5_and_nothing_else():
    names = exports(BUILD / "lib" / "libmpi_abi.so.1")
    plain = {name for name in names if name.startswith("MPI_")}
    assert len(plain) == 664 + 10  # with the calls that MPI-3.0 removed
    assert names == plain | {f"P{name}" for name in plain}

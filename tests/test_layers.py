"""Holds the code to the table of parts in docs/architecture.md, and the rank's library to what it may bring along."""

import re

from harness import BUILD, SOURCE, command


def test_each_part_includes_only_what_the_architecture_allows():
    rows = re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|$", (SOURCE / "docs/architecture.md").read_text(), re.MULTILINE)
    allowed = {part: {part, "base", "arch", *re.findall(r"`(\w+)`", uses)} for part, uses in rows}
    assert set(allowed) == {folder.name for folder in (SOURCE / "src").iterdir()}
    trespasses = [
        f"{path.relative_to(SOURCE)} uses {used}"
        for part in allowed
        for pattern in ("*.cpp", "*.h")
        for path in (SOURCE / "src" / part).rglob(pattern)
        if "test" not in path.relative_to(SOURCE).parts
        for used in re.findall(r'^#include ["<](\w+)/', path.read_text(), re.MULTILINE)
        if used in allowed and used not in allowed[part]
    ]
    assert trespasses == []


def exported(library):
    return {line.split()[-1].split("@")[0] for line in command("nm", "-D", "--defined-only", library).stdout.splitlines()}


def test_the_ranks_library_needs_only_libc_and_exports_only_its_own_and_libcs_names():
    library = BUILD / "lib/libbelay.so.1"
    loaded = dict(re.findall(r"(\S+) => (\S+)", command("ldd", library).stdout))
    assert set(loaded) == {"libc.so.6"}
    foreign = {name for name in exported(library) - exported(loaded["libc.so.6"]) if "belay" not in name.lower()}
    # Debuggers look for the first three kinds by name, and libraries call the last as they are loaded.
    assert {name for name in foreign if not name.startswith(("MPIR_", "mpimsgq_", "mpidbg_"))} == {"__gmon_start__"}
